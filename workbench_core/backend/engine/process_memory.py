"""Tunes the allocator and the garbage collector of a process that trains.

Both changes last until the process ends, so they are never made in the user's own process.
"""

import ctypes
import gc
import mmap
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

# The parameters of mallopt(3) and madvise(2).
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_MADV_HUGEPAGE = 14

_HUGE_PAGE_BYTES = 2**29
"""How much of the heap gets huge pages. Only the part that is ever used takes any memory."""
_MOST_FREE_BYTES = 2 * _HUGE_PAGE_BYTES
"""When more than this is free at the end of the heap, it does go back to the system."""
_LARGE_BLOCK_BYTES = 2**25
"""The heap does not grow for a block of this size, since the gaps that it leaves would add up."""


@contextmanager
def lasting_imports() -> Iterator[None]:
    """What is imported inside lives to the end, so no garbage collection needs to walk it."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@cache
def keep_freed_memory() -> None:
    """Has glibc keep freed tensors' memory, so that no step must fault its pages in again.

    It does nothing with another C library, or if the user has set `MALLOC_TRIM_THRESHOLD_`.
    """
    if platform.libc_ver()[0] != "glibc" or "MALLOC_TRIM_THRESHOLD_" in os.environ:
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_TRIM_THRESHOLD, _MOST_FREE_BYTES)
    libc.mallopt(_M_MMAP_THRESHOLD, _MOST_FREE_BYTES)  # The next block must come from the heap.
    _ask_for_huge_pages(libc)
    libc.mallopt(_M_MMAP_THRESHOLD, _LARGE_BLOCK_BYTES)


def _ask_for_huge_pages(libc: ctypes.CDLL) -> None:
    """Marks one block and frees it untouched. Tensors are then cut from it."""
    libc.malloc.restype = ctypes.c_void_p
    block = libc.malloc(_HUGE_PAGE_BYTES)
    if block is not None:
        first_page = ctypes.c_void_p(block - block % mmap.PAGESIZE)
        libc.madvise(first_page, _HUGE_PAGE_BYTES, _MADV_HUGEPAGE)
        libc.free(ctypes.c_void_p(block))
