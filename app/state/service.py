"""Puts the window's questions to the service process, without ever making the window wait."""

import threading
from typing import Any

from PySide6.QtCore import QObject, QThread, Signal

from workbench_core.client.service import Service
from workbench_core.errors import Cancelled, TrickbenchError
from workbench_core.spec.experiment.experiment import Experiment


class ServiceThread(QThread):
    """Asking a question again replaces the earlier one, whose answer is then dropped."""

    answered = Signal(str, object)
    """The question, and its answer or a `TrickbenchError`."""
    progressed = Signal(str, str, int, int)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._waiting: dict[str, tuple[Experiment, dict[str, Any]]] = {}
        self._changed = threading.Condition()
        self._cancelled = False
        self._answering: str | None = None

    def ask(
        self,
        question: str,
        experiment: Experiment,
        slow: bool = False,
        details: dict[str, Any] | None = None,
    ) -> None:
        """For a `slow` question, restarting the service beats finishing an outdated answer."""
        with self._changed:
            self._cancelled |= slow and question == self._answering
            self._waiting[question] = experiment, details or {}
            self._changed.notify()

    def cancel(self) -> None:
        """Abandon the question being answered, and those that would list the same files again."""
        with self._changed:
            dropped = list(self._waiting)
            self._waiting.clear()
            self._cancelled = True
        for each in dropped:
            self.answered.emit(each, Cancelled("Cancelled."))

    def shut_down(self) -> None:
        with self._changed:
            self.requestInterruption()
            self._changed.notify()
        self.wait()

    def run(self) -> None:
        service = Service()
        try:
            while request := self._next():
                self._answer(service, *request)
        finally:
            service.close()

    def _next(self) -> tuple[str, Experiment, dict[str, Any]] | None:
        with self._changed:
            self._answering = None
            self._changed.wait_for(lambda: self._waiting or self.isInterruptionRequested())
            if self.isInterruptionRequested():
                return None
            question, self._cancelled = next(iter(self._waiting)), False
            self._answering = question
            return question, *self._waiting.pop(question)

    def _answer(
        self, service: Service, question: str, experiment: Experiment, details: dict[str, Any]
    ) -> None:
        try:
            answer = service.ask(
                question,
                experiment,
                lambda *progress: self.progressed.emit(question, *progress),
                lambda: self._cancelled or self.isInterruptionRequested(),
                details,
            )
        except TrickbenchError as error:
            answer = error
        if question not in self._waiting:
            self.answered.emit(question, answer)
