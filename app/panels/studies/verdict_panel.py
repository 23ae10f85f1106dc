"""Starts verdicts, ablations and tuning, and shows their results."""

from PySide6.QtWidgets import (
    QCheckBox,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QPushButton,
    QSpinBox,
    QWidget,
)

from app.panels.studies.forest import ForestPlot
from app.state.studies import StudyResult
from app.state.workbench import Workbench
from app.widgets.basic import Note, ScrollingPanel, plain_tooltip
from app.widgets.progress import ProgressRow
from app.widgets.table_view import TableView
from app.widgets.theme import Theme
from workbench_core.errors import TrickbenchError
from workbench_core.spec.experiment.changes import describe_values
from workbench_core.spec.protocol.tuning import Tuned
from workbench_core.spec.protocol.verdict_settings import VerdictSettings
from workbench_core.spec.protocol.verdicts import AblationRow
from workbench_core.studies.verdicts.table import verdict_table
from workbench_core.studies.verdicts.wording import describe_verdict

_HINT = (
    "Press 'Does it help?' beside a trick, or try any change here. The experiment runs with and "
    "without it, and the answer comes with 95% intervals."
)


class VerdictPanel(ScrollingPanel):
    """The controls of `Workbench.studies`, above the result of its latest study."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self._document = workbench.document
        self._studies = workbench.studies
        self._tuned: Tuned | None = None
        self._make_controls()
        self.progress = ProgressRow(workbench.studies.cancel)
        self.forest = ForestPlot()
        self.answer = Note(_HINT)
        self.apply = QPushButton("Apply to the experiment")
        self.apply.clicked.connect(self._apply_tuning)
        self.table = TableView("Results of the study")
        self.as_lesson = QPushButton("Save as a lesson…")
        self.as_lesson.clicked.connect(workbench.navigation.save_as_lesson_requested)
        for widget in (self.progress, self.forest, self.answer):
            self.column.addWidget(widget)
        for widget_of_result in (self.apply, self.table, self.as_lesson):
            self.column.addWidget(widget_of_result)
            widget_of_result.hide()
        self.column.addStretch()
        workbench.studies.progressed.connect(self._show_progress)
        workbench.studies.finished.connect(self._show_result)

    def _make_controls(self) -> None:
        self.change = QLineEdit(placeholderText="A change, such as train.optimizer=sgd")
        self.change.setAccessibleName("The change to try")
        self.change.returnPressed.connect(self.try_change)
        self.seeds = QSpinBox(minimum=2, maximum=100, value=self._studies.settings.seeds)
        self.seeds.setAccessibleName("Seeds")
        self.seeds.valueChanged.connect(self._store_settings)
        self.quick = QCheckBox("Quick")
        self.quick.setToolTip(plain_tooltip("Measure only speed and memory, in under a minute."))
        self.quick.toggled.connect(self._store_settings)
        self.tune_rate = QCheckBox("Tune each rate")
        self.tune_rate.setToolTip(plain_tooltip("First find the best learning rate for each arm."))
        self.tune_rate.toggled.connect(self._store_settings)
        self.budget = QLineEdit(placeholderText="Budget, such as 2GiB")
        self.budget.setAccessibleName("Memory budget")
        self.buttons: dict[str, QPushButton] = {}
        for text, callback in (
            ("Try it", self.try_change),
            ("Ablate", self._studies.ablate),
            ("Make it fast", self._studies.make_it_fast),
            ("Make it fit", self.make_it_fit),
        ):
            self.buttons[text] = QPushButton(text)
            self.buttons[text].clicked.connect(callback)
        try_it, ablate, fast, fit = self.buttons.values()
        ablate.setToolTip(plain_tooltip("Get a verdict on every trick that is on."))
        self._add_row(self.change, try_it, ablate, QLabel("Seeds"), self.seeds, self.quick)
        self._add_row(self.budget, fit, fast, self.tune_rate)

    def _add_row(self, stretching: QWidget, *others: QWidget) -> None:
        line = QHBoxLayout()
        line.addWidget(stretching, 1)
        for widget in others:
            line.addWidget(widget)
        self.column.addLayout(line)

    def set_theme(self, theme: Theme) -> None:
        self.forest.theme = theme

    def try_change(self) -> None:
        self._studies.judge_change(self.change.text())

    def make_it_fit(self) -> None:
        self._studies.make_it_fit(self.budget.text().strip())

    def _store_settings(self) -> None:
        self._studies.settings = VerdictSettings(
            seeds=self.seeds.value(),
            quick=self.quick.isChecked(),
            tune_rate=self.tune_rate.isChecked(),
        )

    def _enable_buttons(self) -> None:
        for button in self.buttons.values():
            button.setEnabled(not self._studies.busy)

    def _show_progress(self, doing: str, done: int, total: int) -> None:
        self._enable_buttons()
        self.progress.report(doing, done, total)
        self.progress.show()

    def _show_result(self, result: StudyResult | TrickbenchError) -> None:
        self._enable_buttons()
        self.progress.end()
        self._tuned = result if isinstance(result, Tuned) else None
        verdicts = result if isinstance(result, list) else []
        self.apply.setVisible(self._tuned is not None and bool(self._tuned.values))
        self.as_lesson.setVisible(len(verdicts) == 1)
        self.forest.show_verdicts(verdicts)
        self.table.setVisible(not isinstance(result, TrickbenchError))
        if isinstance(result, TrickbenchError):
            self.answer.say(str(result), "error")
        elif isinstance(result, Tuned):
            self.answer.say(f"{result.summary}\n{describe_values(result.values)}".strip(), "plain")
            self.table.show_rows(("Tried", "Result"), result.trials)
        else:
            self._show_verdicts(result)
        self.table.fit()

    def _show_verdicts(self, verdicts: list[AblationRow]) -> None:
        lines = [f"{each.tried}: {' '.join(describe_verdict(each))}" for each in verdicts]
        self.answer.say("\n".join(lines), "plain")
        header, *rows = verdict_table(verdicts)
        self.table.show_rows([str(title) for title in header], rows)

    def _apply_tuning(self) -> None:
        assert self._tuned is not None
        try:
            self._document.edit(self._tuned.values, "the tuner's changes")
        except TrickbenchError as error:
            self.answer.say(str(error), "error")
        self.apply.hide()
