"""Reads masks and boxes in threads, ahead of the step that needs them."""

import math
from collections.abc import Sequence
from concurrent.futures import Future

import numpy as np
import torch
from torch import Tensor

from workbench_core.backend.data.loaders.buffers import BufferPool
from workbench_core.backend.data.loaders.rows import Rows, RowStream
from workbench_core.backend.data.loaders.threads import PendingRows, read_ahead, start_threads
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.data.problems import BadSample


class TargetReader:
    """Fills a batch with what `Targets.read` gives for each sample."""

    def __init__(
        self, preprocessing: Preprocessing, workers: int, device: torch.device, pinned: bool
    ) -> None:
        dataset = preprocessing.dataset
        self._targets = dataset.targets
        self._plan = preprocessing.augmentation
        self._row = self._targets.row_type()
        if self._row is not None and device.type == "cpu":
            # Nothing is copied to a device, so the threads write the type that the model gets.
            nothing = torch.empty((0, *self._row.shape), dtype=self._row.dtype)
            self._row = self._row._replace(dtype=self._targets.finish(nothing, []).dtype)
        self._buffers = BufferPool(pinned)
        self._pool = None
        self._jobs_per_batch = self._prefetch = 1
        if workers and not dataset.store.runs_user_code:
            self._pool = start_threads(workers, "targets")
            self._prefetch = dataset.options.prefetch
            # Boxes alone are little but Python, which more threads would only slow down.
            self._jobs_per_batch = workers if self._targets.has_pixels else 1

    def read(self, batches: Sequence[np.ndarray], epoch: int | None) -> RowStream:
        """Yields each batch's targets, which follow that epoch's augmentation."""
        return read_ahead(batches, lambda samples: self._start(samples, epoch), self._prefetch)

    def close(self) -> None:
        if self._pool is not None:
            self._pool.shutdown(cancel_futures=True)

    def _start(self, samples: np.ndarray, epoch: int | None) -> PendingRows:
        """Divides a batch among the threads. Without threads, it does the work at once."""
        count = len(samples)
        transforms = []
        if self._targets.spatial and count:
            transforms = self._plan.transforms(samples, epoch)
        rows = Rows(self._empty_rows(count), samples, {})
        # NumPy fills a tensor's rows, since it never starts threads of its own.
        out = rows.values.numpy() if isinstance(rows.values, Tensor) else rows.values

        def work(positions: range) -> None:
            for row in positions:
                index = int(samples[row])
                try:
                    out[row] = self._targets.read(index, [each[row] for each in transforms])
                except BadSample as error:
                    rows.failures[index] = str(error)

        jobs: list[Future[None]] = []
        job_size = max(math.ceil(count / self._jobs_per_batch), 1)
        for start in range(0, count, job_size):
            positions = range(count)[start : start + job_size]
            if self._pool is None:
                work(positions)
            else:
                jobs.append(self._pool.submit(work, positions))
        return PendingRows(rows, jobs)

    def _empty_rows(self, count: int) -> Tensor | list[object]:
        if self._row is None:
            return [None] * count
        return self._buffers.take((count, *self._row.shape), self._row.dtype)
