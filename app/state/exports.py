"""Has the service export the run on show, or the experiment as a script."""

from typing import Any

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QFileDialog, QWidget

from app.shell.prompts import ask_for_trust
from app.state.runs import RunController
from app.state.service import ServiceThread
from workbench_core.errors import TrickbenchError
from workbench_core.spec.catalog.exports import EXPORTS
from workbench_core.spec.experiment.experiment import Experiment


class Exporting(QObject):
    said = Signal(str)

    def __init__(self, runs: RunController, service: ServiceThread, window: QWidget) -> None:
        super().__init__(window)
        self._runs, self._service, self._window = runs, service, window
        service.answered.connect(self._on_answer)

    def ask_about_run(self, question: str, details: dict[str, Any]) -> bool:
        feed = self._runs.shown
        if feed is None or feed.experiment is None:
            self.said.emit("That needs a run. Press Train, or choose one in the run list.")
        elif ask_for_trust(self._window, feed.experiment):
            self._service.ask(question, feed.experiment, details={"run": str(feed.path), **details})
            return True
        return False

    def export(self, kind: str, out: str = "") -> None:
        out = out or self._choose(EXPORTS[kind].file_name)
        if out and self.ask_about_run("export", {"kind": kind, "out": out, "replace": True}):
            self.said.emit(f"Exporting to {out}…")

    def save_script(self, experiment: Experiment, out: str = "") -> None:
        if (out := out or self._choose("train.py")) and ask_for_trust(self._window, experiment):
            self._service.ask("script", experiment, details={"out": out})

    def _choose(self, name: str) -> str:
        return QFileDialog.getSaveFileName(self._window, "Export", name)[0]

    def _on_answer(self, question: str, answer: Any) -> None:
        if question in ("export", "script"):
            failed = isinstance(answer, TrickbenchError)
            self.said.emit(
                str(answer)
                if failed
                else " ".join([f"Wrote {' and '.join(answer['files'])}.", *answer["notes"]])
            )
