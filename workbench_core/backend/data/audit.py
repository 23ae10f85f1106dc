"""Reads every sample once, and reports what the data holds and what is wrong with it."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np

from workbench_core.backend.data.dataset import SplitDataset
from workbench_core.backend.data.loaders.base import usable_cores
from workbench_core.backend.data.problems import BadSample, problem
from workbench_core.backend.data.reading import reading_of
from workbench_core.backend.data.splits import SPLITS
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.data import AuditReport, ImageSizes, LeakedCopy, SampleProblem

_CHUNK = 256
"""How many samples are read between two reports of progress."""


class _Inspected(NamedTuple):
    """What the audit keeps of one sample."""

    size: tuple[int, int] | None
    digest: bytes
    classes: list[int]
    moments: np.ndarray
    """The mean and the mean square of each channel or feature."""


def audit(dataset: SplitDataset, progress: Progress) -> AuditReport:
    """Counts classes and sizes, and finds unreadable samples and duplicates."""
    split_of = {int(index): name for name, samples in dataset.splits.items() for index in samples}
    problems = list(dataset.listing.problems)
    class_counts = {name: [0] * len(dataset.classes) for name in SPLITS}
    split_sizes: Counter[str] = Counter()
    image_sizes: Counter[tuple[int, int]] = Counter()
    copies: dict[bytes, list[int]] = defaultdict(list)
    moments = np.zeros((2, dataset.inputs.audited_channels))
    for index, sample in _inspect_all(dataset, sorted(split_of), progress):
        if isinstance(sample, SampleProblem):
            problems.append(sample)
            continue
        split = split_of[index]
        split_sizes[split] += 1
        for label in sample.classes:
            class_counts[split][label] += 1
        if sample.size is not None:
            image_sizes[sample.size] += 1
        copies[sample.digest].append(index)
        if split == "train":
            moments += sample.moments

    mean, mean_square = moments / max(split_sizes["train"], 1)
    duplicates = [group for group in copies.values() if len(group) > 1]
    leaks = [group for group in duplicates if len({split_of[index] for index in group}) > 1]
    return AuditReport(
        classes=dataset.classes,
        samples=split_sizes.total(),
        counts={name: counts for name, counts in class_counts.items() if any(counts)},
        splits=dict(split_sizes),
        input_shape=dataset.shape,
        sizes=_summarise_sizes(image_sizes),
        features=dataset.inputs.columns,
        mean=mean.tolist(),
        std=np.sqrt(np.maximum(mean_square - mean**2, 0)).tolist(),
        unreadable=len(problems),
        problems=[*problems, *_leaks_in_the_source(dataset, leaks)],
        leaks=[
            [LeakedCopy(path=dataset.store.name(index), split=split_of[index]) for index in group]
            for group in leaks
        ],
        warnings=[
            *dataset.warnings,
            *dataset.targets.audit_warnings(class_counts["train"]),
            *_duplicate_warnings(dataset, duplicates, len(leaks)),
        ],
        reading=reading_of(dataset),
    )


def _inspect_all(
    dataset: SplitDataset, samples: list[int], progress: Progress
) -> Iterator[tuple[int, _Inspected | SampleProblem]]:
    inspect = partial(_inspect, dataset)
    with ThreadPoolExecutor(usable_cores(), "audit") as pool:
        for start in range(0, len(samples), _CHUNK):
            progress("Checking samples", start, len(samples))
            chunk = samples[start : start + _CHUNK]
            if dataset.store.file(chunk[0]) and not dataset.store.runs_user_code:
                results = pool.map(inspect, chunk)
            else:
                results = map(inspect, chunk)
            yield from zip(chunk, results, strict=True)


def _inspect(dataset: SplitDataset, index: int) -> _Inspected | SampleProblem:
    try:
        sample = dataset.read(index)
        classes = dataset.targets.classes_in(index)
    except BadSample as error:
        return problem(dataset.store.name(index), error)
    digest = hashlib.sha256(repr(sample.shape).encode() + sample.tobytes()).digest()
    values = dataset.inputs.audited_values(sample)
    moments = np.array([values.mean(axis=0), (values**2).mean(axis=0)])
    return _Inspected(dataset.inputs.size_of(sample), digest, classes, moments)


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


def _leaks_in_the_source(dataset: SplitDataset, leaks: list[list[int]]) -> Iterator[SampleProblem]:
    """The duplicates that the source itself puts in different splits. The user must remove them."""
    source_split = dataset.listing.splits
    for group in leaks:
        first = min(group, key=lambda index: source_split[index])
        for index in group:
            if source_split[index] != source_split[first]:
                yield problem(
                    dataset.store.name(index),
                    f"a duplicate of {dataset.store.name(first)}, so it leaks from "
                    f"{SPLITS[source_split[first]]} into {SPLITS[source_split[index]]}",
                )


def _duplicate_warnings(
    dataset: SplitDataset, duplicates: list[list[int]], leaks: int
) -> Iterator[str]:
    if leaks:
        yield f"Duplicates leak between splits, which inflates held-out scores. Cases: {leaks:,}."
    conflicting = [group for group in duplicates if len(set(dataset.labels[group])) > 1]
    if conflicting:
        names = " and ".join(dataset.store.name(index) for index in conflicting[0][:2])
        yield f"Duplicates have different labels, such as {names}. Cases: {len(conflicting):,}."
