"""The training form."""

from PySide6.QtWidgets import QPushButton

from app.state.document import Document
from app.widgets.basic import Note, ScrollingPanel
from app.widgets.fields import ChoiceField
from app.widgets.option_form import OptionForm, keyed
from workbench_core.spec.experiment.sections import Header, TrainOptions


class TrainPanel(ScrollingPanel):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self.form = OptionForm(document, Header.specs() | keyed("train", TrainOptions.specs()))
        self.column.addWidget(self.form)
        self.task_form: OptionForm | None = None
        self._task = "classification"
        self.changes, self._forget = Note(), QPushButton("Remove these changes")
        self._forget.clicked.connect(lambda: document.edit({"changes": []}, "removing the changes"))
        self.column.insertWidget(0, self.changes)
        self.column.insertWidget(1, self._forget)
        self.column.addStretch()
        self._document = document
        document.changed.connect(self._show_changes)
        document.changed.connect(self._show_task)
        self._show_changes()

    def _show_task(self) -> None:
        """Below the form, the options of the task, if it has any."""
        experiment = self._document.experiment
        if experiment.task != self._task and self.task_form is not None:
            self.task_form.retire()
            self.task_form = None
        if experiment.task != self._task and (specs := experiment.task_options.specs()):
            self.task_form = OptionForm(self._document, keyed("task_options", specs))
            self.column.insertWidget(self.column.indexOf(self.form) + 1, self.task_form)
        self._task = experiment.task

    def _show_changes(self) -> None:
        changes = self._document.experiment.changes
        self.changes.say("\n".join(f"Changes {change.describe()}" for change in changes), "answer")
        self._forget.setVisible(bool(changes))

    def show_devices(self, devices: dict[str, str]) -> None:
        field = self.form.fields["train.device"]
        assert isinstance(field, ChoiceField)
        titles = {name: f"{name}: {hardware}" for name, hardware in devices.items()}
        field.offer({"auto": f"auto ({next(iter(devices))})"} | titles)
