"""Asks what a branch should do differently, with the window's own forms."""

from typing import Any

from PySide6.QtWidgets import QDialog, QDialogButtonBox, QVBoxLayout, QWidget

from app.panels.settings.trick_panel import TrickPanel
from app.state.document import Document
from app.widgets.basic import Note
from app.widgets.option_form import OptionForm, keyed
from workbench_core.spec.experiment.changes import describe_values, differences, refusals
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.sections import TrainOptions


class BranchDialog(QDialog):
    def __init__(self, experiment: Experiment, step: int, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle(f"Branch after step {step:,}")
        self._then = experiment.after(sum(change.step <= step for change in experiment.changes))
        self.document = Document(self)
        self.document.replace(self._then, None)
        specs = {name: spec for name, spec in TrainOptions.specs().items() if spec.branch}
        self.form, self.tricks = (
            OptionForm(self.document, keyed("train", specs)),
            TrickPanel(self.document),
        )
        for toggle in self.tricks.toggles.values():
            toggle.helps.hide()
            toggle.about.hide()
            toggle.setEnabled(toggle.entry.branch)
        self.summary = Note()
        self.buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        self.go = self.buttons.addButton("Train the branch", QDialogButtonBox.ButtonRole.AcceptRole)
        self.buttons.accepted.connect(self._accept)
        self.buttons.rejected.connect(self.reject)
        column = QVBoxLayout(self)
        for widget in (self.form, self.tricks, self.summary, self.buttons):
            column.addWidget(widget, int(widget is self.tricks))
        self.resize(420, min(parent.height() - 60, 640))
        self.document.changed.connect(self._summarise)
        self._summarise()

    @property
    def values(self) -> dict[str, Any]:
        return differences(self._then, self.document.experiment)

    def _summarise(self) -> None:
        refusal = next(refusals(self._then, self.document.experiment), None)
        self.go.setEnabled(refusal is None)
        text = (
            f"Changes: {describe_values(self.values)}"
            if self.values
            else "With no change, it ends just as its parent does."
        )
        self.summary.say(str(refusal or text), "error" if refusal else "muted")

    def _accept(self) -> None:
        complaints = [form.commit() for form in self.findChildren(OptionForm)]
        if not any(complaints) and self.go.isEnabled():
            self.accept()
