"""Runs a lesson's rounds off the window's thread."""

from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, Signal

from app.state.background import Errands
from workbench_core.lessons.lesson import Round
from workbench_core.lessons.runner import LessonRunner


class Racer(QObject):
    """Whatever was asked for before the last `drop` is cancelled, and stays silent."""

    recorded = Signal(int, object)
    """An arm's number, and its new records."""
    _arrived = Signal(int, int, object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._errands = Errands(self)
        self._track: LessonRunner | None = None
        self._wanted = self._racing = 0
        self._arrived.connect(self._pass_on)

    def code(self, round: Round, then: Callable[[Any], None]) -> None:
        """This also warms the lanes up, while the class reads."""
        self._do("code", lambda track, _: track.code(round), then)

    def run(self, round: Round, title: str, then: Callable[[Any], None]) -> None:
        def race(track: LessonRunner, ticket: int) -> Any:
            self._racing = ticket + 1
            try:
                return track.run(round, title, partial(self._arrived.emit, ticket))
            finally:
                self._racing = 0

        self._do("race", race, then)

    def drop(self) -> None:
        self._wanted += 1

    def rest(self) -> None:
        """Ends the lanes' processes, which hold a copy of torch each."""
        self.drop()
        self._errands.do("rest", self._close, lambda _: None)

    def shut_down(self) -> None:
        self.drop()
        self._errands.shut_down()
        self._close()

    def _close(self) -> None:
        if self._track is not None:
            self._track.close()
            self._track = None

    def _cancelled(self) -> bool:
        """Only a race is worth cutting short: that restarts the lanes."""
        return self._errands.isInterruptionRequested() or 0 < self._racing <= self._wanted

    def _do(
        self, name: str, work: Callable[[LessonRunner, int], Any], then: Callable[[Any], None]
    ) -> None:
        ticket = self._wanted

        def on_the_thread() -> Any:
            if ticket != self._wanted:
                return None
            self._track = self._track or LessonRunner(self._cancelled)
            return work(self._track, ticket)

        self._errands.do(
            name, on_the_thread, lambda result: then(result) if ticket == self._wanted else None
        )

    def _pass_on(self, ticket: int, side: int, records: object) -> None:
        if ticket == self._wanted:
            self.recorded.emit(side, records)
