"""Counts the seconds that a run spends on training, as opposed to validating or recording."""

import time

import torch

from workbench_core.backend.engine.position import Position
from workbench_core.backend.engine.setup import Setup


class TrainingClock:
    """Adds to `position.seconds` between `start` and `stop`, in a run that records a timed curve.

    It runs on from step to step, and so waits for the device only when training is interrupted.
    """

    def __init__(self, setup: Setup, position: Position) -> None:
        self._position = position
        self._device = setup.train_state.device
        self._is_wanted = setup.experiment.train.curve_points > 0
        self._since: float | None = None
        # A resumed run warms up and compiles again, which an uninterrupted one would not.
        self._skips_a_step = position.step > 0
        if self._is_wanted and position.step == 0:
            position.seconds = setup.preparing_seconds

    def start(self) -> None:
        """Call this before each step."""
        if self._skips_a_step:
            self._skips_a_step = False
        elif self._is_wanted and self._since is None:
            self._since = self._now()

    def stop(self) -> None:
        """Call this before any work that is not training."""
        if self._since is not None:
            self._position.seconds += self._now() - self._since
            self._since = None

    def _now(self) -> float:
        torch.get_device_module(self._device).synchronize()
        return time.perf_counter()
