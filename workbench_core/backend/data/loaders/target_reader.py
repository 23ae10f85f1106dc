"""Reads masks and boxes in threads, ahead of the step that needs them."""

from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, wait
from typing import NamedTuple

import numpy as np

from workbench_core.backend.data.loaders.rows import Failures, Rows, RowStream
from workbench_core.backend.data.loaders.threads import start_threads
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.data.problems import BadSample


class _Part(NamedTuple):
    """One thread's share of a batch."""

    targets: list[object]
    """Those of the samples that could be read."""
    failures: Failures


class TargetReader:
    """Calls `Targets.read` for each sample, and `Targets.collate` for each batch."""

    def __init__(self, preprocessing: Preprocessing, workers: int) -> None:
        dataset = preprocessing.dataset
        self._targets = dataset.targets
        self._plan = preprocessing.augmentation
        self._prefetch = dataset.options.prefetch
        self._workers = workers
        self._pool = None
        if workers and not dataset.store.runs_user_code:
            self._pool = start_threads(workers, "targets")

    def read(self, batches: Sequence[np.ndarray], epoch: int | None) -> RowStream:
        """Yields each batch's targets, which follow that epoch's augmentation."""
        if self._pool is None:
            for samples in batches:
                yield self._joined(samples, [self._read_part(samples, epoch)])
            return
        upcoming = deque(batches)
        pending: deque[list[Future[_Part]]] = deque()
        try:
            for samples in batches:
                while upcoming and len(pending) < self._prefetch:
                    parts = filter(len, np.array_split(upcoming.popleft(), self._workers))
                    pending.append([self._pool.submit(self._read_part, p, epoch) for p in parts])
                yield self._joined(samples, [job.result() for job in pending.popleft()])
        finally:
            wait([job for jobs in pending for job in jobs if not job.cancel()])

    def close(self) -> None:
        if self._pool is not None:
            self._pool.shutdown(cancel_futures=True)

    def _read_part(self, samples: np.ndarray, epoch: int | None) -> _Part:
        transforms = []
        if self._targets.spatial and len(samples):
            transforms = self._plan.transforms(samples, epoch)
        part = _Part([], {})
        for row, index in enumerate(samples.tolist()):
            try:
                part.targets.append(self._targets.read(index, [each[row] for each in transforms]))
            except BadSample as error:
                part.failures[index] = str(error)
        return part

    def _joined(self, samples: np.ndarray, parts: list[_Part]) -> Rows:
        targets = [target for part in parts for target in part.targets]
        failures = {index: reason for part in parts for index, reason in part.failures.items()}
        if failures:
            samples = samples[~np.isin(samples, list(failures))]
        return Rows(self._targets.collate(targets) if targets else [], samples, failures)
