"""Samples by index, wherever they lie: in memory, in files, or in several stores joined."""

import hashlib
import math
import os
from bisect import bisect_right
from contextlib import suppress
from functools import cached_property
from itertools import accumulate
from pathlib import Path

import numpy as np

from workbench_core.backend.data import images

_MOST_FILES_HASHED, _MOST_BYTES_HASHED = 5000, 2**28


class Store:
    features = False
    """Its samples are rows of numbers, not images."""
    tokens = False
    """Those numbers are ids, which must not be scaled."""
    runs_user_code = False
    """Reading may draw random numbers, so it is neither cached nor done in threads."""

    def __len__(self) -> int:
        raise NotImplementedError

    def name(self, index: int) -> str:
        raise NotImplementedError

    def header(self, index: int) -> tuple[int, ...]:
        """Channels, height and width, or the number of features; cheaply where it can."""
        sample = self.read(index, 0)
        if self.features:
            return sample.shape
        return min(sample.shape[2], 3), sample.shape[0], sample.shape[1]

    def read(self, index: int, channels: int, at_least: int = 0) -> np.ndarray:
        """Height x width x channels in uint8, or a row of float32. Raises `BadSample`.

        With `channels` 0 they are the sample's own. See `images.decode` for `at_least`.
        """
        raise NotImplementedError

    def file(self, index: int) -> str | None:
        """The image file that holds this sample alone, if there is one."""
        return None

    def stamps(self) -> np.ndarray:
        """A 64-bit number for each sample, which changes when the sample does."""
        return np.full(len(self), int.from_bytes(self.digest[:7]), np.int64)

    @cached_property
    def digest(self) -> bytes:
        """Changes when any sample does."""
        raise NotImplementedError


class ArrayStore(Store):
    """Count x height x width x channels in uint8, or count x features in float32."""

    def __init__(self, array: np.ndarray, origin: str, rows: np.ndarray | None = None) -> None:
        """`rows` gives each sample's line in the file `origin`."""
        self.array = np.require(array, requirements=["C", "W"])
        self.features = array.ndim == 2
        self._origin, self._rows = origin, rows

    def __len__(self) -> int:
        return len(self.array)

    def name(self, index: int) -> str:
        if self._rows is None:
            return f"{self._origin}[{index}]"
        return f"{self._origin}, line {self._rows[index]}"

    def read(self, index: int, channels: int, at_least: int = 0) -> np.ndarray:
        sample = self.array[index]
        return sample if self.features or not channels else images.with_channels(sample, channels)

    @cached_property
    def digest(self) -> bytes:
        return hashlib.sha256(self.array.data).digest()


class FileStore(Store):
    """Image files, named from a folder."""

    def __init__(self, root: Path, names: list[str]) -> None:
        self._root = str(root)
        self._names = names

    def __len__(self) -> int:
        return len(self._names)

    def name(self, index: int) -> str:
        return os.path.join(self._root, self._names[index])  # noqa: PTH118 - ten times as quick

    def file(self, index: int) -> str:
        return self.name(index)

    def header(self, index: int) -> tuple[int, ...]:
        return images.header(self.name(index))

    def read(self, index: int, channels: int, at_least: int = 0) -> np.ndarray:
        return images.decode(self.name(index), channels or self.header(index)[0], at_least)

    @cached_property
    def _sizes_and_times(self) -> np.ndarray:
        found = np.zeros((len(self), 2), np.int64)
        for index in range(len(self)):
            try:
                stat = os.stat(self.name(index))  # noqa: PTH116
            except OSError:
                continue
            found[index] = stat.st_size, stat.st_mtime_ns
        return found

    def stamps(self) -> np.ndarray:
        return self._sizes_and_times[:, 0] * 1_000_003 + self._sizes_and_times[:, 1]

    @cached_property
    def digest(self) -> bytes:
        """Of every name and size, and of the contents of as many files as is quick.

        Not of the times, which copying the data to another machine would change.
        """
        sizes = self._sizes_and_times[:, 0]
        names = "\0".join(self._names).encode("utf-8", "surrogateescape")
        digest = hashlib.sha256(names + sizes.tobytes())
        stride = max(len(self) / _MOST_FILES_HASHED, sizes.sum() / _MOST_BYTES_HASHED, 1)
        for index in range(0, len(self), math.ceil(stride)):
            with suppress(OSError):
                digest.update(Path(self.name(index)).read_bytes())
        return digest.digest()


class JoinedStore(Store):
    """One store after another, as `ConcatDataset` has them."""

    def __init__(self, stores: list[Store]) -> None:
        self._stores = stores
        self._starts = [0, *accumulate(map(len, stores))]
        self.features = stores[0].features
        self.runs_user_code = any(store.runs_user_code for store in stores)

    def __len__(self) -> int:
        return self._starts[-1]

    def _locate(self, index: int) -> tuple[Store, int]:
        part = bisect_right(self._starts, index) - 1
        return self._stores[part], index - self._starts[part]

    def name(self, index: int) -> str:
        store, inner = self._locate(index)
        return store.name(inner)

    def file(self, index: int) -> str | None:
        store, inner = self._locate(index)
        return store.file(inner)

    def header(self, index: int) -> tuple[int, ...]:
        store, inner = self._locate(index)
        return store.header(inner)

    def read(self, index: int, channels: int, at_least: int = 0) -> np.ndarray:
        store, inner = self._locate(index)
        return store.read(inner, channels, at_least)

    def stamps(self) -> np.ndarray:
        return np.concatenate([store.stamps() for store in self._stores])

    @cached_property
    def digest(self) -> bytes:
        return hashlib.sha256(b"".join(store.digest for store in self._stores)).digest()
