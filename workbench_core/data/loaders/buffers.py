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
        self._free: list[Tensor] = []

    def take(self, shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
        """Uninitialised. Its memory returns to the pool once no tensor refers to it."""
        size = math.prod(shape) * dtype.itemsize
        if self._pinned or size < _SMALL:  # torch pools these well itself.
            return torch.empty(shape, dtype=dtype, pin_memory=self._pinned)
        memory = self._free.pop() if self._free else None
        if memory is None or len(memory) < size:
            memory = torch.empty(size, dtype=torch.uint8)
        lease: np.ndarray = memory[:size].numpy()
        weakref.finalize(lease, self._free.append, memory)
        return torch.from_numpy(lease).view(dtype).view(shape)
