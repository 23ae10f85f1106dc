"""What a source holds, before it is split: samples, labels and class names."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import numpy as np
from PIL import Image

from workbench_core.data import images

TRAIN, VAL, TEST = range(3)

Progress = Callable[[str, int, int], None]
"""Told what is being done, how much is done, and the total or 0. It may raise `Cancelled`."""


def silent(doing: str, done: int, total: int) -> None:
    """The `Progress` of work that nobody watches."""


class Store(Protocol):
    """Samples by index."""

    def __len__(self) -> int: ...

    def name(self, index: int) -> str: ...

    def header(self, index: int) -> tuple[int, int, int]:
        """Channels, height and width, without decoding."""

    def read(self, index: int, channels: int) -> np.ndarray:
        """Height x width x channels, at the sample's own size. Raises `BadSample`."""

    def digest(self) -> bytes:
        """Changes when the samples do."""


class ArrayStore:
    """Images in memory: count x height x width x channels, uint8."""

    def __init__(self, array: np.ndarray, origin: str) -> None:
        self.array = np.ascontiguousarray(array)
        self._origin = origin

    def __len__(self) -> int:
        return len(self.array)

    def name(self, index: int) -> str:
        return f"{self._origin}[{index}]"

    def header(self, index: int) -> tuple[int, int, int]:
        _, height, width, channels = self.array.shape
        return channels, height, width

    def read(self, index: int, channels: int) -> np.ndarray:
        pixels = self.array[index]
        if pixels.shape[2] == channels:
            return pixels
        plane = pixels[..., 0] if pixels.shape[2] == 1 else pixels
        return images.to_pixels(Image.fromarray(plane), channels)

    def digest(self) -> bytes:
        return hashlib.sha256(self.array.data).digest()


class FileStore:
    """Image files below a folder."""

    def __init__(self, root: Path, names: list[str]) -> None:
        self._root = root
        self._names = names

    def __len__(self) -> int:
        return len(self._names)

    def name(self, index: int) -> str:
        return str(self._root / self._names[index])

    def header(self, index: int) -> tuple[int, int, int]:
        with images.open_image(self.name(index)) as image:
            return 1 if images.is_grey(image) else 3, image.height, image.width

    def read(self, index: int, channels: int) -> np.ndarray:
        return images.decode(self.name(index), channels)

    def digest(self) -> bytes:
        digest = hashlib.sha256()
        for name in self._names:
            digest.update(name.encode("utf-8", "surrogateescape") + b"\0")
            try:
                digest.update((self._root / name).read_bytes())
            except OSError:
                continue
        return digest.digest()


@dataclass
class Listing:
    store: Store
    classes: list[str]
    labels: np.ndarray
    splits: np.ndarray
    """TRAIN, VAL or TEST for each sample, as the source itself has it."""
    warnings: list[str] = field(default_factory=list)
