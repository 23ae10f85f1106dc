"""Decides, between two steps, whether the run goes on, waits or stops. All ranks decide alike."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from workbench_core.backend.engine.interrupts import StopRequest
from workbench_core.backend.engine.recorder import Recorder


class Control:
    def __init__(self, stop: StopRequest, recorder: Recorder, single_step: bool) -> None:
        """With `single_step`, the run pauses after its first step."""
        self.paused = single_step
        self._stop, self._recorder = stop, recorder
        self._stopping = False
        self.changes: list[dict[str, Any]] = []
        """Asked for, and to be made before the next step."""
        self._single_steps = int(single_step)

    def may_step(self, pause: Callable[[], AbstractContextManager[None]]) -> bool:
        """Waits, inside `pause()`, for as long as the run is paused. False means stop."""
        self._read()
        if self._holding():
            with pause():
                while self._holding():
                    time.sleep(0.02)
                    self._read()
        if not self.changes:
            self._single_steps = max(self._single_steps - 1, 0)
        return not self._stopping

    def _holding(self) -> bool:
        return self.paused and not self._single_steps and not (self._stopping or self.changes)

    def take_changes(self) -> list[dict[str, Any]]:
        changes, self.changes = self.changes, []
        return changes

    def _read(self) -> None:
        writer = self._recorder.writer
        commands: list[str] = [*writer.inbox.take()] if writer else []
        if self._stop.reason and not self._stopping:
            commands.insert(0, f"stop ({self._stop.reason})")
        for command in self._recorder.ranks.pool(commands):
            if not (self._stopping and command.startswith("stop (")):
                self._recorder.note("command", command)
            if command.startswith("stop"):
                self._stopping = True
            elif command.startswith("lr "):
                self.changes.append({"train.lr": float(command[3:])})
            else:
                self.paused = command != "continue"
                self._single_steps = self._single_steps + 1 if command == "step" else 0
