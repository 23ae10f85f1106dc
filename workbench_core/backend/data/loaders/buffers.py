"""Reuses the memory of large batches. The page faults of fresh memory cost more than filling it."""

import math
import weakref

import numpy as np
import torch
from torch import Tensor

_SMALL = 2**22
"""Below this many bytes, torch's own allocator reuses memory well."""


class BufferPool:
    """Hands out uninitialised CPU tensors, and takes their memory back when they are dropped."""

    def __init__(self, pinned: bool = False) -> None:
        self._pinned = pinned
        self._free: list[np.ndarray] = []

    def take(self, shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
        """A tensor whose memory returns to the pool once no tensor refers to it."""
        size = math.prod(shape) * dtype.itemsize
        if self._pinned or size < _SMALL:  # torch pools pinned memory too.
            return torch.empty(shape, dtype=dtype, pin_memory=self._pinned)
        memory = self._free.pop() if self._free else None
        if memory is None or len(memory) < size:
            memory = np.empty(size, np.uint8)  # NumPy asks for huge pages, and torch does not.
        lease = memory[:size]
        weakref.finalize(lease, self._free.append, memory)
        return torch.from_numpy(lease).view(dtype).view(shape)
