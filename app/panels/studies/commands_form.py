"""The form that asks for a judgement of two commands of the user's own."""

from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import (
    QCheckBox,
    QFileDialog,
    QFormLayout,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QPushButton,
    QSpinBox,
    QWidget,
)

from app.state.workbench import Workbench
from app.widgets.basic import Choice, Note, plain_tooltip
from workbench_core.spec.protocol.verdict_settings import DEFAULT_SEEDS, MOST_SEEDS
from workbench_core.studies.judging.question import commands_question
from workbench_core.studies.saved.question import Question

_ABOUT = (
    "Runs both commands in turn, without a shell, and fills in {seed}. Each must log the metric "
    'with tb.watch, or print it in a line of JSON, such as {"accuracy": 0.91}.'
)
_DIRECTIONS = {None: "As its name says", "higher": "Higher", "lower": "Lower"}
_MOST_MINUTES = 100_000


class CommandsForm(QWidget):
    """Starts a judgement in `Workbench.studies`, and keeps what was typed for the next one."""

    started = Signal()

    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self._studies = workbench.studies
        self.old = QLineEdit(placeholderText="python train.py --seed {seed}")
        self.new = QLineEdit(placeholderText="python train.py --seed {seed} --amp")
        self.folder = QLineEdit(str(Path.cwd()))
        self.browse = QPushButton("Choose…")
        self.browse.clicked.connect(self._choose_folder)
        self.metric_name = QLineEdit(placeholderText="Such as accuracy, or val/loss")
        self.better = Choice("Better")
        self.better.setSizeAdjustPolicy(Choice.SizeAdjustPolicy.AdjustToContents)
        for direction, text in _DIRECTIONS.items():
            self.better.addItem(text, direction)
        self.seeds = QSpinBox(minimum=1, maximum=MOST_SEEDS, value=DEFAULT_SEEDS)
        self.time_limit = QSpinBox(maximum=_MOST_MINUTES, suffix=" min")
        self.time_limit.setSpecialValueText("None")
        self.time_limit.setAccessibleName("Time limit")
        self.time_limit.setToolTip(plain_tooltip("Give up if one run takes longer than this."))
        self.warm_up = QCheckBox("Warm up")
        self.warm_up.setToolTip(plain_tooltip("First run each command once, to fill caches."))
        self.submit = QPushButton("Judge")
        self.submit.clicked.connect(self._judge)
        for field in (self.old, self.new, self.folder, self.metric_name):
            field.returnPressed.connect(self.submit.click)
        self._lay_out()
        self._studies.changed.connect(self._enable_button)

    def _lay_out(self) -> None:
        rows: dict[str, list[QWidget]] = {
            "Old command": [self.old],
            "New command": [self.new],
            "Working folder": [self.folder, self.browse],
            "Metric": [self.metric_name, QLabel("Better"), self.better],
            "Seeds": [self.seeds, QLabel("Time limit"), self.time_limit, self.warm_up],
        }
        form = QFormLayout(self)
        form.addRow(Note(_ABOUT))
        for label, widgets in rows.items():
            widgets[0].setAccessibleName(label)
            line = QHBoxLayout()
            for widget in widgets:
                line.addWidget(widget)
            form.addRow(label, line)
        line.addStretch(1)
        line.addWidget(self.submit)

    def _choose_folder(self) -> None:
        if chosen := QFileDialog.getExistingDirectory(self, "Working folder", self.folder.text()):
            self.folder.setText(chosen)

    def _judge(self) -> None:
        self._studies.judge_commands(self._question)
        if not self._studies.problem:
            self.started.emit()

    def _question(self) -> Question:
        return commands_question(
            self.old.text(),
            self.new.text(),
            self.metric_name.text().strip(),
            seeds=self.seeds.value(),
            better=self.better.currentData(),
            folder=self.folder.text(),
            timeout=60 * self.time_limit.value() or None,
            warm_up=self.warm_up.isChecked(),
        )

    def _enable_button(self) -> None:
        self.submit.setEnabled(not self._studies.busy)
