"""Our loader: decodes in threads while the step runs, stays in uint8, and caches."""

from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import NamedTuple

import numpy as np
import psutil
import torch
from torch import Tensor

from workbench_core.data.images import BadSample
from workbench_core.data.loaders.base import Batches, Loader
from workbench_core.data.loaders.buffers import BufferPool
from workbench_core.data.loaders.cache import DiskCache, ImageCache
from workbench_core.data.recipe import Recipe
from workbench_core.data.stores import ArrayStore

_SAMPLES_A_TASK = 16


class _Pending(NamedTuple):
    samples: np.ndarray
    stacked: Tensor
    failures: dict[int, str]
    tasks: list[Future[None]]


class FastLoader(Loader):
    def __init__(self, recipe: Recipe, device: torch.device, layout: torch.memory_format) -> None:
        super().__init__(recipe, device, layout)
        store, shape = self.corpus.store, self.corpus.shape
        self._row = shape if store.features else (*shape[1:], shape[0])
        self._dtype = torch.float32 if store.features else torch.uint8
        self._staging = BufferPool(self.pinned)
        threaded = self.workers and not store.runs_user_code
        self._pool = ThreadPoolExecutor(self.workers, "decode") if threaded else None
        self._array: Tensor | None = None
        self._caches: dict[bool, ImageCache] = {}
        """By whether the samples are cropped."""
        if isinstance(store, ArrayStore) and store.array.shape[1:] == self._row:
            self._array = torch.from_numpy(store.array)
            self.notes.append("A batch is one gather.")
        elif store.runs_user_code:
            self.notes.append(
                "Your Dataset may draw random numbers, so it is read afresh, in turn."
            )
        elif not store.features and self.options.cache != "off":
            self._make_caches()

    def _make_caches(self) -> None:
        corpus, room = self.corpus, self.options.cache_gb * 2**30
        if self.recipe.crop is None:
            wanted = {False: (np.arange(len(corpus.store)), self.recipe.base_bytes(None))}
        else:
            wanted = {
                True: (corpus.train, self.recipe.base_bytes(0)),
                False: (corpus.val, self.recipe.base_bytes(None)),
            }
        total = min(sum(len(samples) * size for samples, size in wanted.values()), room)
        place = self.options.cache
        if place == "auto":
            place = "memory" if total <= psutil.virtual_memory().available / 2 else "disk"
        for cropped, (samples, size) in wanted.items():
            if slots := min(len(samples), int(room // size)):
                kind = ImageCache if place == "memory" else DiskCache
                try:
                    self._caches[cropped] = kind(corpus, samples, slots, size)
                except (OSError, MemoryError) as error:
                    reason = getattr(error, "strerror", "it does not fit")
                    self.warnings.append(f"No {place} cache ({reason}). Lower data.cache_gb.")
                    return
                room -= slots * size
            if len(samples):
                height, width = corpus.shape[1:]
                at = f"up to {size // corpus.shape[0]:,} pixels" if cropped else f"{width}x{height}"
                self.notes.append(
                    f"{slots:,} of {len(samples):,} images cached in {place} at {at}."
                )

    def load(self, batches: Sequence[np.ndarray], epoch: int | None = None) -> Batches:
        if self._array is not None and not self.recipe.crops(epoch):
            for samples in batches:
                stacked = self._staging.take((len(samples), *self._row), self._dtype)
                torch.index_select(self._array, 0, torch.from_numpy(samples), out=stacked)
                yield self.finish(stacked, samples, {}, epoch)
            return
        waiting: deque[_Pending] = deque()
        ahead, upcoming = self.options.prefetch if self._pool else 0, deque(batches)
        try:
            while upcoming or waiting:
                while upcoming and len(waiting) <= ahead:
                    waiting.append(self._start(upcoming.popleft(), epoch))
                samples, stacked, failures, tasks = waiting.popleft()
                for task in tasks:
                    task.result()
                yield self.finish(stacked, samples, failures, epoch)
        finally:
            wait([task for pending in waiting for task in pending.tasks if not task.cancel()])

    def close(self) -> None:
        if self._pool is not None:
            self._pool.shutdown(cancel_futures=True)

    def _start(self, samples: np.ndarray, epoch: int | None) -> _Pending:
        stacked = self._staging.take((len(samples), *self._row), self._dtype)
        pending, rows = _Pending(samples, stacked, {}, []), stacked.numpy()
        cropped = self.recipe.crops(epoch)
        cache = self._caches.get(cropped)
        if cache is not None and not cropped and cache.ready[samples].all():
            flat = rows.reshape(len(samples), cache.pixels.shape[1])
            jobs: list[tuple] = [(np.take, cache.pixels, cache.slot_of[samples], 0, flat, "clip")]
        else:
            draws = self.recipe.crop_draws(samples, epoch)
            parts = (slice(i, i + _SAMPLES_A_TASK) for i in range(0, len(samples), _SAMPLES_A_TASK))
            shared = (cache, epoch, pending.failures)
            jobs = [(self._fill, rows[p], samples[p], draws[p], *shared) for p in parts]
        for work, *arguments in jobs:
            if self._pool is None:
                work(*arguments)
            else:
                pending.tasks.append(self._pool.submit(work, *arguments))
        return pending

    def _fill(
        self,
        rows: np.ndarray,
        samples: np.ndarray,
        draws: np.ndarray,
        cache: ImageCache | None,
        epoch: int | None,
        failures: dict[int, str],
    ) -> None:
        for place, index in enumerate(samples.tolist()):
            base = cache.get(index) if cache else None
            if base is None:
                try:
                    base = self.recipe.base(index, epoch)
                except BadSample as error:
                    failures[index] = str(error)
                    continue
                if cache:
                    cache.put(index, base)
            rows[place] = self.recipe.cut(base, draws[place])
