"""The audit's pass over the data, which keeps only a few bytes of each sample."""

import hashlib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np

from workbench_core.backend.data.dataset import SplitDataset
from workbench_core.backend.data.loaders.base import usable_cores
from workbench_core.backend.data.problems import BadSample, problem
from workbench_core.backend.data.splits import SPLITS, TRAIN
from workbench_core.backend.data.stores import ArrayStore
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.data import SampleProblem

_CHUNK = 256
"""How many samples are read between two reports of progress."""
_VALUES_AT_ONCE = 2**20
_UNUSED = -1


class _Inspected(NamedTuple):
    """What is kept of one sample."""

    size: tuple[int, int] | None
    digest: bytes
    classes: list[int]
    moments: np.ndarray
    """The mean and the mean square of each channel or feature."""
    is_blank: bool


class Inspection:
    """What reading every sample found. The arrays have an item for each sample of the store."""

    def __init__(self, dataset: SplitDataset) -> None:
        count = len(dataset.store)
        self.split_of = np.full(count, _UNUSED, np.int8)
        for split, samples in enumerate(dataset.splits.values()):
            self.split_of[samples] = split
        self.readable = np.zeros(count, bool)
        self.digests = np.zeros(count, "V16")
        self.class_counts = np.zeros((len(SPLITS), len(dataset.classes)), np.int64)
        self.moments = np.zeros((2, dataset.inputs.audited_channels))
        """The sums over the training samples of each one's mean and mean square."""
        self.image_sizes: Counter[tuple[int, int]] = Counter()
        self.blank: list[int] = []
        """The images that have a single colour."""
        self.problems: list[SampleProblem] = []

    def add(self, index: int, sample: _Inspected) -> None:
        split = self.split_of[index]
        self.readable[index] = True
        self.digests[index] = sample.digest
        np.add.at(self.class_counts[split], sample.classes, 1)
        if split == TRAIN:
            self.moments += sample.moments
        if sample.size is not None:
            self.image_sizes[sample.size] += 1
        if sample.is_blank:
            self.blank.append(index)


def inspect(dataset: SplitDataset, progress: Progress) -> Inspection:
    found = Inspection(dataset)
    samples = np.flatnonzero(found.split_of != _UNUSED)
    store = dataset.store
    are_rows = dataset.inputs.are_rows
    if are_rows and isinstance(store, ArrayStore) and not dataset.targets.may_be_unreadable:
        _inspect_rows(dataset, store.array, samples, found, progress)
    else:
        _inspect_one_by_one(dataset, samples, found, progress)
    return found


def _inspect_rows(
    dataset: SplitDataset,
    rows: np.ndarray,
    samples: np.ndarray,
    found: Inspection,
    progress: Progress,
) -> None:
    """A table may have millions of rows, so they are taken many at a time."""
    found.readable[samples] = True
    at_once = max(_VALUES_AT_ONCE // rows.shape[1], 1)
    for start in range(0, len(samples), at_once):
        progress("Checking samples", start, len(samples))
        chunk = samples[start : start + at_once]
        block = rows[chunk]
        found.digests[chunk] = np.frombuffer(b"".join(map(_digest, block)), found.digests.dtype)
        training = block[found.split_of[chunk] == TRAIN].astype(np.float64)
        found.moments += [training.sum(axis=0), (training**2).sum(axis=0)]
    if dataset.classes:
        # For rows, each sample is one term of the loss for each class that it has.
        found.class_counts[:] = list(map(dataset.targets.class_counts, dataset.splits.values()))


def _inspect_one_by_one(
    dataset: SplitDataset, samples: np.ndarray, found: Inspection, progress: Progress
) -> None:
    inspect_one = partial(_inspect, dataset)
    with ThreadPoolExecutor(usable_cores(), "audit") as pool:
        for start in range(0, len(samples), _CHUNK):
            progress("Checking samples", start, len(samples))
            chunk = samples[start : start + _CHUNK].tolist()
            in_threads = dataset.store.file(chunk[0]) and not dataset.store.runs_user_code
            results = pool.map(inspect_one, chunk) if in_threads else map(inspect_one, chunk)
            for index, result in zip(chunk, results, strict=True):
                if isinstance(result, SampleProblem):
                    found.problems.append(result)
                else:
                    found.add(index, result)


def _inspect(dataset: SplitDataset, index: int) -> _Inspected | SampleProblem:
    try:
        sample = dataset.read(index)
        classes = dataset.targets.classes_in(index)
    except BadSample as error:
        return problem(dataset.store.name(index), error)
    values = dataset.inputs.audited_values(sample)
    moments = np.array([values.mean(axis=0), (values**2).mean(axis=0)])
    size = dataset.inputs.size_of(sample)
    # `values` may skip pixels, so it can only rule a blank image out.
    is_blank = size is not None and (values == values[0]).all() and (sample == sample[0, 0]).all()
    digest = _digest(repr(sample.shape).encode() + sample.tobytes())
    return _Inspected(size, digest, classes, moments, bool(is_blank))


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:16]
