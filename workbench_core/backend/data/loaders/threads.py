"""The threads that prepare samples while the step runs."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import torch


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
