"""Reuses the memory of large batches. Fresh memory costs more to fault in than to fill."""

import math
import weakref

import numpy as np
import torch
from torch import Tensor

_SMALL = 2**22


class BufferPool:
    def __init__(self, pinned: bool = False) -> None:
        self._pinned = pinned
        self._free: list[np.ndarray] = []

    def take(self, shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
        """Uninitialised. Its memory returns to the pool once no tensor refers to it."""
        size = math.prod(shape) * dtype.itemsize
        if self._pinned or size < _SMALL:  # torch pools these well itself.
            return torch.empty(shape, dtype=dtype, pin_memory=self._pinned)
        memory = self._free.pop() if self._free else None
        if memory is None or len(memory) < size:
            memory = np.empty(size, np.uint8)  # numpy asks for huge pages, and torch does not.
        lease = memory[:size]
        weakref.finalize(lease, self._free.append, memory)
        return torch.from_numpy(lease).view(dtype).view(shape)
