"""Stores give samples by index: from memory, from files, or from several stores joined."""

import hashlib
import math
import os
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Self

import numpy as np

from workbench_core.backend.data import images
from workbench_core.backend.data.channels import own_channels
from workbench_core.backend.data.conversion import Conversion, through_window
from workbench_core.backend.data.images import ImageFacts
from workbench_core.backend.data.problems import BadSample

MOST_FILES_HASHED = 5000
MOST_BYTES_HASHED = 2**28


class Store(ABC):
    """The samples of a source, without their targets."""

    runs_user_code = False
    """Whether reading may draw random numbers. It is then neither cached nor done in threads."""
    worth_caching = True
    """Whether a cache of decoded samples would be quicker to read than the store itself."""
    varies_by_epoch = False
    """Whether `in_epoch` gives other samples, so that no copy of them can be kept."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def name(self, index: int) -> str:
        """What messages call the sample, such as its path or its line in a table."""

    @abstractmethod
    def read(self, index: int, channels: int, at_least: int = 0) -> np.ndarray:
        """One sample, such as height x width x channels in uint8. Raises `BadSample`.

        With `channels` 0, an image keeps its own. See `images.decode` for `at_least`.
        """

    def read_into(
        self, buffer: np.ndarray | None, index: int, channels: int, at_least: int
    ) -> np.ndarray:
        """Like `read`, but it may overwrite `buffer`, and leave the sample in its first bytes."""
        return self.read(index, channels, at_least)

    @cached_property
    @abstractmethod
    def digest(self) -> bytes:
        """A hash that changes when any sample does. Runs record it, so it must never change."""

    def header(self, index: int) -> tuple[int, ...]:
        """The sample's shape in the model's order of axes, read as cheaply as possible."""
        return self.read(index, 0).shape

    def stacked(self, shape: tuple[int, ...]) -> np.ndarray | None:
        """What `read` gives for all the samples, if they are in memory and have this shape."""
        return None

    def lengths(self) -> np.ndarray | None:
        """Each sample's length without its padding, if samples are rows padded at their ends.

        Batches are then trimmed to their longest sample, and can be grouped by length.
        """
        return None

    def gather(self, samples: np.ndarray) -> np.ndarray | None:
        """What `read` gives for some samples, stacked, if one quick operation can do that."""
        return None

    def in_epoch(self, epoch: int) -> Self:
        """The store as an epoch of training reads it. Epoch 0 reads this store itself."""
        return self

    def facts(self, index: int) -> ImageFacts | None:
        """What kind of image a sample is, or None if no `Conversion` applies to it."""
        return None

    def unconverted(self, index: int, channels: int) -> np.ndarray:
        """What a `Conversion` makes an image of so many channels from. Raises `BadSample`."""
        return self.read(index, channels)

    def convert_by(self, conversion: Conversion) -> None:  # noqa: B027 - only images need it
        """Sets how `read` turns an image's values into 8-bit pixels."""

    def file(self, index: int) -> str | None:
        """The image file that holds this sample alone, if there is one."""
        return None

    def own_file(self, index: int) -> str | None:
        """The file of any kind that holds this sample alone, if there is one."""
        return self.file(index)

    def files(self) -> list[Path]:
        """The files of all the samples that have one."""
        return [Path(file) for file in map(self.file, range(len(self))) if file]

    def stamps(self) -> np.ndarray:
        """A 64-bit number for each sample, which changes when the sample does."""
        return np.full(len(self), int.from_bytes(self.digest[:7]), np.int64)


class ImageStore(Store):
    """Images whose values may be of any type. A subclass supplies `raw`, and this converts them."""

    conversion = Conversion()

    @abstractmethod
    def raw(self, index: int) -> np.ndarray:
        """An image's values, as height x width x channels of any type. Raises `BadSample`."""

    def facts(self, index: int) -> ImageFacts:
        raw = self.raw(index)
        height, width, stored = raw.shape
        channels = min(stored, 3) if self.conversion.first_rules else own_channels(raw)
        return ImageFacts((channels, height, width), raw.dtype.name, has_alpha=channels < stored)

    def unconverted(self, index: int, channels: int) -> np.ndarray:
        return self.raw(index)

    def convert_by(self, conversion: Conversion) -> None:
        self.conversion = conversion

    def header(self, index: int) -> tuple[int, ...]:
        return self.facts(index).shape

    def read(self, index: int, channels: int, at_least: int = 0) -> np.ndarray:
        raw = self.raw(index)
        return self.conversion.apply(raw, channels or raw.shape[2])


