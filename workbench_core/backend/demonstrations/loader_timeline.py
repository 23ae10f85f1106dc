"""Times every read of a sample and every step, with the run's own loader and its real workers."""

import threading
import time
from typing import Any, cast

import numpy as np
import torch

from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.engine.setup import Setup
from workbench_core.backend.engine.trial import Stepper
from workbench_core.spec.protocol.step_traces import LoaderTimeline, Read, Span

_EPOCHS = 2
_MOST_STEPS_PER_EPOCH = 20


class _TimedPreprocessing:
    """Stands in for a loader's `Preprocessing`, and notes who read each sample, and when.

    The notes are in shared memory, so that worker processes can write them too. `perf_counter` is
    the same clock in all the processes of a machine.
    """

    def __init__(self, original: Preprocessing, samples: np.ndarray) -> None:
        self._original = original
        self._rows = {sample: row for row, sample in enumerate(samples.tolist())}
        self.notes = torch.zeros(len(samples), 3, dtype=torch.float64).share_memory_()
        """For each sample: the id of the thread that read it, the start and the end."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # Unpickling asks for these before there is an original.
            raise AttributeError(name)
        return getattr(self._original, name)

    def base(self, index: int, epoch: int | None, buffer: np.ndarray | None = None) -> np.ndarray:
        start = time.perf_counter()
        sample = self._original.base(index, epoch, buffer)
        note = threading.get_native_id(), start, time.perf_counter()
        self.notes.numpy()[self._rows[index]] = note
        return sample


def trace_loader(setup: Setup) -> LoaderTimeline:
    """A long epoch is cut short. Every epoch takes the same samples, so that a cache shows."""
    ends = setup.batch_plan.step_ends(len(setup.dataset.train))[:_MOST_STEPS_PER_EPOCH]
    order = setup.train_state.sample_order(0)[: ends[-1]]
    all_steps = np.split(order, ends[:-1])
    timed = _TimedPreprocessing(setup.loader.preprocessing, order)
    setup.loader.preprocessing = cast(Preprocessing, timed)
    stepper = Stepper(setup)
    reads: list[Read] = []
    steps: list[Span] = []
    epoch_starts = []
    origin = time.perf_counter()
    for epoch in range(_EPOCHS):
        planned = all_steps[: setup.total_steps - len(steps)]
        if not planned:
            break
        epoch_starts.append(time.perf_counter() - origin)
        batch_of_row = len(steps) + np.searchsorted(ends, np.arange(len(order)), side="right")
        for batches in stepper.load(planned, epoch):
            start = time.perf_counter() - origin
            stepper.take_step(batches)
            steps.append(Span(start=start, end=time.perf_counter() - origin))
        reads += _reads_in(timed.notes.numpy(), batch_of_row, origin)
        timed.notes.zero_()
    workers = max([setup.loader.workers, *(read.worker for read in reads)])
    return LoaderTimeline(workers=workers, reads=reads, steps=steps, epoch_starts=epoch_starts)


def _reads_in(notes: np.ndarray, batch_of_row: np.ndarray, origin: float) -> list[Read]:
    """The reads of one epoch. Workers are numbered in the order of the samples that they took."""
    numbers = {threading.get_native_id(): 0}
    reads = []
    for (thread, start, end), batch in zip(notes.tolist(), batch_of_row.tolist(), strict=True):
        if end:
            worker = numbers.setdefault(int(thread), len(numbers))
            reads.append(Read(start=start - origin, end=end - origin, worker=worker, batch=batch))
    return reads
