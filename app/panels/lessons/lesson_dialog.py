"""Asks for the words that turn a comparison into a lesson."""

from typing import NamedTuple

from PySide6.QtWidgets import (
    QCheckBox,
    QDialog,
    QDialogButtonBox,
    QFormLayout,
    QLineEdit,
    QPlainTextEdit,
    QWidget,
)

from app.widgets.basic import Choice, Note
from workbench_core.lessons import authoring
from workbench_core.lessons.lesson import Lesson
from workbench_core.lessons.measures import LAYER_MEASURES, MEASURES, measure
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.store.contents import RunContents


class Comparison(NamedTuple):
    """The two experiments that become a lesson's arms."""

    first: Experiment
    second: Experiment
    runs: list[RunContents]
    """A run of each, or nothing if the comparison comes from a verdict."""


class LessonDialog(QDialog):
    """The title, the texts and the measure of a lesson with one round."""

    def __init__(self, parent: QWidget, comparison: Comparison) -> None:
        super().__init__(parent)
        self.setWindowTitle("Save as a lesson")
        self._comparison = comparison
        first, second, runs = comparison
        self.title = QLineEdit(first.name)
        self.text = QPlainTextEdit(tabChangesFocus=True)
        self.explanation = QPlainTextEdit(tabChangesFocus=True)
        self.text.setPlaceholderText("What the class reads before it predicts")
        self.explanation.setPlaceholderText("Shown below the figures that the race measures")
        self.question = QLineEdit(placeholderText="By default, it asks about the measure")
        self.names = [QLineEdit(name) for name in authoring.arm_names(first, second)]
        self.measure = Choice("Measure")
        metrics = [name for run in runs for name in run.under("metrics") if name.startswith("val/")]
        others = [name for name in MEASURES if name not in LAYER_MEASURES]
        for name in dict.fromkeys([TASKS.get(first.task).main_metric, *metrics, *others]):
            self.measure.addItem(measure(name).title, name)
        self.attach = QCheckBox("Attach these two runs, labelled as recorded elsewhere")
        form = QFormLayout(self)
        rows = {
            "&Title": self.title,
            "Te&xt": self.text,
            "&First arm": self.names[0],
            "&Second arm": self.names[1],
            "&Question": self.question,
            "&Measure": self.measure,
            "&Explanation": self.explanation,
        }
        for label, widget in rows.items():
            form.addRow(label, widget)
            widget.setAccessibleName(label.replace("&", ""))
        form.addRow(self.attach)
        form.setRowVisible(self.attach, bool(runs))
        form.addRow(
            Note("Your own data, weights and Python files go into the file, for whoever gets it.")
        )
        kinds = QDialogButtonBox.StandardButton
        self.buttons = QDialogButtonBox(kinds.Save | kinds.Cancel)
        self.buttons.accepted.connect(self.accept)
        self.buttons.rejected.connect(self.reject)
        form.addRow(self.buttons)
        self.resize(560, 480)

    def lesson(self) -> Lesson:
        lesson = authoring.lesson_of(
            self._comparison.first,
            self._comparison.second,
            self.title.text().strip() or "Untitled lesson",
            self.text.toPlainText().strip(),
            (self.names[0].text().strip() or "A", self.names[1].text().strip() or "B"),
            question=self.question.text().strip(),
            measure=self.measure.currentData(),
            explanation=self.explanation.toPlainText().strip(),
        )
        if self.attach.isChecked():
            for side, run in enumerate(self._comparison.runs):
                lesson = authoring.attach(lesson, 0, side, run)
        return lesson
