"""The windows of a corpus, as a store of samples."""

import hashlib
from bisect import bisect_right
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from workbench_core.backend.data.stores import Store
from workbench_core.backend.data.text.windows import Windows


class WindowStore(Store):
    """Gives each window's inputs. Padding is id 0, which only ignored targets follow."""

    varies_by_epoch = True
    worth_caching = False

    def __init__(self, windows: Windows, files: list[Path], ends: list[int], digest: bytes) -> None:
        """`ends` has the position after each file's last token. `digest` is that of the ids."""
        self.windows = windows
        self._files = files
        self._ends = ends
        self._digest_of_ids = digest
        self._epoch = 0

    def __len__(self) -> int:
        return len(self.windows)

    def name(self, index: int) -> str:
        return self.place_of(int(self.windows.starts[index]))

    def place_of(self, position: int) -> str:
        """A token's file, and its number in that file."""
        number = bisect_right(self._ends, position)
        before = self._ends[number - 1] if number else 0
        return f"{self._files[number]}, token {position - before + 1:,}"

    def in_epoch(self, epoch: int) -> Self:
        moved = copy(self)
        moved._epoch = epoch
        return moved

    def read(self, index: int, channels: int, at_least: int = 0) -> np.ndarray:
        return self.gather(np.array([index]))[0]

    def gather(self, samples: np.ndarray) -> np.ndarray:
        return np.maximum(self.windows.cut(samples, self._epoch)[:, :-1], 0)

    def unpadded(self, index: int) -> list[int]:
        """A window's tokens that have a target."""
        (ids,) = self.windows.cut(np.array([index]), self._epoch)
        return list(ids[:-1][ids[1:] >= 0].tolist())

    def header(self, index: int) -> tuple[int, ...]:
        return (self.windows.context,)

    def files(self) -> list[Path]:
        return self._files

    @cached_property
    def digest(self) -> bytes:
        starts = self.windows.starts.astype("<i8").tobytes()
        return hashlib.sha256(self._digest_of_ids + starts).digest()
