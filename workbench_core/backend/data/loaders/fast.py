"""Our loader: decodes in threads while the step runs, and caches what it decoded."""

import math
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from threading import Barrier
from typing import NamedTuple

import numpy as np
import psutil
import torch
from torch import Tensor

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.data.images import BadSample
from workbench_core.backend.data.loaders.base import Batches, Loader
from workbench_core.backend.data.loaders.buffers import BufferPool
from workbench_core.backend.data.loaders.cache import DiskCache, ImageCache
from workbench_core.backend.data.loaders.draft import choose_draft
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.data.stores import ArrayStore

_BYTES_A_TASK, _LARGE_IMAGE = 2**20, 2**16


class _Pending(NamedTuple):
    samples: np.ndarray
    rows: Tensor
    failures: dict[int, str]
    tasks: list[Future[None]]


class FastLoader(Loader):
    def __init__(
        self, preprocessing: Preprocessing, device: torch.device, layout: torch.memory_format
    ) -> None:
        super().__init__(preprocessing, device, layout)
        store, shape = self.dataset.store, self.dataset.shape
        self._row = shape if store.features else (*shape[1:], shape[0])
        self._dtype = torch.float32 if store.features else torch.uint8
        self._planar = not store.features and layout != torch.channels_last
        self._staging = BufferPool(self.pinned)
        self._array: Tensor | None = None
        self._caches: dict[bool, ImageCache] = {}
        """By whether the samples are cropped."""
        if isinstance(store, ArrayStore) and store.array.shape[1:] == self._row:
            self._array = torch.from_numpy(store.array)
        needless = store.runs_user_code or (self._array is not None and preprocessing.crop is None)
        self._pool = _start_threads(self.workers) if self.workers and not needless else None
        if self._array is not None:
            self.notes.append("A batch is one gather.")
        elif store.runs_user_code:
            self.notes.append(
                "Your Dataset may draw random numbers, so it is read afresh, in turn."
            )
        elif not store.features:
            draft, note = choose_draft(preprocessing, self._pool.map if self._pool else map)
            self.preprocessing = preprocessing.drafted() if draft else preprocessing
            self.choices["data.draft"] = "on" if draft else "off"
            self.notes += filter(None, [note])
            if self.options.cache != "off":
                self._make_caches()

    def _make_caches(self) -> None:
        dataset, room = self.dataset, self.options.cache_gb * 2**30
        if self.preprocessing.crop is None:
            wanted = {False: (np.arange(len(dataset.store)), self.preprocessing.base_bytes(None))}
        else:
            wanted = {
                True: (dataset.train, self.preprocessing.base_bytes(0)),
                False: (dataset.val, self.preprocessing.base_bytes(None)),
            }
        total = min(sum(len(samples) * size for samples, size in wanted.values()), room)
        place = self.options.cache
        if place == "auto":
            place = "memory" if total <= psutil.virtual_memory().available / 2 else "disk"
        for cropped, (samples, size) in wanted.items():
            if slots := min(len(samples), int(room // size)):
                kind = ImageCache if place == "memory" else DiskCache
                try:
                    self._caches[cropped] = kind(self.preprocessing, samples, slots, size)
                except (OSError, MemoryError) as error:
                    reason = getattr(error, "strerror", "it does not fit")
                    self.warnings.append(f"No {place} cache ({reason}). Lower data.cache_gb.")
                    return
                room -= slots * size
            if len(samples):
                height, width = dataset.shape[1:]
                at = (
                    f"up to {size // dataset.shape[0]:,} pixels" if cropped else f"{width}x{height}"
                )
                self.notes.append(
                    f"{slots:,} of {len(samples):,} images cached in {place} at {at}."
                )

    def load(self, batches: Sequence[np.ndarray], epoch: int | None = None) -> Batches:
        if self._array is not None and not self.preprocessing.crops(epoch):
            for samples in batches:
                stacked = self._stage(len(samples))
                torch.index_select(self._array, 0, torch.from_numpy(samples), out=stacked)
                yield self.finish(stacked, samples, {}, epoch)
            return
        waiting: deque[_Pending] = deque()
        ahead, upcoming = self.options.prefetch if self._pool else 1, deque(batches)
        try:
            while upcoming or waiting:
                while upcoming and len(waiting) < ahead:
                    waiting.append(self._start(upcoming.popleft(), epoch))
                yield self._collect(waiting.popleft(), epoch)
        finally:
            wait([task for pending in waiting for task in pending.tasks if not task.cancel()])

    def _collect(self, pending: _Pending, epoch: int | None) -> MicroBatch:
        for task in pending.tasks:
            task.result()
        if self.device.type == "cpu":
            return self.wrap(*self.without(pending.failures, pending.rows, pending.samples), epoch)
        return self.finish(pending.rows, pending.samples, pending.failures, epoch)

    def close(self) -> None:
        if self._pool is not None:
            self._pool.shutdown(cancel_futures=True)

    def _start(self, samples: np.ndarray, epoch: int | None) -> _Pending:
        """On a CPU the threads go all the way to floats, while the pixels are in their caches."""
        count, whole_way = len(samples), self.device.type == "cpu"
        target = self.empty_inputs(count) if whole_way else self._stage(count)
        pending = _Pending(samples, target, {}, [])
        draws = self.preprocessing.crop_draws(samples, epoch)
        # The copy that transposes a sample can flip it for free.
        flipping = whole_way and self._planar
        steps = 1 - 2 * self.preprocessing.flips(samples, epoch if flipping else None)
        done = self.preprocessing.first_flips if flipping else ()
        each = max(min(_BYTES_A_TASK // math.prod(self._row), -(-count // max(self.workers, 1))), 1)

        def work(part: slice) -> None:
            some = samples[part]
            rows = self._stage(len(some), self._planar) if whole_way else target[part]
            self._fill(rows.numpy(), some, draws[part], steps[part], epoch, pending.failures)
            if whole_way:
                self.convert(rows, target[part], some, epoch, done)

        for part in (slice(start, start + each) for start in range(0, count, each)):
            if self._pool is None:
                work(part)
            else:
                pending.tasks.append(self._pool.submit(work, part))
        return pending

    def _stage(self, count: int, planar: bool = False) -> Tensor:
        """Rows to fill. `planar` ones lie channel by channel, so filling them transposes."""
        if planar:
            return self._staging.take((count, *self.dataset.shape), self._dtype).permute(0, 2, 3, 1)
        return self._staging.take((count, *self._row), self._dtype)

    def _fill(
        self,
        rows: np.ndarray,
        samples: np.ndarray,
        draws: np.ndarray,
        steps: np.ndarray,
        epoch: int | None,
        failures: dict[int, str],
    ) -> None:
        """`steps` has, for each sample, 1 or -1 along its height and along its width."""
        cropped = self.preprocessing.crops(epoch)
        cache = self._caches.get(cropped)
        small = rows[0].nbytes < _LARGE_IMAGE  # For large ones, the loop below costs nothing.
        if small and cache is not None and not cropped and cache.ready[samples].all():
            rows[:] = cache.pixels[cache.slot_of[samples]].reshape(rows.shape)
            for axis in (0, 1):
                rows[steps[:, axis] < 0] = np.flip(rows[steps[:, axis] < 0], axis + 1)
            return
        for place, index in enumerate(samples.tolist()):
            base = cache.get(index) if cache else None
            if base is None:
                try:
                    base = self.preprocessing.base(index, epoch)
                except BadSample as error:
                    failures[index] = str(error)
                    continue
                if cache:
                    cache.put(index, base)
            sample = self.preprocessing.cut(base, draws[place])
            rows[place] = (
                sample[:: steps[place, 0], :: steps[place, 1]] if sample.ndim > 1 else sample
            )


def _start_threads(count: int) -> ThreadPoolExecutor:
    """Threads whose torch operations stay on one core each. Nested teams would fight for them."""
    pool, all_up, ours = (
        ThreadPoolExecutor(count, "decode"),
        Barrier(count),
        torch.get_num_threads(),
    )

    def go_solo(_: int) -> None:
        torch.get_num_threads()  # Its first call in a thread would undo the next line.
        torch.set_num_threads(1)
        all_up.wait()

    list(pool.map(go_solo, range(count)))
    torch.set_num_threads(ours)  # OpenMP's count is each thread's own; torch's default is shared.
    return pool
