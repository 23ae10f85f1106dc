"""Caches decoded images, in memory or in a memory-mapped file."""

import hashlib
import os
import shutil
import threading
import zlib
from collections import deque
from contextlib import suppress
from pathlib import Path

import numpy as np

from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.locations import user_folder

_ENTRY = np.dtype([("height", "<i8"), ("width", "<i8"), ("stamp", "<i8"), ("crc", "<i8")])
_VERSION = 1
_BLOCK_BYTES = 2**26
"""How much of a `PackedCache` a thread takes at a time."""


class ImageCache:
    """Holds the first `slots` of `samples` in memory. Threads may fill different slots at once."""

    def __init__(
        self, preprocessing: Preprocessing, samples: np.ndarray, slots: int, slot_bytes: int
    ) -> None:
        dataset = preprocessing.dataset
        self.slot_of = np.full(len(dataset.store), -1)
        self.slot_of[samples[:slots]] = np.arange(slots)
        self.ready = np.zeros(len(dataset.store), bool)
        self._channels = dataset.shape[0]
        self.pixels, self._entries = self._allocate(slots, slot_bytes)

    def _allocate(self, slots: int, slot_bytes: int) -> tuple[np.ndarray, np.ndarray]:
        return np.empty((slots, slot_bytes), np.uint8), np.zeros(slots, _ENTRY)

    def get(self, index: int) -> np.ndarray | None:
        """The cached image, or None if it has to be decoded."""
        return self._view(self.slot_of[index]) if self.ready[index] else None

    def next_room(self) -> np.ndarray | None:
        """Free bytes that this thread may decode into, so that `put` has nothing to copy."""
        return None

    def put(self, index: int, image: np.ndarray) -> None:
        """Keeps the image, if its sample has a slot."""
        if (slot := self.slot_of[index]) >= 0:
            self._entries[slot] = (*image.shape[:2], 0, 0)
            self._view(slot)[:] = image  # NumPy copies nothing if the image is there already.
            self.ready[index] = True

    def _view(self, slot: int) -> np.ndarray:
        height, width, _, _ = self._entries[slot].tolist()
        return self._room(slot)[: height * width * self._channels].reshape(height, width, -1)

    def _room(self, slot: int) -> np.ndarray:
        """The bytes that begin with the slot's image."""
        return self.pixels[slot]


class PackedCache(ImageCache):
    """Lays images of different sizes end to end in memory, in the order in which they arrive.

    The system provides memory when it is first written to, often 2 MiB at a time, and that can
    take half as long as decoding. Gaps between the images would be paid for too. Each thread
    fills a block of its own, and so can decode into the cache before it knows an image's size.
    """

    def __init__(
        self, preprocessing: Preprocessing, samples: np.ndarray, slots: int, slot_bytes: int
    ) -> None:
        super().__init__(preprocessing, samples, slots, slot_bytes)
        self._slot_bytes = slot_bytes
        per_block = max(_BLOCK_BYTES // slot_bytes, 1)
        self._free_blocks = deque(
            self.pixels[first : first + per_block].reshape(-1)
            for first in range(0, slots, per_block)
        )
        self._block_bytes = len(self._free_blocks[0])
        self._this_thread = threading.local()
        self._rooms: dict[int, np.ndarray] = {}

    def next_room(self) -> np.ndarray:
        room = getattr(self._this_thread, "room", None)
        if room is None or len(room) < self._slot_bytes:
            try:
                room = self._free_blocks.popleft()
            except IndexError:  # What is left lies in other threads' blocks.
                room = np.empty(self._block_bytes, np.uint8)
            self._this_thread.room = room
        return room

    def put(self, index: int, image: np.ndarray) -> None:
        slot, room = self.slot_of[index], self.next_room()
        # Two threads may decode the same sample at once, and only the first one keeps it.
        if slot >= 0 and self._rooms.setdefault(slot, room) is room:
            self._this_thread.room = room[image.size :]
            super().put(index, image)

    def _room(self, slot: int) -> np.ndarray:
        return self._rooms[slot]


class DiskCache(ImageCache):
    """A cache that later runs reuse. A slot is valid while its stamp and its checksum match."""

    def __init__(
        self, preprocessing: Preprocessing, samples: np.ndarray, slots: int, slot_bytes: int
    ) -> None:
        dataset = preprocessing.dataset
        names = "\0".join(dataset.store.name(index) for index in samples[:slots])
        draft = preprocessing.augmentation.draft
        steps = (dataset.inputs.describe(), dataset.inputs.details(), dataset.options.first_rules)
        key = f"{_VERSION} {draft} {dataset.shape} {steps} {slot_bytes} {names}"
        digest = hashlib.sha256(key.encode("utf-8", "surrogateescape")).hexdigest()
        self._path = user_folder("cache") / "decoded" / f"{digest[:32]}.bin"
        self._limit = dataset.options.cache_gb * 2**30
        self._stamps = dataset.store.stamps()
        super().__init__(preprocessing, samples, slots, slot_bytes)

    def _allocate(self, slots: int, slot_bytes: int) -> tuple[np.ndarray, np.ndarray]:
        index_bytes = slots * _ENTRY.itemsize
        size = index_bytes + slots * slot_bytes
        self._path.parent.mkdir(parents=True, exist_ok=True)
        if not self._path.exists() or self._path.stat().st_size != size:
            _evict(self._path.parent, self._limit - size)
            _create(self._path, size)
        self._path.touch()
        whole = np.asarray(np.memmap(self._path, np.uint8, "r+"))
        return whole[index_bytes:].reshape(slots, slot_bytes), whole[:index_bytes].view(_ENTRY)

    def get(self, index: int) -> np.ndarray | None:
        slot = self.slot_of[index]
        if slot >= 0 and not self.ready[index]:
            _, _, stamp, crc = self._entries[slot].tolist()
            with suppress(ValueError):  # An empty or damaged entry has no shape.
                self.ready[index] = stamp == self._stamps[index] and crc == self._checksum(slot)
        return super().get(index)

    def put(self, index: int, image: np.ndarray) -> None:
        super().put(index, image)
        if (slot := self.slot_of[index]) >= 0:
            self._entries[slot] = (*image.shape[:2], self._stamps[index], self._checksum(slot))

    def _checksum(self, slot: int) -> int:
        image = self._view(slot)
        return zlib.crc32(image.data, zlib.crc32(repr(image.shape).encode()))


def _create(path: Path, size: int) -> None:
    """Reserves the file's space, since writing to a mapped hole on a full disk kills a process."""
    if size > shutil.disk_usage(path.parent).free / 2:
        raise OSError(0, "it would take over half of the free space")
    temporary = path.with_suffix(f".{os.getpid()}.tmp")
    try:
        with temporary.open("wb") as file:
            if hasattr(os, "posix_fallocate"):
                os.posix_fallocate(file.fileno(), 0, size)
            file.truncate(size)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def _evict(folder: Path, room: float) -> None:
    """Removes the least recently used caches, until the rest fit in `room` bytes."""
    for path in sorted(folder.iterdir(), key=lambda path: -path.stat().st_mtime):
        room -= path.stat().st_size
        if room < 0:
            with suppress(OSError):
                path.unlink()
