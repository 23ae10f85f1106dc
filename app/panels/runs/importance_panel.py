"""Shows which columns of a table the model of the run on show relies on."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHBoxLayout, QPushButton, QVBoxLayout, QWidget

from app.panels.runs.importance_chart import ImportanceChart
from app.state.inference_device import inference_device
from app.state.workbench import Workbench
from app.widgets.basic import Choice, Note, ScrollingPanel, plain_tooltip
from app.widgets.progress import ProgressRow
from app.widgets.theme import Theme
from workbench_core.errors import Cancelled, TrickbenchError
from workbench_core.spec.protocol.explaining import ImportanceRequest, Importances
from workbench_core.studies.explaining.wording import IMPORTANCE_CAUTION, describe_importances

_HINT = (
    "For a run on a table, press Measure. Each column is shuffled among the validation rows, to "
    "see how much worse the model does without it. For a run on images, open any picture to see "
    "where the model looked."
)
_LOSS_TIP = "The loss also notices changes that are too small to turn an answer wrong."


class ImportancePanel(QWidget):
    """Measures the permutation importance of each column when asked."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self._workbench = workbench
        self._run: Path | None = None
        self.importances: Importances | None = None
        self.summary = Note(_HINT)
        self.notes = Note()
        self.by = Choice("What to measure")
        self.by.setMinimumContentsLength(12)
        self.by.setToolTip(plain_tooltip(_LOSS_TIP))
        self.by.addItem("By the score", False)
        self.by.addItem("By the loss", True)
        self.by.activated.connect(self._measure_again)
        self.measure = QPushButton("Measure")
        self.measure.clicked.connect(self._measure)
        self.progress = ProgressRow(workbench.service.cancel)
        self.chart = ImportanceChart()
        self._lay_out()
        self._clear()
        workbench.playback.run_replaced.connect(self._clear)

    def set_theme(self, theme: Theme) -> None:
        self.chart.theme = theme
        self.chart.update()

    def _lay_out(self) -> None:
        head = QHBoxLayout()
        head.addWidget(self.summary, 1)
        for control in (self.by, self.measure):
            head.addWidget(control, 0, Qt.AlignmentFlag.AlignTop)
        body = ScrollingPanel()
        body.column.setContentsMargins(0, 0, 0, 0)
        body.column.addWidget(self.chart)
        body.column.addStretch()
        column = QVBoxLayout(self)
        column.setContentsMargins(8, 6, 8, 4)
        column.addLayout(head)
        column.addWidget(self.notes)
        column.addWidget(self.progress)
        column.addWidget(body, 1)

    def _clear(self) -> None:
        self._workbench.service.withdraw(ImportanceRequest, self._show)
        self._run = self.importances = None
        self.progress.end()
        self.chart.hide()
        self.notes.say("")
        self.summary.say(_HINT, "muted")

    def _measure_again(self) -> None:
        if self._run is not None:
            self._measure()

    def _measure(self) -> None:
        workbench = self._workbench
        if run := workbench.checks.trusted_run_path(reads_data=True):
            self._clear()
            self._run = run
            request = ImportanceRequest(
                run,
                by_loss=self.by.currentData(),
                data=workbench.run_data.named(run),
                device=inference_device(workbench),
            )
            self.progress.report("Loading the model", 0, 0)
            workbench.service.ask(request, self._show, self._report, interruptible=True)

    def _report(self, doing: str, done: int, total: int) -> None:
        if self._run is not None:
            self.progress.report(doing, done, total)

    def _show(self, reply: Importances | TrickbenchError) -> None:
        assert self._run is not None
        self.progress.end()
        self._workbench.run_data.note_reply(self._run, reply)
        if isinstance(reply, TrickbenchError):
            self.summary.say(str(reply), "muted" if isinstance(reply, Cancelled) else "error")
            return
        self.importances = reply
        self.summary.say(describe_importances(reply), "plain")
        self.notes.say(" ".join([*reply.notes, IMPORTANCE_CAUTION]))
        self.chart.show_importances(reply)
        self.chart.show()
