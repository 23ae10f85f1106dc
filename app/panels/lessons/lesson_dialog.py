"""Asks for the words that turn a comparison into a lesson."""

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
from workbench_core.lessons import making
from workbench_core.lessons.lesson import Lesson
from workbench_core.lessons.measures import MEASURES, OF_A_LAYER, measure
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.store.contents import RunContents


class LessonDialog(QDialog):
    def __init__(
        self, parent: QWidget, a: Experiment, b: Experiment, runs: list[RunContents]
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Save as a lesson")
        self._pair, self._runs = (a, b), runs
        self.title = QLineEdit(a.name)
        self.text, self.explanation = (QPlainTextEdit(tabChangesFocus=True) for _ in range(2))
        self.text.setPlaceholderText("What the class reads before it predicts")
        self.explanation.setPlaceholderText("Shown below the figures that the race measures")
        self.question = QLineEdit(placeholderText="By default, it asks about the measure")
        self.names = [QLineEdit(name) for name in making.arm_names(a, b)]
        self.measure = Choice("Measure")
        metrics = [name for run in runs for name in run.under("metrics") if name[:4] == "val/"]
        others = [name for name in MEASURES if name not in OF_A_LAYER]
        for name in dict.fromkeys([TASKS.get(a.task).main_metric, *metrics, *others]):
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
        made = making.lesson_of(
            *self._pair,
            self.title.text().strip() or "Untitled lesson",
            self.text.toPlainText().strip(),
            (self.names[0].text().strip() or "A", self.names[1].text().strip() or "B"),
            question=self.question.text().strip(),
            measure=self.measure.currentData(),
            explanation=self.explanation.toPlainText().strip(),
        )
        for side, run in enumerate(self._runs * self.attach.isChecked()):
            made = making.attach(made, 0, side, run)
        return made
