"""One run as the window knows it: the records so far, and the thread that brings more."""

from pathlib import Path

from PySide6.QtCore import QObject, Signal

from app.state.training_thread import TrainingThread
from workbench_core.client.hosts.worker import HostWorker
from workbench_core.client.worker import Worker
from workbench_core.errors import InputError, TrickbenchError
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.files import experiment_of
from workbench_core.spec.experiment.records import Record
from workbench_core.spec.experiment.watched import WatchedScript, watched_script
from workbench_core.store.contents import RunContents

_MOST_PROBES = 400
"""The histograms kept in memory for each layer. The run file keeps all of them."""
_RESUMABLE = ("stopped", "failed", "interrupted", "detached")


class RunFeed(QObject):
    """Collects the records of a run that `worker` trains or, with no worker, of any run file."""

    updated = Signal(object)
    """The new records; empty when only the state has changed."""
    ended = Signal()

    def __init__(self, path: Path, worker: Worker | HostWorker | None, parent: QObject) -> None:
        super().__init__(parent)
        self.path = path
        self.worker = worker
        self.contents = RunContents()
        self.error: TrickbenchError | None = None
        self.live = True
        """True until the thread has ended."""
        self._experiment_text: str | None = None
        self._experiment: Experiment | None = None
        self.preparing = ("Starting" if worker else "Opening", 0, 0)
        """What is being done before the first step, how much of it is done, and the total."""
        self.is_preparing = True
        """Whether `preparing` is newer than the records, as while a run is copied home."""
        self.source = TrainingThread(path, worker, self)
        self.source.preparing.connect(self._on_preparing)
        self.source.recorded.connect(self._on_records)
        self.source.failed.connect(self._on_failure)
        self.source.finished.connect(self._on_finished)
        self.source.start()

    @property
    def status(self) -> str | None:
        """None until the first records have come."""
        return self.contents.facts.get("status")

    @property
    def experiment(self) -> Experiment | None:
        """None until the first records have come, and if it cannot be read."""
        text = self.contents.facts.get("experiment")
        if text != self._experiment_text:
            self._experiment_text = text
            try:
                self._experiment = experiment_of(self.contents.facts)
            except InputError:
                self._experiment = None
        return self._experiment

    @property
    def watched(self) -> WatchedScript | None:
        """The script that `tb.watch` recorded. Such a run has no `experiment`."""
        return watched_script(self.contents.facts)

    @property
    def host(self) -> str | None:
        """The host that the run is on, or came home from."""
        if isinstance(self.worker, HostWorker):
            return self.worker.host
        facts = self.contents.facts
        return (facts.get("host") or {}).get("name") or facts.get("last_host")

    @property
    def is_cut_off(self) -> bool:
        """Whether the run is on a host, and the connection to that is down."""
        link = self.contents.facts.get("host")
        return self.live and link is not None and not link["connected"]

    @property
    def step(self) -> int:
        """The number of steps taken so far."""
        return self.contents.facts.get("progress", {}).get("step", 0)

    @property
    def paused(self) -> bool:
        activity = self.contents.facts.get("progress", {}).get("activity")
        return self.live and self.status == "running" and activity == "paused"

    @property
    def resumable(self) -> bool:
        broke_off = not self.live and self.status in _RESUMABLE
        return broke_off and self.watched is None

    def close(self) -> None:
        """Stop following. Our own run on this machine saves and stops; any other goes on."""
        self.source.requestInterruption()
        self.source.wait()
        self.blockSignals(True)
        self.deleteLater()

    def _on_preparing(self, doing: str, done: int, total: int) -> None:
        self.preparing = doing, done, total
        self.is_preparing = True
        self.updated.emit([])

    def _on_records(self, records: list[Record]) -> None:
        self.is_preparing = False
        self.contents.add(records)
        for table in self.contents.under("histograms").values():
            table.thin(_MOST_PROBES)
        self.updated.emit(records)

    def _on_failure(self, error: TrickbenchError) -> None:
        self.error = error

    def _on_finished(self) -> None:
        self.live = False
        self.updated.emit([])
        self.ended.emit()
