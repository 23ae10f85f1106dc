"""Decides, between two steps, whether the run goes on, waits or stops. All ranks decide alike."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager

from workbench_core.backend.engine.interrupts import StopRequest
from workbench_core.backend.engine.recorder import Recorder

_POLL_SECONDS = 0.02


class Control:
    """Obeys signals, and the commands that viewers leave in the run's inbox."""

    def __init__(self, stop: StopRequest, recorder: Recorder, single_step: bool) -> None:
        """With `single_step`, the run pauses after its first step."""
        self.paused = single_step
        self.changes: list[dict[str, float]] = []
        """Values by dotted key that the user has asked for. They apply before the next step."""
        self._stop = stop
        self._recorder = recorder
        self._stopping = False
        self._steps_allowed = 1 if single_step else 0
        """How many steps may be taken although the run is paused."""

    def may_step(self, pause: Callable[[], AbstractContextManager[None]]) -> bool:
        """Wait, inside `pause()`, for as long as the run is paused. False means stop."""
        self._read_commands()
        if self._must_wait():
            with pause():
                while self._must_wait():
                    time.sleep(_POLL_SECONDS)
                    self._read_commands()
        if not self.changes:
            self._steps_allowed = max(self._steps_allowed - 1, 0)
        return not self._stopping

    def take_changes(self) -> list[dict[str, float]]:
        changes = self.changes
        self.changes = []
        return changes

    def _must_wait(self) -> bool:
        if self._stopping or self.changes:
            return False
        return self.paused and self._steps_allowed == 0

    def _read_commands(self) -> None:
        commands: list[str] = []
        if self._stop.reason and not self._stopping:
            commands.append(f"stop ({self._stop.reason})")
        if self._recorder.writer is not None:
            commands.extend(self._recorder.writer.inbox.take())
        for command in self._recorder.ranks.gather_lists(commands):
            # Each rank may have had the same signal, and the history needs it only once.
            if not (self._stopping and command.startswith("stop (")):
                self._recorder.note("command", command)
            self._obey(command)

    def _obey(self, command: str) -> None:
        if command.startswith("stop"):
            self._stopping = True
        elif command.startswith("lr "):
            self.changes.append({"train.lr": float(command.removeprefix("lr "))})
        else:
            self.paused = command != "continue"
            self._steps_allowed = self._steps_allowed + 1 if command == "step" else 0
