"""Splits the time of a step into data, forward, backward and update."""

import time
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import torch

from workbench_core.spec.experiment.records import STEP_PARTS


class StepTimer:
    """Times the parts of steps: their work on the device, and not its launch.

    On CUDA it uses events. Those of MPS can hang (pytorch 162872), so there it waits for the
    device in the first step after each `take`, and shares out all the time as that step did.
    """

    def __init__(self, device: torch.device) -> None:
        self._cuda = device.type == "cuda"
        self._mps = device.type == "mps"
        self._sampled_marks = 0
        """On MPS, how many of the first marks have waited for the device."""
        self._is_sampling = self._mps
        self.waits: Callable[[], None] | None = None
        """If set, each mark first calls this to wait for the device."""
        self._marks: list[tuple[str | None, Any]] = []

    def mark(self, part: str | None) -> None:
        """Count the time since the previous mark towards `part`, or towards none if it is None."""
        if self.waits is not None:
            self.waits()
        elif self._is_sampling:
            self._sample(part)
        if self._cuda:
            event = torch.cuda.Event(enable_timing=True)
            event.record()
            self._marks.append((part, event))
        else:
            self._marks.append((part, time.perf_counter()))

    def forget(self) -> None:
        """Drop the marks so far, without waiting for the device."""
        self._marks = []
        self._sampled_marks = 0
        self._is_sampling = self._mps

    def take(self) -> dict[str, float]:
        """Seconds spent on each part since the last call."""
        marks, sampled_marks = self._marks, self._sampled_marks
        self.forget()
        if self._cuda and marks:
            _, last_event = marks[-1]
            last_event.synchronize()
        if not 0 < sampled_marks < len(marks):
            return self._add_up(marks)
        launched = time.perf_counter()
        torch.mps.synchronize()
        total = sum(self._add_up(marks).values()) + time.perf_counter() - launched
        sample = self._add_up(marks[:sampled_marks])
        scale = total / max(sum(sample.values()), 1e-9)
        return {part: seconds * scale for part, seconds in sample.items()}

    def _sample(self, part: str | None) -> None:
        """Wait for the device, unless this mark begins the second step."""
        if part is None and any(earlier == "update" for earlier, _ in self._marks):
            self._is_sampling = False
        else:
            torch.mps.synchronize()
            self._sampled_marks += 1

    def _add_up(self, marks: list[tuple[str | None, Any]]) -> dict[str, float]:
        seconds = dict.fromkeys(STEP_PARTS, 0.0)
        for (_, start), (part, end) in pairwise(marks):
            if part is not None:
                seconds[part] += start.elapsed_time(end) / 1000 if self._cuda else end - start
        return seconds
