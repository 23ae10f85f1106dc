"""The training form."""

from PySide6.QtWidgets import QPushButton

from app.panels.settings.device_field import DeviceField, HostNote
from app.panels.settings.optimizer_details import CompareButton, OptimizerDetails
from app.state.workbench import Workbench
from app.widgets.basic import Note, ScrollingPanel
from app.widgets.option_form import OptionForm, keyed
from app.widgets.tab_order import order_tabs
from workbench_core.spec.experiment.sections import Header, TrainOptions


class TrainPanel(ScrollingPanel):
    """Edits the experiment's header, its `train` section and the options of its task."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self._document = document = workbench.document
        specs = Header.specs() | keyed("train", TrainOptions.specs())
        # The seed goes last, so that the learning rate is in view on a small screen.
        specs["seed"] = specs.pop("seed")
        self.device = DeviceField(specs["train.device"], workbench)
        self.form = OptionForm(document, specs, own_fields={"train.device": self.device})
        self.host_note = HostNote(workbench)
        self.form.add_below("train.device", self.host_note)
        self.optimizer = OptimizerDetails(document, workbench.navigation.lesson_requested.emit)
        self.compare = CompareButton(document, workbench.studies)
        self.optimizer.folds.addWidget(self.compare)
        self.form.add_below("train.lr", self.optimizer)
        self.task_form: OptionForm | None = None
        self._task_form_is_for = ""
        self.changes = Note()
        self._remove_changes = QPushButton("Remove these changes")
        self._remove_changes.clicked.connect(
            lambda: document.edit({"changes": []}, "removing the changes")
        )
        for widget in (self.changes, self._remove_changes, self.form):
            self.column.addWidget(widget)
        self.column.addStretch()
        document.changed.connect(self._show_changes)
        document.changed.connect(self._show_task_form)
        self._show_changes()
        self._show_task_form()

    def focusNextPrevChild(self, forwards: bool) -> bool:
        order_tabs(self.column)  # The task's form is made later than the rest.
        return super().focusNextPrevChild(forwards)

    def _show_task_form(self) -> None:
        experiment = self._document.experiment
        if experiment.task == self._task_form_is_for:
            return
        self._task_form_is_for = experiment.task
        if self.task_form is not None:
            self.task_form.retire()
            self.task_form = None
        if specs := experiment.task_options.specs():
            self.task_form = OptionForm(self._document, keyed("task_options", specs))
            self.column.insertWidget(self.column.indexOf(self.form) + 1, self.task_form)

    def _show_changes(self) -> None:
        changes = self._document.experiment.changes
        self.changes.say("\n".join(f"Changes {change.describe()}" for change in changes), "answer")
        self._remove_changes.setVisible(bool(changes))
