"""Watches and changes the queue of runs, which lives on disk and outlasts the window."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject, QTimer, Signal

from app.state.background import BackgroundTasks
from app.state.hosts import Hosts
from workbench_core.errors import TrickbenchError
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.sweeps import Cluster, SweepPlan
from workbench_core.spec.protocol.whole_runs import THIS_MACHINE
from workbench_core.studies import queue
from workbench_core.studies.conduct import conduct
from workbench_core.studies.jobs import JobFolder
from workbench_core.studies.listener import Listener
from workbench_core.studies.queue import QueueRow
from workbench_core.studies.runner import dispatch
from workbench_core.studies.saved.question import Question
from workbench_core.studies.saved.study import Study

_BUSY_POLL_MS = 1500
_IDLE_POLL_MS = 10_000


class QueueController(QObject):
    """The queue's jobs as they were last listed. All reading and writing is in the background."""

    listed = Signal()
    advanced = Signal()
    """A job has started or ended."""
    sweep_started = Signal(str)
    """The id of the saved study whose jobs have just been queued."""
    change_started = Signal()
    change_finished = Signal()
    failed = Signal(str)

    def __init__(self, hosts: Hosts, parent: QObject) -> None:
        super().__init__(parent)
        self.rows: list[QueueRow] = []
        self._hosts = hosts
        self._folder = JobFolder()
        self._tasks = BackgroundTasks(self)
        self._poll = QTimer(self, singleShot=True)
        self._poll.timeout.connect(self.refresh)

    @property
    def is_training(self) -> bool:
        return any(row.state == "running" and not row.host for row in self.rows)

    @property
    def paused(self) -> bool:
        return self._folder.paused

    def refresh(self) -> None:
        """List the jobs. This also restarts the queue after a kill or a reboot."""
        self._tasks.submit(self._list_jobs, self._on_listed, key="list")

    def start_sweep(self, experiment: Experiment, plan: SweepPlan) -> None:
        hosts = self._hosts.for_studies
        question = Question(kind="sweep", experiment=experiment, sweep=plan, hosts=hosts)
        self._change(partial(conduct, question, Listener(cancelled=self._tasks.should_stop)))

    def toggle_pause(self) -> None:
        self._change(lambda: self._folder.pause(not self._folder.paused))

    def cancel(self, job_ids: list[str]) -> None:
        self._change(partial(queue.cancel, self._folder, job_ids))

    def retry(self) -> None:
        self._change(partial(queue.retry, self._folder))

    def clear_ended(self) -> None:
        self._change(partial(queue.clear, self._folder))

    def send_to_cluster(self, cluster: Cluster) -> None:
        self._change(partial(queue.send_to_cluster, self._folder, cluster))

    def send_to_hosts(self) -> None:
        """Move the waiting jobs to the machines that are chosen now."""
        machines = self._hosts.for_studies or (THIS_MACHINE,)
        self._change(partial(queue.send_to_hosts, self._folder, machines))

    def shut_down(self) -> None:
        self._poll.stop()
        self._tasks.shut_down()

    def _list_jobs(self) -> list[QueueRow]:
        dispatch(self._folder)
        return queue.list_jobs(self._folder)

    def _on_listed(self, rows: list[QueueRow] | TrickbenchError) -> None:
        if isinstance(rows, TrickbenchError):
            self.failed.emit(str(rows))
            return
        before = [(row.state, row.run) for row in self.rows]
        self.rows = rows
        if before != [(row.state, row.run) for row in rows]:
            self.advanced.emit()
        self.listed.emit()
        self._poll.start(_BUSY_POLL_MS if any(row.is_open for row in rows) else _IDLE_POLL_MS)

    def _change(self, work: Callable[[], object]) -> None:
        self.change_started.emit()
        self._tasks.submit(work, self._on_changed)

    def _on_changed(self, result: object) -> None:
        if isinstance(result, TrickbenchError):
            self.failed.emit(str(result))
        else:
            self.change_finished.emit()
        if isinstance(result, Study):
            self.sweep_started.emit(result.id)
        self.refresh()
