"""The queue of runs. It lives on disk, so it goes on when the window closes."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QTimer, Signal
from PySide6.QtWidgets import QHBoxLayout, QMenu, QPushButton, QVBoxLayout, QWidget

from app.panels.studies.sweep_dialog import ClusterDialog, SweepDialog
from app.state.background import Errands
from app.state.document import Document
from app.widgets.basic import Note
from app.widgets.table_view import TableView
from workbench_core.errors import TrickbenchError
from workbench_core.spec.experiment.changes import describe_values
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.formatting import describe_metric
from workbench_core.studies import queue
from workbench_core.studies.jobs import OPEN, Job, JobFolder
from workbench_core.studies.runner import dispatch
from workbench_core.studies.trial_runner import TrialRunner

_HINT = "Queue runs over seeds, a grid or a search. They go on when the window is closed."


class QueuePanel(QWidget):
    chosen = Signal(object)
    """The path of a run to show."""
    advanced = Signal()
    """A job has started or ended."""

    def __init__(self, document: Document, may_start: Callable[[], bool]) -> None:
        super().__init__()
        self._document, self._may_start, self._folder = document, may_start, JobFolder()
        self._errands = Errands(self)
        self.rows: list[dict[str, Any]] = []
        self.dialog: SweepDialog | ClusterDialog | None = None
        self.new, self.pause, more = (
            QPushButton("New sweep…"),
            QPushButton("Pause"),
            QPushButton("More"),
        )
        self.new.clicked.connect(self.new_sweep)
        self.pause.clicked.connect(lambda: self._do(lambda folder: folder.pause(not folder.paused)))
        more.setMenu(menu := QMenu(more))
        menu.addAction("Cancel the selected jobs", self._cancel)
        menu.addAction("Retry the stopped and failed", partial(self._do, queue.retry))
        menu.addAction("Clear those that have ended", partial(self._do, queue.clear))
        menu.addAction("Send the waiting to SLURM…", self._to_cluster)
        self.message, self.table = Note(_HINT), TableView("The queue")
        self.table.cellActivated.connect(self._open)
        head = QHBoxLayout()
        for button in (self.new, self.pause, more):
            head.addWidget(button)
        head.addStretch()
        column = QVBoxLayout(self)
        column.setContentsMargins(8, 6, 8, 0)
        column.addLayout(head)
        column.addWidget(self.message)
        column.addWidget(self.table, 1)
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self.refresh)

    def new_sweep(self) -> None:
        if self._may_start():
            experiment = self._document.experiment
            self.dialog = dialog = SweepDialog(experiment, self.window())
            dialog.accepted.connect(
                lambda: self._do(partial(self._enqueue, experiment, dialog.jobs))
            )
            dialog.open()

    def refresh(self) -> None:
        """Also picks the queue up again, after a kill or a reboot."""
        self._errands.do("look", self._look, self._show)

    def shut_down(self) -> None:
        self._timer.stop()
        self._errands.shut_down()

    def _look(self) -> list[dict[str, Any]]:
        dispatch(self._folder)
        return queue.overview(self._folder)

    def _enqueue(self, experiment: Experiment, jobs: list[Job], folder: JobFolder) -> None:
        with TrialRunner() as lab:
            devices = lab.ask("free_devices", experiment)
        for job in jobs:
            job.devices = job.devices or devices
        queue.enqueue(folder, jobs)

    def _cancel(self) -> None:
        names = [
            self.rows[index.row()]["id"] for index in self.table.selectionModel().selectedRows()
        ]
        self._do(lambda folder: queue.cancel(folder, names))

    def _to_cluster(self) -> None:
        self.dialog = dialog = ClusterDialog(self.window())
        dialog.accepted.connect(
            lambda: self._do(partial(queue.send_to_cluster, cluster=dialog.cluster))
        )
        dialog.open()

    def _do(self, work: Callable[[JobFolder], object]) -> None:
        self.message.say("Working…", "muted")
        self._errands.do(object(), partial(work, self._folder), self._done)

    def _done(self, result: object) -> None:
        self.message.say(
            *((str(result), "error") if isinstance(result, TrickbenchError) else ("", "muted"))
        )
        self.refresh()

    def _show(self, rows: list[dict[str, Any]] | TrickbenchError) -> None:
        if isinstance(rows, TrickbenchError):
            self.message.say(str(rows), "error")
            return
        if [(row["state"], row["run"]) for row in rows] != [
            (row["state"], row["run"]) for row in self.rows
        ]:
            self.advanced.emit()
        self.rows = rows
        cells = [
            [
                describe_values(row["values"]) or row["name"],
                row["state"],
                row["steps"],
                row["error"]
                or ("" if row["value"] is None else describe_metric(row["metric"], row["value"])),
            ]
            for row in rows
        ]
        self.table.show_rows(("Settings", "State", "Steps", "Result"), cells)
        self.pause.setText("Go on" if self._folder.paused else "Pause")
        if self.message.text() in ("", _HINT):
            self.message.say(_HINT * (not rows), "muted")
        self._timer.start(1500 if any(row["state"] in OPEN for row in rows) else 10_000)

    def _open(self, row: int) -> None:
        if self.rows[row]["run"]:
            self.chosen.emit(Path(self.rows[row]["run"]))
