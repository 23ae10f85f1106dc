"""After each edit, asks the service what the experiment comes to, and passes the answers on."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QObject, QTimer

from app.shell.prompts import ask_for_trust
from app.widgets.option_form import OptionForm
from workbench_core.errors import TrickbenchError

if TYPE_CHECKING:
    from app.shell.window import MainWindow

_SETTLING_MS = 250
"""All questions but the shapes wait this long for the next edit."""


class Asking(QObject):
    def __init__(self, window: "MainWindow") -> None:
        """Make it before the panels, so that the service works while they redraw."""
        super().__init__(window)
        self._window = window
        self._python_files: list[Path] = []
        self._settling = QTimer(self, singleShot=True, interval=_SETTLING_MS)
        self._settling.timeout.connect(self._ask_the_rest)
        window.document.changed.connect(self.ask)
        window.service.answered.connect(self._on_answer)

    def ask(self) -> None:
        self._window.desk.ask_shapes()
        self._settling.start()
        if (files := self._window.document.experiment.python_files()) != self._python_files:
            self._python_files = files
            QTimer.singleShot(0, self, self._offer_trust)  # Not from inside an undo command.

    def mark_fault(self, error: TrickbenchError) -> None:
        for form in self._window.findChildren(OptionForm):
            form.show_error(error)

    def shut_down(self) -> None:
        self._settling.stop()

    def _ask_the_rest(self) -> None:
        window = self._window
        window.desk.show_feed(window.runs.shown)
        window.service.ask("data", window.document.experiment)
        window.desk.ask_code()
        for question in ("tricks", "preview"):
            window.service.ask(question, window.document.experiment)

    def _offer_trust(self) -> None:
        if self._python_files and ask_for_trust(self._window, self._window.document.experiment):
            self.ask()

    def _on_answer(self, question: str, answer: Any) -> None:
        if isinstance(answer, TrickbenchError):
            if question in ("data", "shapes", "tricks", "preview", "audit", "race"):  # Not a run's.
                self.mark_fault(answer)
        elif question == "tricks":
            self._window.tricks.show_availability(answer)
        elif question == "devices":
            self._window.training.show_devices(answer)
