"""The loader `fast`: it decodes in threads while the step runs, and caches what it decoded."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from workbench_core.backend.data.dataset import SplitDataset
from workbench_core.backend.data.loaders.base import Loader, count_workers
from workbench_core.backend.data.loaders.buffers import BufferPool
from workbench_core.backend.data.loaders.cache import DiskCache, ImageCache, PackedCache
from workbench_core.backend.data.loaders.draft import choose_draft
from workbench_core.backend.data.loaders.rows import Failures, Rows, RowStream
from workbench_core.backend.data.loaders.threads import PendingRows, read_ahead, start_threads
from workbench_core.backend.data.memory import free_host_bytes
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.data.problems import BadSample

_VALUES_PER_JOB = 2**20
"""The most that a thread works on at once, so that it stays in the CPU's cache."""
_LARGE_IMAGE = 2**16
"""From this many bytes on, a Python loop over the images costs nothing beside copying them."""


class FastLoader(Loader):
    """Gathers samples that are in memory at the model's size, and decodes others in threads."""

    def __init__(
        self, preprocessing: Preprocessing, device: torch.device, layout: torch.memory_format
    ) -> None:
        super().__init__(preprocessing, device, layout)
        store, inputs = self.dataset.store, self.dataset.inputs
        self._threads_finish = device.type == "cpu"
        """Whether the threads go all the way to floats, while the pixels are in their caches."""
        self._threads_transpose = (
            self._threads_finish and inputs.are_images and layout != torch.channels_last
        )
        """Whether they copy images channel by channel. That copy can flip them for free."""
        self._staging = BufferPool(self.pinned)
        self._caches: dict[bool, ImageCache] = {}
        """The caches of decoded images, by whether an early crop is cut from their images."""
        self._array: Tensor | None = None
        """All the samples, if they are in memory at the model's size."""
        if (stacked := store.stacked(inputs.stored_shape)) is not None:
            self._array = torch.from_numpy(stacked)

        self._store_gathers = store.gather(self.dataset.train[:1]) is not None
        only_gathers = self._store_gathers or (
            self._array is not None and preprocessing.augmentation.crop is None
        )
        self._pool = None
        if self.workers and not only_gathers and not store.runs_user_code:
            self._pool = start_threads(self.workers, "decode")

        if self._array is not None or self._store_gathers:
            self.notes.append("Each batch is gathered from memory in one operation.")
        elif store.runs_user_code:
            self.notes.append(
                "Your Dataset may draw random numbers, so it is read in one thread and not cached."
            )
        elif inputs.are_images:
            self._decide_on_drafts()
            cache = self.options.cache
            if cache in ("memory", "disk") or (cache == "auto" and store.worth_caching):
                self._make_caches()

    @staticmethod
    def held_ahead(dataset: SplitDataset, device: torch.device) -> tuple[int, torch.dtype]:
        decodes_in_threads = dataset.store.file(0) is not None and count_workers(dataset) > 0
        batches = dataset.options.prefetch - 1 if decodes_in_threads else 0
        return batches, torch.float32 if device.type == "cpu" else dataset.inputs.stored_dtype

    def _decide_on_drafts(self) -> None:
        draft, note = choose_draft(self.preprocessing, self._pool.map if self._pool else map)
        if draft:
            self.preprocessing = self.preprocessing.drafted()
        self.choices["data.draft"] = "on" if draft else "off"
        if note:
            self.notes.append(note)

    def _make_caches(self) -> None:
        dataset, plan = self.dataset, self.preprocessing.augmentation
        only_validation = {False: (dataset.val, plan.base_bytes(None))}
        if self.preprocessing.is_held_out:
            wanted = only_validation
        elif plan.crop is None:
            wanted = {False: (np.arange(len(dataset.store)), plan.base_bytes(None))}
        else:
            wanted = {True: (dataset.train, plan.base_bytes(0)), **only_validation}
        bytes_left = self.options.cache_gb * 2**30
        total = min(sum(len(samples) * size for samples, size in wanted.values()), bytes_left)
        where = self.options.cache
        if where == "auto":
            where = "memory" if total <= free_host_bytes() / 2 else "disk"
            # A cache on disk is filled all the same, since later runs read it.
            if where == "memory" and self.preprocessing.is_single_pass:
                wanted = only_validation
                self.notes.append("Training images are not cached, since each is trained on once.")
        for cropped, (samples, slot_bytes) in wanted.items():
            slots = min(len(samples), int(bytes_left // slot_bytes))
            if slots:
                in_memory = PackedCache if cropped else ImageCache
                make_cache = in_memory if where == "memory" else DiskCache
                try:
                    cache = make_cache(self.preprocessing, samples, slots, slot_bytes)
                except (OSError, MemoryError) as error:
                    reason = getattr(error, "strerror", "it does not fit")
                    self.warnings.append(
                        f"The {where} cache cannot be made: {reason}. Lower data.cache_gb."
                    )
                    return
                self._caches[cropped] = cache
                bytes_left -= slots * slot_bytes
            if len(samples):
                channels, height, width = dataset.shape
                size = (
                    f"up to {slot_bytes // channels:,} pixels" if cropped else f"{width}x{height}"
                )
                self.notes.append(
                    f"{slots:,} of {len(samples):,} images cached in {where} at {size}."
                )

    def stacked(self) -> np.ndarray | None:
        return None if self._array is None else self._array.numpy()

    def read(self, batches: Sequence[np.ndarray], epoch: int | None) -> RowStream:
        if self._store_gathers:
            store = self.dataset.store.in_epoch(epoch or 0)
            for samples in batches:
                yield Rows(torch.from_numpy(store.gather(samples)), samples, {})
            return
        if self._array is not None and not self.preprocessing.augmentation.crops(epoch):
            for samples in batches:
                stacked = self._empty_rows(len(samples))
                torch.index_select(self._array, 0, torch.from_numpy(samples), out=stacked)
                yield Rows(stacked, samples, {})
            return
        prefetch = self.options.prefetch if self._pool else 1
        yield from read_ahead(batches, lambda samples: self._start(samples, epoch), prefetch)

    def close(self) -> None:
        super().close()
        if self._pool is not None:
            self._pool.shutdown(cancel_futures=True)

    def _start(self, samples: np.ndarray, epoch: int | None) -> PendingRows:
        """Divides a batch among the threads. Without threads, it does the work at once."""
        plan, count = self.preprocessing.augmentation, len(samples)
        batch = self.empty_inputs(count) if self._threads_finish else self._empty_rows(count)
        failures: Failures = {}
        pending = PendingRows(Rows(batch, samples, failures, is_finished=self._threads_finish), [])
        draws = plan.crop_draws(samples, epoch)
        flips = plan.flips(samples, epoch if self._threads_transpose else None)
        done = plan.first_flips if self._threads_transpose else ()

        def work(part: slice) -> None:
            indices = samples[part]
            if self._threads_finish:
                rows = self._empty_rows(len(indices), self._threads_transpose)
            else:
                rows = batch[part]
            self._fill(rows.numpy(), indices, draws[part], flips[part], epoch, failures)
            if self._threads_finish:
                self.convert(rows, batch[part], indices, epoch, done)

        even_share = math.ceil(count / max(self.workers, 1))
        job_size = max(min(_VALUES_PER_JOB // math.prod(self.dataset.shape), even_share), 1)
        for start in range(0, count, job_size):
            part = slice(start, start + job_size)
            if self._pool is None:
                work(part)
            else:
                pending.jobs.append(self._pool.submit(work, part))
        return pending

    def _empty_rows(self, count: int, transposed: bool = False) -> Tensor:
        """Room for stacked samples. `transposed` images lie channel by channel in memory."""
        inputs = self.dataset.inputs
        if transposed:
            planes = self._staging.take((count, *inputs.shape), inputs.stored_dtype)
            return planes.permute(0, 2, 3, 1)
        return self._staging.take((count, *inputs.stored_shape), inputs.stored_dtype)

    def _fill(
        self,
        rows: np.ndarray,
        samples: np.ndarray,
        draws: np.ndarray,
        flips: np.ndarray,
        epoch: int | None,
        failures: Failures,
    ) -> None:
        """Reads samples into `rows`. `flips` says whether to reverse each one's first two axes."""
        plan = self.preprocessing.augmentation
        cropped = plan.crops(epoch)
        cache = self._caches.get(cropped)
        small = rows[0].nbytes < _LARGE_IMAGE
        if small and cache is not None and not cropped and cache.ready[samples].all():
            rows[:] = cache.pixels[cache.slot_of[samples]].reshape(rows.shape)
            for axis in (0, 1):
                rows[flips[:, axis]] = np.flip(rows[flips[:, axis]], axis + 1)
            return
        for row, index in enumerate(samples.tolist()):
            try:
                sample = plan.crop_base(self._base(index, epoch, cache), draws[row])
            except BadSample as error:
                failures[index] = str(error)
                continue
            upside_down, mirrored = flips[row].tolist()
            if upside_down:
                sample = sample[::-1]
            if mirrored:
                sample = sample[:, ::-1]
            rows[row] = sample

    def _base(self, index: int, epoch: int | None, cache: ImageCache | None) -> np.ndarray:
        if cache is None:
            return self.preprocessing.base(index, epoch)
        base = cache.get(index)
        if base is None:
            base = self.preprocessing.base(index, epoch, cache.next_room())
            cache.put(index, base)
        return base
