"""The experiment being edited. Every edit is an undo command, and panels redraw from it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QUndoCommand, QUndoStack

from workbench_core.experiment.experiment import Experiment
from workbench_core.experiment.files import load_experiment, save_experiment


class Document(QObject):
    changed = Signal()
    replaced = Signal()
    """Another experiment has been opened."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.history = QUndoStack(self)
        self.experiment = load_experiment("starter")
        self.path: Path | None = None

    def edit(self, values: Mapping[str, Any], description: str) -> None:
        """Change dotted keys. Raises `InputError`, and then changes nothing."""
        edited = self.experiment.with_values(values)
        if edited != self.experiment:
            self.history.push(_Edit(self, edited, description))

    def replace(self, experiment: Experiment, path: Path | None) -> None:
        self.path = path
        self.history.clear()
        self.show(experiment)
        self.replaced.emit()

    def save(self, path: Path) -> None:
        save_experiment(self.experiment, path)
        self.path = path
        self.history.setClean()
        self.changed.emit()

    def show(self, experiment: Experiment) -> None:
        """For undo commands; everything else calls `edit` or `replace`."""
        self.experiment = experiment
        self.changed.emit()


class _Edit(QUndoCommand):
    def __init__(self, document: Document, after: Experiment, description: str) -> None:
        super().__init__(description)
        self._document, self._before, self._after = document, document.experiment, after

    def redo(self) -> None:
        self._document.show(self._after)

    def undo(self) -> None:
        self._document.show(self._before)
