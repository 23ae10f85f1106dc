"""The experiment being edited. Every edit is an undo command, and panels redraw from it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QUndoCommand, QUndoStack

from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.files import load_template, save_experiment


class Document(QObject):
    changed = Signal()
    replaced = Signal()
    """Another experiment has been opened."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.history = QUndoStack(self)
        self.experiment = load_template("starter")
        self.table = self.experiment.to_table()
        """The same as plain values, which every form reads."""
        self.path: Path | None = None

    def edit(self, values: Mapping[str, Any], description: str, typing: object = None) -> None:
        """Change dotted keys. Raises `InputError`, and then changes nothing.

        Edits in a row with the same `typing` are undone as one.
        """
        edited = self.experiment.with_values(values)
        if edited != self.experiment:
            self.history.push(_Edit(self, edited, description, typing))

    def reread(self) -> None:
        """Take in changes to the user's Python files. Raises `InputError`."""
        self.show(Experiment.from_table(self.table))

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
        self.experiment, self.table = experiment, experiment.to_table()
        self.changed.emit()


class _Edit(QUndoCommand):
    def __init__(
        self, document: Document, after: Experiment, description: str, typing: object
    ) -> None:
        super().__init__(description)
        self._document, self._before, self.after = document, document.experiment, after
        self.typing = typing

    def id(self) -> int:
        return -1 if self.typing is None else 1

    def mergeWith(self, other: QUndoCommand) -> bool:
        if merges := isinstance(other, _Edit) and other.typing == self.typing:
            self.after = other.after
        return merges

    def redo(self) -> None:
        self._document.show(self.after)

    def undo(self) -> None:
        self._document.show(self._before)
