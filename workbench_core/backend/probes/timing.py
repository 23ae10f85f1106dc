"""Splits the time of a step into data, forward, backward and update, with no device sync."""

import time
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import torch

from workbench_core.spec.experiment.records import STEP_PARTS


class StepTimer:
    """Times the parts of steps. On CUDA it uses events, which time the work and not its launch."""

    def __init__(self, device: torch.device) -> None:
        self._cuda = device.type == "cuda"
        self.waits: Callable[[], None] | None = None
        """If set, each mark first calls this to wait for the device."""
        self._marks: list[tuple[str | None, Any]] = []

    def mark(self, part: str | None) -> None:
        """Count the time since the previous mark towards `part`, or towards none if it is None."""
        if self.waits is not None:
            self.waits()
        if self._cuda:
            event = torch.cuda.Event(enable_timing=True)
            event.record()
            self._marks.append((part, event))
        else:
            self._marks.append((part, time.perf_counter()))

    def forget(self) -> None:
        """Drop the marks so far, without waiting for the device."""
        self._marks.clear()

    def take(self) -> dict[str, float]:
        """Seconds spent on each part since the last call."""
        marks, self._marks = self._marks, []
        if self._cuda and marks:
            _, last_event = marks[-1]
            last_event.synchronize()
        seconds = dict.fromkeys(STEP_PARTS, 0.0)
        for (_, start), (part, end) in pairwise(marks):
            if part is not None:
                seconds[part] += start.elapsed_time(end) / 1000 if self._cuda else end - start
        return seconds
