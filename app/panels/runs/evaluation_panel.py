"""The run on show, scored on a split, with the samples behind each figure."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHBoxLayout, QPushButton, QVBoxLayout, QWidget

from app.panels.runs.evaluation_tabs import EvaluationTabs
from app.state.inference_device import inference_device
from app.state.model_use import why_no_model
from app.state.workbench import Workbench
from app.widgets.basic import Note, plain_tooltip
from app.widgets.progress import ProgressRow
from app.widgets.theme import Theme
from workbench_core.errors import TrickbenchError
from workbench_core.spec.protocol.inference import EvaluateRequest, Evaluation
from workbench_core.studies.evaluation.wording import describe_scores, score_notes

_HINT = "Press Evaluate to score this run on its validation samples."
_WHAT_WILL_APPEAR = (
    "The run's scores will appear here, with the samples that it did worst on.\n"
    "A classifier also gets scores for each class, a confusion matrix, and ROC, "
    "precision-recall and calibration curves."
)
_TEST_TIP = "Do this once, at the very end. A split that you tune by is no longer a test."
_STILL_TRAINING = "The run was still training, so these are the scores of its latest checkpoint."


class EvaluationPanel(QWidget):
    """Scores the run on show when asked."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self._workbench = workbench
        self.evaluation: Evaluation | None = None
        self._evaluated_run = Path()
        self._was_training = False
        self.evaluate = QPushButton("Evaluate")
        self.evaluate.clicked.connect(lambda: self._request_scores("val"))
        self.test = QPushButton("Score the test split")
        self.test.setToolTip(plain_tooltip(_TEST_TIP))
        self.test.clicked.connect(lambda: self._request_scores("test"))
        self.summary = Note()
        self.notes = Note()
        self.progress = ProgressRow(workbench.service.cancel)
        self.placeholder = Note(_WHAT_WILL_APPEAR)
        self.placeholder.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.tabs = EvaluationTabs(workbench)
        head = QHBoxLayout()
        head.addWidget(self.summary, 1)
        for button in (self.evaluate, self.test):
            head.addWidget(button, 0, Qt.AlignmentFlag.AlignTop)
        column = QVBoxLayout(self)
        column.setContentsMargins(8, 6, 8, 4)
        column.addLayout(head)
        column.addWidget(self.notes)
        column.addWidget(self.progress)
        column.addWidget(self.tabs, 1)
        column.addWidget(self.placeholder, 1)
        workbench.playback.run_replaced.connect(self._clear)
        self._clear()

    def set_theme(self, theme: Theme) -> None:
        self.tabs.set_theme(theme)

    def _clear(self) -> None:
        """A reply that is still to come is about the previous run."""
        self._workbench.service.withdraw(EvaluateRequest, self._show_scores)
        self.progress.end()
        self._hide_scores()
        self.summary.say(why_no_model(self._workbench.runs.shown) or _HINT, "muted")

    def _hide_scores(self) -> None:
        self.evaluation = None
        self.tabs.hide()
        self.placeholder.show()
        self.notes.say("")

    def _request_scores(self, split: str) -> None:
        workbench = self._workbench
        if run := workbench.checks.trusted_run_path(reads_data=True):
            self._evaluated_run = run
            self._was_training = workbench.runs.shown is not None and workbench.runs.shown.live
            data = workbench.run_data.named(run)
            request = EvaluateRequest(run, split, data, inference_device(workbench))
            self.progress.begin()
            workbench.service.ask(request, self._show_scores, self._report_progress)

    def _report_progress(self, doing: str, done: int, total: int) -> None:
        if not self.progress.isHidden():  # A withdrawn request goes on reporting.
            self.progress.report(doing, done, total)

    def _show_scores(self, reply: Evaluation | TrickbenchError) -> None:
        self.progress.end()
        self._workbench.run_data.note_reply(self._evaluated_run, reply)
        if isinstance(reply, TrickbenchError):
            self._hide_scores()  # The summary was all that named their split.
            self.summary.say(str(reply), "error")
            return
        self.evaluation = reply
        self.summary.say(describe_scores(reply), "plain")
        notes = score_notes(reply)
        if self._was_training:
            notes.insert(0, _STILL_TRAINING)
        needs_attention = reply.chose_weights or reply.failure or self._was_training
        self.notes.say(" ".join(notes), "plain" if needs_attention else "muted")
        self.tabs.show_evaluation(reply, self._evaluated_run)
        self.placeholder.hide()
        self.tabs.show()
