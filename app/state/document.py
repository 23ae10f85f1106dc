"""The experiment being edited. Every edit is an undo command, and panels redraw from it."""

from collections.abc import Mapping
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QUndoCommand, QUndoStack

from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.files import load_template, save_experiment


class Document(QObject):
    """The experiment that the forms show, with its file and its undo history."""

    changed = Signal()
    replaced = Signal()
    """Another experiment has been opened."""
    fault_found = Signal(object)
    """A `TrickbenchError` about this experiment, which a form shows beside the field at fault."""
    commit_requested = Signal(object)
    """Asks each form to commit its fields, and to pass any complaint to the given function."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.history = QUndoStack(self)
        self.experiment = load_template("starter")
        self.table = self.experiment.to_table()
        """The experiment as plain values, which is what the forms read."""
        self.path: Path | None = None

    def edit(
        self, values: Mapping[str, object], description: str, merge_key: object = None
    ) -> None:
        """Change dotted keys. Raises `InputError`, and then changes nothing.

        Consecutive edits with the same `merge_key`, such as key presses, are undone as one.
        """
        edited = self.experiment.with_values(values)
        if edited != self.experiment:
            self.history.push(_Edit(self, edited, description, merge_key))

    def commit_forms(self) -> list[str]:
        """Take in what is being typed, and return the complaints about refused values."""
        complaints: list[str] = []
        self.commit_requested.emit(complaints.append)
        return complaints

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
        """Set the experiment without an undo command. Panels call `edit` or `replace` instead."""
        self.experiment = experiment
        self.table = experiment.to_table()
        self.changed.emit()


class _Edit(QUndoCommand):
    def __init__(
        self, document: Document, after: Experiment, description: str, merge_key: object
    ) -> None:
        super().__init__(description)
        self._document = document
        self._before = document.experiment
        self.after = after
        self.merge_key = merge_key

    def id(self) -> int:
        return -1 if self.merge_key is None else 1  # Qt never merges commands whose id is -1.

    def mergeWith(self, other: QUndoCommand) -> bool:
        if not isinstance(other, _Edit) or other.merge_key != self.merge_key:
            return False
        self.after = other.after
        return True

    def redo(self) -> None:
        self._document.show(self.after)

    def undo(self) -> None:
        self._document.show(self._before)
