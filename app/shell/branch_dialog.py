"""Asks what a branch should do differently, with the window's own forms."""

from pydantic import JsonValue
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QHBoxLayout, QVBoxLayout, QWidget

from app.panels.settings.optimizer_details import OptimizerDetails
from app.panels.settings.trick_list import TrickList
from app.panels.settings.trick_toggle import TrickToggle
from app.state.document import Document
from app.widgets.basic import Note, ScrollingPanel
from app.widgets.option_form import OptionForm, keyed
from workbench_core.spec.experiment.changes import describe_values, differences, refusals
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.sections import TrainOptions


class BranchDialog(QDialog):
    """Edits a copy of the experiment as it stood at a step. `values` holds the differences."""

    def __init__(self, experiment: Experiment, step: int, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle(f"Branch after step {step:,}")
        self._original = experiment.after(sum(change.step <= step for change in experiment.changes))
        self.document = Document(self)
        self.document.replace(self._original, None)
        specs = {name: spec for name, spec in TrainOptions.specs().items() if spec.branch}
        self.form = OptionForm(self.document, keyed("train", specs))
        self.optimizer = OptimizerDetails(self.document)
        self.form.add_below("train.lr", self.optimizer)
        self.tricks = TrickList(self.document)
        self.tricks.prepare_toggles(_prepare_for_branching)
        self.summary = Note()
        self.buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        self.train = self.buttons.addButton(
            "Train the branch", QDialogButtonBox.ButtonRole.AcceptRole
        )
        self.buttons.accepted.connect(self._accept)
        self.buttons.rejected.connect(self.reject)
        training = ScrollingPanel()
        training.column.addWidget(self.form)
        training.column.addStretch()
        side_by_side = QHBoxLayout()
        side_by_side.addWidget(training, 1)
        side_by_side.addWidget(self.tricks, 1)
        column = QVBoxLayout(self)
        column.addLayout(side_by_side, 1)
        column.addWidget(self.summary)
        column.addWidget(self.buttons)
        self.resize(740, min(parent.height() - 60, 560))
        self.document.changed.connect(self._summarise)
        self._summarise()

    @property
    def values(self) -> dict[str, JsonValue]:
        return differences(self._original, self.document.experiment)

    def _summarise(self) -> None:
        refusal = next(refusals(self._original, self.document.experiment), None)
        self.train.setEnabled(refusal is None)
        if refusal is not None:
            self.summary.say(str(refusal), "error")
        elif self.values:
            self.summary.say(f"Changes: {describe_values(self.values)}", "muted")
        else:
            self.summary.say("With no change, the branch ends just as its parent does.", "muted")

    def _accept(self) -> None:
        complaints = self.document.commit_forms()
        if not complaints and self.train.isEnabled():
            self.accept()


def _prepare_for_branching(toggle: TrickToggle) -> None:
    toggle.helps.hide()
    toggle.about.hide()
    toggle.setEnabled(toggle.entry.branch)
