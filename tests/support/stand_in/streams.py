"""Streams and events. All work is done at once, but using it before CUDA promises it is a fault."""

import time
from dataclasses import dataclass


class RaceError(AssertionError):
    """Memory was used while a device might still be working on it. CUDA would say nothing."""


@dataclass(frozen=True)
class Work:
    """One operation in a stream's queue."""

    stream: "Stream"
    number: int


class Progress(dict):
    """For each stream, how many of its operations are known to have finished."""

    def include(self, other):
        for stream, number in list(other.items()):
            self[stream] = max(self.get(stream, 0), number)

    def covers(self, work):
        return work is None or work.stream.is_closed or self.get(work.stream, 0) >= work.number


class Stream:
    """Takes the place of `torch.cuda.Stream`."""

    def __init__(self, gpu, device=None, priority=0):
        self._gpu = gpu
        self.device_index = gpu.index_of(device)
        self.device = gpu.device(self.device_index)
        self.progress = Progress({self: 0})
        """What will have finished when this stream starts its next operation."""
        self.is_closed = False
        self._outer = []
        gpu.streams.append(self)

    def enqueue(self):
        self.progress[self] += 1
        return Work(self, self.progress[self])

    def wait_stream(self, stream):
        self.progress.include(stream.progress)

    def wait_event(self, event):
        self.progress.include(event.progress)

    def record_event(self, event=None):
        event = event or Event(self._gpu)
        event.record(self)
        return event

    def synchronize(self):
        self._gpu.wait("Stream.synchronize", self)

    def query(self):
        self._gpu.finished.include(self.progress)
        return True

    def is_capturing(self):
        return False

    def __enter__(self):
        thread = self._gpu.thread
        self._outer.append((thread.device, self._gpu.current_stream(self.device_index)))
        self._gpu.set_stream(self)
        return self

    def __exit__(self, *error):
        device, stream = self._outer.pop()
        self._gpu.set_stream(stream)
        self._gpu.thread.device = device


class Event:
    """Takes the place of `torch.cuda.Event`."""

    def __init__(self, gpu, enable_timing=False, blocking=False):
        self._gpu = gpu
        self._is_timed = enable_timing
        self.progress = Progress()

    def record(self, stream=None):
        self.progress = Progress((stream or self._gpu.current_stream()).progress)
        self._time = time.perf_counter()

    def wait(self, stream=None):
        (stream or self._gpu.current_stream()).wait_event(self)

    def synchronize(self):
        self._gpu.ledger.wait("Event.synchronize", seen_by_debug_mode=False)
        self.query()

    def query(self):
        self._gpu.finished.include(self.progress)
        return True

    def elapsed_time(self, end):
        if not (self._is_timed and end._is_timed):
            raise ValueError("Both events must be created with argument 'enable_timing=True'.")
        for stream, number in [*self.progress.items(), *end.progress.items()]:
            if not self._gpu.finished.covers(Work(stream, number)):
                raise RaceError("Both events must be completed before calculating elapsed time.")
        return 1000 * (end._time - self._time)
