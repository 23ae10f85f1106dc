"""Describes samples so that the user can judge them, and write corrections for them."""

from collections.abc import Iterator

import numpy as np

from workbench_core.backend.data.dataset import SplitDataset
from workbench_core.spec.protocol.labels import ListedSample


def listed_samples(dataset: SplitDataset, samples: np.ndarray) -> Iterator[ListedSample]:
    split_of = np.full(len(dataset.store), "", object)
    for split, members in dataset.splits.items():
        split_of[members] = split
    names, source_labels = dataset.corrections.names, dataset.corrections.source_labels
    has_class = dataset.targets.one_class_each
    for index in samples.tolist():
        yield ListedSample(
            path=dataset.store.name(index),
            label=dataset.targets.class_name(index) if has_class else "",
            split=split_of[index],
            sample=names.name(index),
            was=dataset.classes[source_labels[index]] if has_class else "",
            check=names.check(index),
            index=index,
        )
