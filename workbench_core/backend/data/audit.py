"""Reads every sample once, and reports what the data holds and what is wrong with it."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from workbench_core.backend.data.dataset import SplitDataset
from workbench_core.backend.data.duplicates import (
    duplicate_warnings,
    find_duplicates,
    leaks_in_the_source,
)
from workbench_core.backend.data.inspection import Inspection, inspect
from workbench_core.backend.data.reading import reading_of
from workbench_core.backend.data.splits import SPLITS
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.data import AuditReport, ImageSizes, LeakedCopy

_BLANK_SHARE = 0.1
"""The audit warns once this share of the images has a single colour."""


def audit(dataset: SplitDataset, progress: Progress) -> AuditReport:
    """Counts classes and sizes, and finds unreadable samples and duplicates."""
    found = inspect(dataset, progress)
    problems = [*dataset.listing.problems, *found.problems]
    usable = found.readable
    split_sizes = np.bincount(found.split_of[usable], minlength=len(SPLITS)).tolist()
    mean, mean_square = found.moments / max(split_sizes[0], 1)
    duplicates = find_duplicates(dataset, np.flatnonzero(usable), found.digests)
    leaks = [group for group in duplicates if len(set(found.split_of[group])) > 1]
    class_counts = dict(zip(SPLITS, found.class_counts.tolist(), strict=True))
    return AuditReport(
        classes=dataset.classes,
        samples=sum(split_sizes),
        counts={name: counts for name, counts in class_counts.items() if any(counts)},
        splits={name: size for name, size in zip(SPLITS, split_sizes, strict=True) if size},
        input_shape=dataset.shape,
        sizes=_summarise_sizes(found.image_sizes),
        features=dataset.inputs.columns,
        mean=mean.tolist(),
        std=np.sqrt(np.maximum(mean_square - mean**2, 0)).tolist(),
        unreadable=len(problems),
        problems=[*problems, *leaks_in_the_source(dataset, leaks)],
        leaks=[
            [
                LeakedCopy(path=dataset.store.name(index), split=SPLITS[found.split_of[index]])
                for index in group
            ]
            for group in leaks
        ],
        warnings=[
            *dataset.warnings,
            *_blank_warnings(dataset, found),
            *dataset.targets.audit_warnings(class_counts["train"]),
            *duplicate_warnings(dataset, duplicates, len(leaks)),
        ],
        reading=reading_of(dataset),
    )


def _summarise_sizes(sizes: Counter[tuple[int, int]]) -> ImageSizes | None:
    """`sizes` are height and width, and the report gives width and height."""
    if not sizes:
        return None
    by_area = sorted(sizes, key=lambda size: size[0] * size[1])
    return ImageSizes(
        smallest=by_area[0][::-1],
        commonest=sizes.most_common(1)[0][0][::-1],
        largest=by_area[-1][::-1],
        distinct=len(sizes),
    )


def _blank_warnings(dataset: SplitDataset, found: Inspection) -> Iterator[str]:
    if len(found.blank) > _BLANK_SHARE * found.image_sizes.total():
        yield (
            f"Images have one colour all over, such as {dataset.store.name(found.blank[0])}. "
            f"Cases: {len(found.blank):,}. If they should show something, check data.pixel_range."
        )
