"""The queue of runs, with the buttons that fill, pause and clear it."""

from pathlib import Path

from PySide6.QtWidgets import QHBoxLayout, QMenu, QPushButton, QVBoxLayout, QWidget

from app.panels.studies.machines_button import MachinesButton
from app.panels.studies.sweep_dialog import ClusterDialog, SweepDialog
from app.state.workbench import Workbench
from app.widgets.actions import add_action
from app.widgets.basic import Note
from app.widgets.table_view import TableView
from workbench_core.studies.queue import QueueRow

_HINT = "Queue runs over seeds, a grid or a search. They go on when the window is closed."


class QueuePanel(QWidget):
    """Shows `Workbench.queue`. Double-clicking a job shows its run."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self._workbench = workbench
        self._queue = queue = workbench.queue
        self.dialog: SweepDialog | ClusterDialog | None = None
        self.new = QPushButton("New sweep…")
        self.new.clicked.connect(self.new_sweep)
        self.pause = QPushButton("Pause")
        self.pause.clicked.connect(queue.toggle_pause)
        self.explain = QPushButton("Show the sweep")
        self.explain.setEnabled(False)
        self.explain.setToolTip("Explain the selected job's sweep, or else the latest")
        self.explain.clicked.connect(self._show_sweep)
        more = QPushButton("More")
        more.setMenu(QMenu(more))
        add_action(more.menu(), "Cancel the selected jobs", self._cancel_selected)
        add_action(more.menu(), "Retry the stopped and failed jobs", queue.retry)
        add_action(more.menu(), "Clear the jobs that have ended", queue.clear_ended)
        add_action(more.menu(), "Send the waiting jobs to SLURM…", self._ask_for_cluster)
        add_action(more.menu(), "Move the waiting jobs to the chosen machines", queue.send_to_hosts)
        self.machines = MachinesButton(workbench.hosts, self)
        self.message = Note(_HINT)
        self.table = TableView("The queue")
        self.table.cellActivated.connect(self._show_run)
        head = QHBoxLayout()
        for button in (self.new, self.explain, self.pause, more):
            head.addWidget(button)
        head.addStretch()
        head.addWidget(self.machines)
        column = QVBoxLayout(self)
        column.setContentsMargins(8, 6, 8, 0)
        column.addLayout(head)
        column.addWidget(self.message)
        column.addWidget(self.table, 1)
        self.table.itemSelectionChanged.connect(self._offer_sweep)
        queue.listed.connect(self._show_jobs)
        queue.change_started.connect(lambda: self.message.say("Working…", "muted"))
        queue.change_finished.connect(lambda: self.message.say(""))
        queue.failed.connect(lambda text: self.message.say(text, "error"))

    def new_sweep(self) -> None:
        if self._workbench.check_can_train() and self._workbench.checks.check_document():
            experiment = self._workbench.document.experiment
            self.dialog = dialog = SweepDialog(experiment, self)
            dialog.accepted.connect(lambda: self._queue.start_sweep(experiment, dialog.plan))
            dialog.open()

    def _ask_for_cluster(self) -> None:
        self.dialog = dialog = ClusterDialog(self)
        dialog.accepted.connect(lambda: self._queue.send_to_cluster(dialog.cluster))
        dialog.open()

    def _cancel_selected(self) -> None:
        selected = self.table.selectionModel().selectedRows()
        self._queue.cancel([self._queue.rows[index.row()].id for index in selected])

    def _show_jobs(self) -> None:
        rows = self._queue.rows
        cells = [[row.title, _state(row), row.steps, row.error or row.score_text] for row in rows]
        self.table.show_rows(("Settings", "State", "Steps", "Result"), cells)
        self._offer_sweep()
        self.pause.setText("Continue" if self._queue.paused else "Pause")
        if self.message.text() in ("", _HINT):
            self.message.say("" if rows else _HINT, "muted")

    def _show_run(self, row: int) -> None:
        if run := self._queue.rows[row].run:
            self._workbench.commands.show_in_monitor(Path(run))

    def _chosen_study(self) -> str | None:
        """The sweep of the selected job, or else of the last. The first release saved none."""
        rows = self._queue.rows
        selected = [index.row() for index in self.table.selectionModel().selectedRows()]
        chosen = [rows[row] for row in selected if row < len(rows)] or rows[-1:]
        return chosen[0].study if chosen else None

    def _offer_sweep(self) -> None:
        self.explain.setEnabled(self._chosen_study() is not None)

    def _show_sweep(self) -> None:
        self._workbench.navigation.sweep_requested.emit(self._chosen_study())


def _state(row: QueueRow) -> str:
    return f"{row.state} on {row.host}" if row.host else row.state