class ArrayStore(Store):
    """Samples of one shape, stacked in an array in memory."""

    def __init__(
        self, array: np.ndarray, origin: str, lines: Sequence[int] | np.ndarray | None = None
    ) -> None:
        """`origin` is the file that they came from, and `lines` has each sample's line in it."""
        self.array = np.require(array, requirements=["C", "W"])
        self._origin = origin
        self._lines = lines

    def __len__(self) -> int:
        return len(self.array)

    def name(self, index: int) -> str:
        if self._lines is None:
            return f"{self._origin}[{index}]"
        return f"{self._origin}, line {self._lines[index]}"

    def read(self, index: int, channels: int, at_least: int = 0) -> np.ndarray:
        return self.array[index]

    def stacked(self, shape: tuple[int, ...]) -> np.ndarray | None:
        return self.array if self.array.shape[1:] == shape else None

    @cached_property
    def digest(self) -> bytes:
        return hashlib.sha256(self.array.data).digest()


class ImageArrayStore(ImageStore, ArrayStore):
    """Images in memory, as count x height x width x channels of any type."""

    def raw(self, index: int) -> np.ndarray:
        return self.array[index]

    def stacked(self, shape: tuple[int, ...]) -> np.ndarray | None:
        if self.array.shape[1:] != shape:
            return None
        if self.conversion.keeps(self.array.dtype):
            return self.array
        pixels = np.empty(self.array.shape, np.uint8)
        try:
            for index in range(len(self)):
                pixels[index] = self.read(index, shape[2])
        except BadSample:  # The loader then reads them one by one, and leaves this one out.
            return None
        return pixels

    @cached_property
    def digest(self) -> bytes:
        """The first release hashed the 8-bit pixels, so this does wherever it can."""
        window = self.conversion.window
        if self.array.dtype == np.uint8 or len(window) != 1:
            return super().digest
        digest = hashlib.sha256()
        for raw in self.array:
            digest.update(through_window(raw, window).tobytes())
        return digest.digest()


class FileStore(Store):
    """Image files, each named by its path from the folder `root`."""

    conversion = Conversion()

    def __init__(self, root: Path | str, names: list[str]) -> None:
        self._root = str(root)
        self._names = names

    def __len__(self) -> int:
        return len(self._names)

    def name(self, index: int) -> str:
        return os.path.join(self._root, self._names[index])  # noqa: PTH118 - ten times as quick

    def file(self, index: int) -> str:
        return self.name(index)

    def header(self, index: int) -> tuple[int, ...]:
        return images.header(self.name(index), self.conversion.first_rules)

    def facts(self, index: int) -> ImageFacts:
        return images.facts_of(self.name(index))

    def unconverted(self, index: int, channels: int) -> np.ndarray:
        return images.decode(self.name(index), channels)

    def convert_by(self, conversion: Conversion) -> None:
        self.conversion = conversion

    def read(self, index: int, channels: int, at_least: int = 0) -> np.ndarray:
        return self.read_into(None, index, channels, at_least)

    def read_into(
        self, buffer: np.ndarray | None, index: int, channels: int, at_least: int
    ) -> np.ndarray:
        channels = channels or self.header(index)[0]
        first_rules = self.conversion.first_rules
        values = images.decode(self.name(index), channels, at_least, first_rules, buffer)
        return self.conversion.apply(values, channels)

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
        """A hash of every name and size, and of the contents of as many files as is quick.

        It leaves out the modification times, which change when the data is copied.
        """
        sizes = self._sizes_and_times[:, 0]
        names = "\0".join(self._names).encode("utf-8", "surrogateescape")
        digest = hashlib.sha256(names + sizes.tobytes())
        stride = max(len(self) / MOST_FILES_HASHED, sizes.sum() / MOST_BYTES_HASHED, 1)
        for index in range(0, len(self), math.ceil(stride)):
            with suppress(OSError):
                digest.update(Path(self.name(index)).read_bytes())
        return digest.digest()


class JoinedStore(Store):
    """The samples of several stores in a row, like those of a `ConcatDataset`."""

    def __init__(self, stores: list[Store]) -> None:
        self._stores = stores
        self._starts = [0, *accumulate(map(len, stores))]
        self.runs_user_code = any(store.runs_user_code for store in stores)
        self.worth_caching = all(store.worth_caching for store in stores)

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

    def read_into(
        self, buffer: np.ndarray | None, index: int, channels: int, at_least: int
    ) -> np.ndarray:
        store, inner = self._locate(index)
        return store.read_into(buffer, inner, channels, at_least)

    def facts(self, index: int) -> ImageFacts | None:
        store, inner = self._locate(index)
        return store.facts(inner)

    def unconverted(self, index: int, channels: int) -> np.ndarray:
        store, inner = self._locate(index)
        return store.unconverted(inner, channels)

    def convert_by(self, conversion: Conversion) -> None:
        for store in self._stores:
            store.convert_by(conversion)

    def stamps(self) -> np.ndarray:
        return np.concatenate([store.stamps() for store in self._stores])

    @cached_property
    def digest(self) -> bytes:
        return hashlib.sha256(b"".join(store.digest for store in self._stores)).digest()
