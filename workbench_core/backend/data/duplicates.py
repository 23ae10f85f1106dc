"""Finds the samples that are copies of each other, and says what harm they do."""

import math
from collections.abc import Iterator

import numpy as np

from workbench_core.backend.data.dataset import SplitDataset
from workbench_core.backend.data.order import evenly_spaced
from workbench_core.backend.data.problems import problem
from workbench_core.backend.data.splits import SPLITS
from workbench_core.spec.protocol.data import SampleProblem

_ROWS_COUNTED = 20_000
_COINCIDENCE = 1e-4
"""Equal rows are copies only if chance would give fewer such pairs than this. It is small because
the chance is worked out as if the columns were independent."""
_FEW_VALUES = 20
_COARSE_WEIGHT = 0.25
"""Columns of few values often repeat each other, as one-hot columns do, so they count for less."""


def find_duplicates(
    dataset: SplitDataset, samples: np.ndarray, digests: np.ndarray
) -> list[list[int]]:
    """The groups of equal samples among `samples`, in the order of their first members."""
    _, group_of, sizes = np.unique(digests[samples], return_inverse=True, return_counts=True)
    repeated = np.flatnonzero(sizes[group_of] > 1)
    identity_of = dataset.listing.identity_of
    members: dict[tuple[int, bytes], list[int]] = {}
    for group, index in zip(group_of[repeated].tolist(), samples[repeated].tolist(), strict=True):
        members.setdefault((group, identity_of(index) if identity_of else b""), []).append(index)
    groups = [group for group in members.values() if len(group) > 1]
    if groups and dataset.inputs.are_rows:
        return _beyond_chance(dataset, samples, groups)
    return groups


def _beyond_chance(
    dataset: SplitDataset, samples: np.ndarray, groups: list[list[int]]
) -> list[list[int]]:
    """In a table of a few coarse columns, different people have equal rows all the time."""
    counted = samples[evenly_spaced(len(samples), min(len(samples), _ROWS_COUNTED))]
    columns = np.stack([dataset.read(index) for index in counted]).T
    rows = np.stack([dataset.read(group[0]) for group in groups])
    log_chance = np.zeros(len(groups))
    for column, values in zip(columns, rows.T, strict=True):
        column.sort()
        equal = np.searchsorted(column, values, "right") - np.searchsorted(column, values, "left")
        is_coarse = np.count_nonzero(np.diff(column)) < _FEW_VALUES
        weight = _COARSE_WEIGHT if is_coarse else 1
        log_chance += weight * np.log(np.maximum(equal, 1) / len(column))
    limit = math.log(_COINCIDENCE / len(samples) ** 2)
    return [group for group, chance in zip(groups, log_chance, strict=True) if chance < limit]


def leaks_in_the_source(dataset: SplitDataset, leaks: list[list[int]]) -> Iterator[SampleProblem]:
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


def duplicate_warnings(
    dataset: SplitDataset, duplicates: list[list[int]], leaks: int
) -> Iterator[str]:
    if leaks:
        yield f"Duplicates leak between splits, which inflates held-out scores. Cases: {leaks:,}."
    conflicting = [
        group
        for group in duplicates
        if len({frozenset(dataset.targets.classes_in(index)) for index in group}) > 1
    ]
    if conflicting:
        names = " and ".join(dataset.store.name(index) for index in conflicting[0][:2])
        yield f"Duplicates have different labels, such as {names}. Cases: {len(conflicting):,}."
