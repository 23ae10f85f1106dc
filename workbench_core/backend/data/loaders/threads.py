"""The threads that prepare samples while the step runs."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from threading import Barrier
from typing import NamedTuple

import numpy as np
import torch

from workbench_core.backend.data.loaders.rows import Rows, RowStream


class PendingRows(NamedTuple):
    """A batch that the threads are still filling."""

    rows: Rows
    jobs: list[Future[None]]


def read_ahead(
    batches: Sequence[np.ndarray], start: Callable[[np.ndarray], PendingRows], prefetch: int
) -> RowStream:
    """Yields each batch once it is filled, and keeps `prefetch` batches started."""
    upcoming = deque(batches)
    pending: deque[PendingRows] = deque()
    try:
        while upcoming or pending:
            while upcoming and len(pending) < prefetch:
                pending.append(start(upcoming.popleft()))
            for job in pending[0].jobs:
                job.result()
            yield pending.popleft().rows
    finally:
        jobs = [job for batch in pending for job in batch.jobs]
        wait([job for job in jobs if not job.cancel()])


def start_threads(count: int, name: str) -> ThreadPoolExecutor:
    """Starts threads in which torch uses one core each, so that they do not compete for all."""
    pool = ThreadPoolExecutor(count, name)
    all_started = Barrier(count)
    training_threads = torch.get_num_threads()

    def use_one_core(_: int) -> None:
        torch.get_num_threads()  # Its first call in a thread would undo the next line.
        torch.set_num_threads(1)
        all_started.wait()

    list(pool.map(use_one_core, range(count)))
    # Each thread has its own OpenMP count, but setting it also changes torch's shared default.
    torch.set_num_threads(training_threads)
    return pool
