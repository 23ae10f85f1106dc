"""The QThread that runs an experiment in a worker, or watches a run, and signals its records."""

import queue
import time
from pathlib import Path

from PySide6.QtCore import QObject, QThread, Signal

from workbench_core.client.hosts.worker import HostWorker
from workbench_core.client.worker import Worker
from workbench_core.errors import Cancelled, TrickbenchError
from workbench_core.store.commands import send_command
from workbench_core.store.follower import Follower
from workbench_core.store.ticket import host_of

_POLL_SECONDS = 0.15
_EXIT_WAIT_SECONDS = 10


class TrainingThread(QThread):
    """Owns `worker`, which has been given its job. With no worker, it only follows `path`."""

    preparing = Signal(str, int, int)
    recorded = Signal(object)
    """A list of records."""
    failed = Signal(object)
    """A `TrickbenchError`."""

    def __init__(self, path: Path, worker: Worker | HostWorker | None, parent: QObject) -> None:
        super().__init__(parent)
        self._worker = worker
        self._follower = Follower(path)
        self._commands: queue.SimpleQueue[str] = queue.SimpleQueue()

    def send(self, command: str) -> None:
        if command == "stop" and self._worker and not self._worker.started:
            self._worker.close_input()  # There is no run yet to send a command to.
        else:
            self._commands.put(command)

    def run(self) -> None:
        try:
            if self._worker is None:
                self._watch()
            else:
                self._supervise(self._worker)
        except Cancelled:
            pass
        except TrickbenchError as error:
            self.failed.emit(error)

    def _watch(self) -> None:
        self._relay()
        while self._follower.live and not self.isInterruptionRequested():
            time.sleep(_POLL_SECONDS)
            self._relay()

    def _supervise(self, worker: Worker | HostWorker) -> None:
        try:
            while worker.status is None and not self.isInterruptionRequested():
                worker.wait(_POLL_SECONDS, self.preparing.emit)
                if worker.started:
                    self._relay()
        finally:
            # A worker that is still compiling when the window closes saves and exits by itself.
            # A host's worker only lets go of its run, which goes on.
            worker.shut_down(_EXIT_WAIT_SECONDS)
            if worker.started or worker.status or self._is_left_on_a_host(worker):
                self._relay()

    def _is_left_on_a_host(self, worker: Worker | HostWorker) -> bool:
        """Even if the host cannot be reached, the records that arrived earlier can be shown."""
        path = self._follower.path
        return isinstance(worker, HostWorker) and path.exists() and host_of(path) is not None

    def _relay(self) -> None:
        while not self._commands.empty():
            send_command(self._follower.path, self._commands.get())
        if records := self._follower.poll():
            self.recorded.emit(records)
