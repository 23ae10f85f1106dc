"""Reads a dataset once, and pairs each held-out sample with its copies in the earlier splits."""

import hashlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np

from workbench_core.backend.data.dataset import SplitDataset
from workbench_core.backend.data.duplicates import find_duplicates
from workbench_core.backend.data.inspection import inspect
from workbench_core.backend.data.listed_samples import listed_samples
from workbench_core.backend.data.loaders.base import usable_cores
from workbench_core.backend.data.near_duplicates.comparison import SIDE, miniature
from workbench_core.backend.data.near_duplicates.matching import CANDIDATES, find_matches
from workbench_core.backend.data.problems import BadSample
from workbench_core.backend.data.splits import TEST, VAL
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.labels import DuplicateList, DuplicatePair

_CHUNK = 256
_DECODED_SIDE = 4 * SIDE


class _Pair(NamedTuple):
    first: int
    second: int
    similarity: float = 1.0
    exact: bool = True
    mirrored: bool = False


class _Read(NamedTuple):
    """What is kept of the data. `digests` and `miniatures` have a row for every sample."""

    samples: np.ndarray
    """Those that are in a split, and could be read."""
    digests: np.ndarray
    miniatures: np.ndarray | None


def find_pairs(dataset: SplitDataset, progress: Progress) -> DuplicateList:
    split_of = np.full(len(dataset.store), -1)
    for number, samples in enumerate(dataset.splits.values()):
        split_of[samples] = number
    if dataset.inputs.has_image_axes:
        read = _read_images(dataset, np.flatnonzero(split_of >= 0), progress)
    else:
        found = inspect(dataset, progress)
        read = _Read(np.flatnonzero(found.readable), found.digests, None)
    pairs = {(pair.first, pair.second): pair for pair in _exact_pairs(dataset, read, split_of)}
    for pair in _near_pairs(read, split_of, progress):
        pairs.setdefault((pair.first, pair.second), pair)
    ranked = sorted(pairs.values(), key=lambda pair: (not pair.exact, -pair.similarity, pair))
    paired = np.unique([index for pair in pairs for index in pair]).astype(int)
    listed = {each.index: each for each in listed_samples(dataset, paired)}
    return DuplicateList(
        pairs=[
            DuplicatePair(
                first=listed[pair.first],
                second=listed[pair.second],
                similarity=pair.similarity,
                exact=pair.exact,
                mirrored=pair.mirrored,
            )
            for pair in ranked
        ],
        examined=len(read.samples),
        are_images=read.miniatures is not None,
    )


def _read_images(dataset: SplitDataset, samples: np.ndarray, progress: Progress) -> _Read:
    store = dataset.store
    digests = np.zeros(len(store), "V16")
    miniatures = np.zeros((len(store), SIDE, SIDE), np.uint8)
    readable = []
    read_one = partial(_read_image, dataset)
    with ThreadPoolExecutor(usable_cores(), "duplicates") as pool:
        for start in range(0, len(samples), _CHUNK):
            progress("Reading the images", start, len(samples))
            chunk = samples[start : start + _CHUNK].tolist()
            in_threads = store.file(chunk[0]) and not store.runs_user_code
            results = pool.map(read_one, chunk) if in_threads else map(read_one, chunk)
            for index, result in zip(chunk, results, strict=True):
                if result is not None:
                    digests[index], miniatures[index] = result
                    readable.append(index)
    return _Read(np.array(readable, np.int64), digests, miniatures)


def _read_image(dataset: SplitDataset, index: int) -> tuple[bytes, np.ndarray] | None:
    try:
        sample = dataset.read(index, at_least=_DECODED_SIDE)
    except BadSample:  # The audit reports these.
        return None
    picture = dataset.inputs.picture(sample)
    if picture is None:
        return None
    digest = hashlib.sha256(repr(sample.shape).encode() + sample.tobytes()).digest()
    return digest[:16], miniature(picture)


def _exact_pairs(dataset: SplitDataset, read: _Read, split_of: np.ndarray) -> Iterator[_Pair]:
    """A sample is paired with a few of its copies only, since a thousand may be blank."""
    for group in find_duplicates(dataset, read.samples, read.digests):
        for split in (VAL, TEST):
            earlier = [index for index in group if split_of[index] < split][:CANDIDATES]
            for second in group:
                if split_of[second] == split:
                    yield from (_Pair(first, second) for first in earlier)


def _near_pairs(read: _Read, split_of: np.ndarray, progress: Progress) -> Iterator[_Pair]:
    if read.miniatures is None:
        return
    splits = split_of[read.samples]
    total = int(np.count_nonzero(splits >= VAL))
    for split in (VAL, TEST):
        queries, references = read.samples[splits == split], read.samples[splits < split]
        if not len(queries) or not len(references):
            continue
        before = int(np.count_nonzero((splits >= VAL) & (splits < split)))

        def report(done: int, before: int = before) -> None:
            progress("Comparing the images", before + done, total)

        for match in find_matches(read.miniatures[queries], read.miniatures[references], report):
            first, second = int(references[match.reference]), int(queries[match.query])
            yield _Pair(first, second, match.similarity, exact=False, mirrored=match.mirrored)
