"""Asks for verdicts, ablations and tuning, and shows the answers."""

from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import (
    QCheckBox,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QProgressBar,
    QPushButton,
    QSpinBox,
    QWidget,
)

from app.panels.studies.forest import Forest
from app.state.background import Errands
from app.state.document import Document
from app.widgets.basic import Line, Note, ScrollingPanel, plain_tooltip
from app.widgets.table_view import TableView
from app.widgets.theme import Theme
from workbench_core.errors import TrickbenchError
from workbench_core.spec.experiment.changes import describe_values
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.files import parse_settings
from workbench_core.spec.experiment.formatting import describe_progress
from workbench_core.studies import verdict as judging
from workbench_core.studies.sentences import describe_verdict, verdict_table
from workbench_core.studies.trial_runner import TrialRunner
from workbench_core.studies.tuner import Tuned, make_it_fast, make_it_fit, parse_budget

_HINT = (
    "Press 'Does it help?' beside a trick, or try any change here. The experiment runs with and "
    "without it, and the answer comes with 95% intervals."
)


class VerdictPanel(ScrollingPanel):
    said = Signal(str, str, str)
    """For a trick's toggle: its name, a text and a tone."""
    _progressed = Signal(str, int, int)

    def __init__(self, document: Document, may_start: Callable[[], bool]) -> None:
        super().__init__()
        self._document, self._may_start = document, may_start
        self._errands, self._cancelled, self._trick = Errands(self), False, ""
        self._answers: dict[str, tuple[Experiment, dict[str, Any]]] = {}
        self._tuned: Tuned | None = None
        self.busy = False
        self.compared: tuple[Experiment, Experiment] | None = None
        """The arms of the latest verdict."""
        self._make_controls()
        self.doing, self.bar, self.cancel = Line("muted"), QProgressBar(), QPushButton("Cancel")
        self.bar.setAccessibleName("Progress of the study")
        self.bar.setTextVisible(False)
        self.bar.setFixedSize(120, 6)
        self.cancel.clicked.connect(self._cancel)
        self._waiting = self._row(self.doing, self.bar, self.cancel)
        self.forest, self.answer, self.table = (
            Forest(),
            Note(_HINT),
            TableView("Results of the study"),
        )
        self.apply = QPushButton("Apply to the experiment")
        self.apply.clicked.connect(self._apply)
        self.as_lesson = QPushButton("Save as a lesson…")
        for widget in (self.forest, self.answer, self.apply, self.table, self.as_lesson):
            self.column.addWidget(widget)
        self.column.addStretch()
        for later in (self._waiting, self.apply, self.table, self.as_lesson):
            later.hide()
        self._progressed.connect(self._show_progress)
        document.changed.connect(self._show_on_toggles)

    def _make_controls(self) -> None:
        self.change = QLineEdit(placeholderText="A change, such as train.optimizer=sgd")
        self.change.setAccessibleName("The change to try")
        self.change.returnPressed.connect(self.try_change)
        self.seeds = QSpinBox(minimum=2, maximum=100, value=judging.SEEDS)
        self.seeds.setAccessibleName("Seeds")
        self.quick, self.tune_rate = QCheckBox("Quick"), QCheckBox("Tune each rate")
        self.quick.setToolTip(plain_tooltip("Speed and memory only, in under a minute."))
        self.tune_rate.setToolTip(plain_tooltip("First find the best learning rate for each arm."))
        self.budget = QLineEdit(placeholderText="Budget, such as 2GiB")
        self.budget.setAccessibleName("Memory budget")
        self.buttons = {
            text: QPushButton(text) for text in ("Try it", "Ablate", "Make it fast", "Make it fit")
        }
        for button, do in zip(
            self.buttons.values(),
            (self.try_change, self.ablate, self.make_it_fast, self.make_it_fit),
            strict=True,
        ):
            button.clicked.connect(do)
        self.buttons["Ablate"].setToolTip(plain_tooltip("A verdict on every trick that is on."))
        try_it, ablate, fast, fit = self.buttons.values()
        self._row(self.change, try_it, ablate, QLabel("Seeds"), self.seeds, self.quick)
        self._row(self.budget, fit, fast, self.tune_rate)

    def _row(self, first: QWidget, *rest: QWidget) -> QWidget:
        line = QHBoxLayout(row := QWidget())
        line.setContentsMargins(0, 0, 0, 0)
        line.addWidget(first, 1)
        for widget in rest:
            line.addWidget(widget)
        self.column.addWidget(row)
        return row

    def set_theme(self, theme: Theme) -> None:
        self.forest.theme = theme

    def judge_trick(self, name: str, quick: bool) -> None:
        settings = self._settings() | {"quick": quick}
        self._start(
            lambda lab, experiment: [judging.trick_verdict(lab, experiment, name, **settings)], name
        )

    def try_change(self) -> None:
        settings, lines = self._settings(), self.change.text().split(";")
        self._start(
            lambda lab, experiment: [
                judging.verdict(lab, experiment, parse_settings(lines), **settings)
            ]
        )

    def ablate(self) -> None:
        self._start(partial(judging.ablate, **self._settings()))

    def make_it_fast(self) -> None:
        self._start(make_it_fast)

    def make_it_fit(self) -> None:
        text = self.budget.text().strip()
        self._start(
            lambda lab, experiment: make_it_fit(
                lab, experiment, parse_budget(text) if text else None
            )
        )

    def shut_down(self) -> None:
        self._cancelled = True
        self._errands.shut_down()

    def _settings(self) -> dict[str, Any]:
        return {
            "seeds": self.seeds.value(),
            "quick": self.quick.isChecked(),
            "tune_rate": self.tune_rate.isChecked(),
        }

    def _start(self, study: Callable[[TrialRunner, Experiment], Any], trick: str = "") -> None:
        if self.busy or not self._may_start():
            return
        experiment = self._document.experiment

        def work() -> Any:
            with TrialRunner(self._progressed.emit, lambda: self._cancelled) as lab:
                result = study(lab, experiment)
                self.compared = lab.compared
                return result

        self._cancelled, self._trick = False, trick
        self._set_busy(True)
        self._show_progress("Starting", 0, 0)
        self._errands.do("study", work, partial(self._show_result, experiment))

    def _cancel(self) -> None:
        self._cancelled = True

    def _set_busy(self, busy: bool) -> None:
        self.busy = busy
        self._waiting.setVisible(busy)
        for button in self.buttons.values():
            button.setEnabled(not busy)

    def _show_progress(self, doing: str, done: int, total: int) -> None:
        self.doing.setText(text := describe_progress(doing, done, total) + "…")
        self.bar.setValue(100 * done // total if total else 0)
        self.said.emit(self._trick, text, "muted")

    def _show_result(self, experiment: Experiment, result: Any) -> None:
        self._set_busy(False)
        self._tuned = result if isinstance(result, Tuned) else None
        self.apply.setVisible(bool(self._tuned and self._tuned.values))
        self.as_lesson.setVisible(isinstance(result, list) and len(result) == 1)
        self.forest.show_verdicts(result if isinstance(result, list) else [])
        self.table.setVisible(not isinstance(result, TrickbenchError))
        if isinstance(result, TrickbenchError):
            self.answer.say(str(result), "error")
            self.said.emit(self._trick, str(result), "error")
            return
        if self._tuned is not None:
            self.answer.say(f"{result.summary}\n{describe_values(result.values)}".strip(), "plain")
            self.table.show_rows(("Tried", "Result"), result.trials)
        else:
            self.answer.say(
                "\n".join(
                    f"{each['tried']}: {' '.join(describe_verdict(each))}" for each in result
                ),
                "plain",
            )
            header, *rows = verdict_table(result)
            self.table.show_rows(header, rows)
            self._answers |= {
                each["trick"]: (experiment, each) for each in result if "trick" in each
            }
            self._show_on_toggles()
        self.table.fit()

    def _show_on_toggles(self) -> None:
        """An answer holds for the very experiment that it was measured on."""
        for name, (experiment, verdict) in self._answers.items():
            holds = experiment == self._document.experiment
            self.said.emit(name, " ".join(describe_verdict(verdict)) * holds, "answer")

    def _apply(self) -> None:
        assert self._tuned is not None
        try:
            self._document.edit(self._tuned.values, "the tuner's changes")
        except TrickbenchError as error:
            self.answer.say(str(error), "error")
        self.apply.hide()
