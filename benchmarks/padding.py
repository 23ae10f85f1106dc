"""Counts the padding in one epoch of labelled texts, with and without grouping by length.

Usage: python benchmarks/padding.py SOURCE...
"""

import sys

import numpy as np

from workbench_core.backend.data.dataset import open_dataset
from workbench_core.backend.data.grouping import grouped
from workbench_core.backend.data.order import epoch_order, in_batches
from workbench_core.spec.experiment.data_options import DataOptions

BATCH_SIZE = 32


def padding_share(lengths: np.ndarray, order: np.ndarray) -> float:
    padded = sum(len(batch) * lengths[batch].max() for batch in in_batches(order, BATCH_SIZE))
    return float(1 - lengths[order].sum() / padded)


def main(sources: list[str]) -> None:
    for source in sources:
        options = DataOptions(source=source).anchored(None)
        dataset = open_dataset(options, 0, "text_classification")
        lengths = dataset.store.lengths()
        assert lengths is not None
        order = epoch_order(dataset.train, 0, 0)
        print(
            f"{source}: {len(lengths):,} texts, "
            f"{1 - lengths[order].mean() / options.context:.0%} padded to the context, "
            f"{padding_share(lengths, order):.0%} trimmed, "
            f"{padding_share(lengths, grouped(dataset, order, BATCH_SIZE, 0)):.0%} grouped"
        )


if __name__ == "__main__":
    main(sys.argv[1:])
