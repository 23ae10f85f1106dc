"""The run on show, scored class by class, with the samples behind each figure."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHBoxLayout, QPushButton, QTabWidget, QVBoxLayout, QWidget

from app.panels.runs.confusion import ConfusionMatrix
from app.state.inference_device import inference_device
from app.state.workbench import Workbench
from app.widgets.basic import Note, escape_mnemonics, plain_tooltip
from app.widgets.picture_grid import Picture, PictureGrid
from app.widgets.progress import ProgressRow
from app.widgets.table_view import TableView
from app.widgets.theme import LIGHT, Theme
from workbench_core.errors import TrickbenchError
from workbench_core.spec.protocol.inference import (
    ClassEvaluation,
    EvaluateRequest,
    Evaluation,
    SampleImage,
    SampleImagesRequest,
    SampleOutcome,
)
from workbench_core.studies.evaluation.wording import (
    describe_scores,
    readable_table,
    score_notes,
    score_table,
)

_HINT = "Choose a run and press Evaluate for its scores, and for a classifier's worst mistakes."
_TEST_TIP = "Do this once, at the very end. A split that you tune by is no longer a test."
_MOST_SAMPLES = 40


class EvaluationPanel(QWidget):
    """Scores the run on show when asked. For a classifier, it adds a confusion matrix."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self._workbench = workbench
        self._theme = LIGHT
        self.evaluation: ClassEvaluation | None = None
        self._listed: list[SampleOutcome] = []
        self._evaluated_run: Path | None = None
        self.evaluate = QPushButton("Evaluate")
        self.evaluate.clicked.connect(lambda: self._request_scores("val"))
        self.test = QPushButton("Score the test split")
        self.test.setToolTip(plain_tooltip(_TEST_TIP))
        self.test.clicked.connect(lambda: self._request_scores("test"))
        self.summary = Note(_HINT)
        self.notes = Note()
        self.progress = ProgressRow(workbench.service.cancel)
        self.matrix = ConfusionMatrix()
        self.matrix.clicked.connect(self._list_cell)
        self.grid = PictureGrid("Samples")
        self.rows = TableView("Samples")
        self.classes = TableView("Scores of each class")
        self.metrics = TableView("Scores")
        self.tabs = QTabWidget()
        self._lay_out()
        workbench.playback.run_replaced.connect(self._clear)

    def _lay_out(self) -> None:
        mistakes = QWidget()
        row = QHBoxLayout(mistakes)
        row.setContentsMargins(0, 2, 0, 0)
        for view in (self.matrix, self.grid, self.rows):
            row.addWidget(view, 1)
        self.rows.hide()
        self.tabs.setDocumentMode(True)
        self.tabs.addTab(mistakes, "Worst mistakes")
        self.tabs.addTab(self.classes, "By class")
        head = QHBoxLayout()
        head.addWidget(self.summary, 1)
        for button in (self.evaluate, self.test):
            head.addWidget(button, 0, Qt.AlignmentFlag.AlignTop)
        column = QVBoxLayout(self)
        column.setContentsMargins(8, 6, 8, 4)
        column.addLayout(head)
        column.addWidget(self.notes)
        column.addWidget(self.progress)
        column.addWidget(self.tabs, 99)
        column.addWidget(self.metrics, 99)
        column.addStretch(1)
        self._clear()

    def set_theme(self, theme: Theme) -> None:
        self._theme = theme
        self.matrix.theme = theme

    def _clear(self) -> None:
        """Replies that are still to come are about the previous run, and are ignored."""
        self.evaluation = None
        self._evaluated_run = None
        self.tabs.hide()
        self.metrics.hide()
        self.notes.say("")
        self.summary.say(_HINT, "muted")

    def _request_scores(self, split: str) -> None:
        if run := self._workbench.checks.trusted_run_path(reads_data=True):
            self._evaluated_run = run
            data = self._workbench.run_data.named(run)
            request = EvaluateRequest(run, split, data, inference_device(self._workbench))
            self._workbench.service.ask(request, self._show_scores, self.progress.report)

    def _show_scores(self, reply: Evaluation | TrickbenchError) -> None:
        self.progress.end()
        if self._evaluated_run is None:
            return
        self._workbench.run_data.note_reply(self._evaluated_run, reply)
        if isinstance(reply, TrickbenchError):
            self.summary.say(str(reply), "error")
            return
        self.summary.say(describe_scores(reply), "plain")
        notes = score_notes(reply)
        if isinstance(reply, ClassEvaluation):
            notes.append("Click a cell to see its samples.")
            self._show_class_scores(reply)
        else:
            _fill(self.metrics, reply)
            self.metrics.show()
        self.notes.say(" ".join(notes), "plain" if reply.chose_weights else "muted")

    def _show_class_scores(self, evaluation: ClassEvaluation) -> None:
        self.evaluation = evaluation
        names = [each.name for each in evaluation.classes]
        self.matrix.setVisible(bool(evaluation.confusion))
        self.matrix.show_counts(evaluation.confusion or [], names)
        _fill(self.classes, evaluation)
        self.tabs.show()
        mistakes = [each for each in evaluation.each if each.label != each.prediction]
        self._list_samples("Worst mistakes", mistakes)

    def _list_cell(self, label: int, prediction: int) -> None:
        assert self.evaluation is not None
        classes = self.evaluation.classes
        title = escape_mnemonics(f"{classes[label].name} as {classes[prediction].name}")
        cell = (label, prediction)
        in_cell = [each for each in self.evaluation.each if (each.label, each.prediction) == cell]
        self._list_samples(title, in_cell)

    def _list_samples(self, title: str, outcomes: list[SampleOutcome]) -> None:
        self._listed = outcomes[:_MOST_SAMPLES]
        self.tabs.setTabText(0, f"{title} ({len(outcomes):,})")
        self.tabs.setCurrentIndex(0)
        if run := self._workbench.checks.trusted_run_path():
            indices = [outcome.sample for outcome in self._listed]
            request = SampleImagesRequest(run, indices, self._workbench.run_data.named(run))
            self._workbench.service.ask(request, self._show_samples)

    def _show_samples(self, reply: list[SampleImage] | TrickbenchError) -> None:
        if self.evaluation is None:
            return
        if isinstance(reply, TrickbenchError):
            self.summary.say(str(reply), "error")
            return
        if len(reply) != len(self._listed):
            return
        rows = []
        pictures = []
        for sample, outcome in zip(reply, self._listed, strict=True):
            label = self.evaluation.classes[outcome.label].name
            prediction = self.evaluation.classes[outcome.prediction].name
            rows.append([Path(sample.path).name, label, prediction, outcome.confidence])
            if sample.image is not None:
                tip = f"{sample.path}\n{prediction}: {outcome.confidence:.0%}"
                caption = self._caption(label, prediction)
                pictures.append(Picture(sample.image.to_array(), caption, tip))
        self.grid.setVisible(bool(pictures))
        self.grid.show_pictures(pictures)
        self.rows.setVisible(not pictures)
        self.rows.show_rows(("Sample", "Label", "Prediction", "Confidence"), rows)

    def _caption(self, label: str, prediction: str) -> tuple[tuple[str, str], ...]:
        if label == prediction:
            return (label, self._theme.text), (f"✓ {prediction}", self._theme.good)
        return (label, self._theme.text), (f"✗ {prediction}", self._theme.error)


def _fill(view: TableView, evaluation: Evaluation) -> None:
    """Shows each score with its interval. A saved copy has them as numbers, in columns."""
    header, *rows = readable_table(evaluation)
    view.show_rows([str(title) for title in header], rows)
    view.cells = score_table(evaluation)
