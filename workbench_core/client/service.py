"""Asks the service process questions, and starts it again if it has died."""

from collections.abc import Callable
from typing import Any

from workbench_core.client.child import Child
from workbench_core.errors import Cancelled
from workbench_core.spec.experiment.experiment import Experiment


class Service:
    """For use by one thread at a time."""

    def __init__(self) -> None:
        self._child: Child | None = None

    def ask(
        self,
        question: str,
        experiment: Experiment,
        progress: Callable[[str, int, int], None] = lambda doing, done, total: None,
        cancelled: Callable[[], bool] = lambda: False,
        details: dict[str, Any] | None = None,
    ) -> Any:
        """Waits for the answer. See `service/questions.py` for the questions."""
        if self._child is None or not self._child.alive:
            self.close()
            self._child = Child("workbench_core.backend.service.process")
        self._child.send(
            question=question,
            experiment=experiment.to_table(),
            copies=experiment.copies,
            details=details or {},
        )
        while "answer" not in (message := self._child.receive(0.05)):
            if "progress" in message:
                progress(*message["progress"])
            if cancelled():
                self.close()
                raise Cancelled("Cancelled.")
        return message["answer"]

    def close(self) -> None:
        if self._child is not None:
            self._child.kill()
            self._child = None
