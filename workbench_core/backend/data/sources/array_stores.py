"""Stores the samples of arrays: in memory if they are small, and otherwise in their files."""

import hashlib
import math
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from itertools import accumulate
from pathlib import Path

import numpy as np

from workbench_core.backend.data import images
from workbench_core.backend.data.formats.array_files import ERRORS, StoredArray
from workbench_core.backend.data.order import evenly_spaced
from workbench_core.backend.data.problems import BadSample
from workbench_core.backend.data.sources.array_kinds import ArrayKind
from workbench_core.backend.data.sources.idx import MAX_BYTES
from workbench_core.backend.data.stores import (
    MOST_BYTES_HASHED,
    MOST_FILES_HASHED,
    ArrayStore,
    ImageArrayStore,
    ImageStore,
    Store,
)
from workbench_core.errors import InputError, first_line
from workbench_core.spec.protocol.base import Progress

MOST_IN_MEMORY = 2**29
"""Larger arrays are read in place. It must not depend on the machine, as the fingerprint does."""


class InPlaceStore(Store):
    """Samples that stay in their files, and are read one at a time."""

    worth_caching = False

    def __init__(self, arrays: Sequence[StoredArray], kind: ArrayKind, origin: str) -> None:
        self._arrays = arrays
        self._kind = kind
        self._origin = origin
        self._starts = [0, *accumulate(array.shape[0] for array in arrays)]

    def __len__(self) -> int:
        return self._starts[-1]

    def name(self, index: int) -> str:
        return f"{self._origin}[{index}]"

    def read(self, index: int, channels: int, at_least: int = 0) -> np.ndarray:
        sample = self._row(index)
        if not np.isfinite(sample).all():
            raise BadSample("it has a value that is not finite")
        return sample

    def files(self) -> list[Path]:
        return list(dict.fromkeys(array.file for array in self._arrays))

    def _row(self, index: int) -> np.ndarray:
        part = bisect_right(self._starts, index) - 1
        try:
            row = self._arrays[part].row(index - self._starts[part])
        except (*ERRORS, KeyError, IndexError) as error:
            raise BadSample(f"cannot be read: {first_line(error)}") from None
        return np.require(self._kind.arranged(row[None])[0], requirements=["C", "W"])

    @cached_property
    def digest(self) -> bytes:
        """A hash of the arrays' shapes, and of as many evenly spaced samples as is quick."""
        digest = hashlib.sha256(repr([array.shape for array in self._arrays]).encode())
        first = self._arrays[0]
        most = math.ceil(MOST_BYTES_HASHED / (first.row_bytes * first.rows_read_at_once))
        for index in evenly_spaced(len(self), min(most, MOST_FILES_HASHED)):
            with suppress(BadSample):
                digest.update(self._row(index).data)
        return digest.digest()


class InPlaceImages(ImageStore, InPlaceStore):
    """Images that stay in their files."""

    def raw(self, index: int) -> np.ndarray:
        return self._row(index)


def store_of(
    arrays: Sequence[StoredArray],
    kind: ArrayKind,
    source: Path,
    first_rules: bool,
    progress: Progress,
) -> Store:
    """The samples of all the arrays, in order."""
    size = sum(array.nbytes for array in arrays)
    obstacles = [reason for array in arrays if (reason := array.why_not_in_place)]
    if size > MOST_IN_MEMORY and not obstacles and not first_rules:
        store_type = InPlaceImages if kind.name == "images" else InPlaceStore
        return store_type(arrays, kind, str(source))
    if size > MAX_BYTES:
        raise InputError(
            f"{source} holds {size / 2**30:.0f} GiB, and the limit is 8 for an array that cannot "
            f"be read in place: {(obstacles or ['set data.rules to auto'])[0]}."
        )
    samples = _loaded(arrays, kind, progress)
    if kind.name != "images":
        return ArrayStore(samples, str(source))
    if first_rules:
        samples = _as_first_released(samples)
    return ImageArrayStore(samples, str(source))


def _loaded(arrays: Sequence[StoredArray], kind: ArrayKind, progress: Progress) -> np.ndarray:
    """Reads block by block into one array, so that no second copy of the data is ever held."""
    count = sum(array.shape[0] for array in arrays)
    dtype = np.result_type(*(array.dtype for array in arrays))
    example = kind.arranged(np.ones((1, *arrays[0].shape[1:]), dtype))
    samples = np.empty((count, *example.shape[1:]), example.dtype)
    done = 0
    for array in arrays:
        for block in map(kind.arranged, array.blocks()):
            progress(f"Reading {array.file.name}", done, count)
            if kind.name != "images":
                _require_finite(block, done, array.file)
            samples[done : done + len(block)] = block
            done += len(block)
    return samples


def _require_finite(block: np.ndarray, start: int, file: Path) -> None:
    not_finite = np.flatnonzero(~np.isfinite(block).reshape(len(block), -1).all(axis=1))
    if len(not_finite):
        raise InputError(
            f"Row {start + not_finite[0]} of {file} is not finite. Fill in or remove such rows."
        )


def _as_first_released(pixels: np.ndarray) -> np.ndarray:
    """The first release had no window: it took 16 bits whole, unless they all fitted in 8."""
    if pixels.dtype == np.uint16 and pixels.max() < 256:
        return pixels.astype(np.uint8)
    return images.to_uint8(pixels)
