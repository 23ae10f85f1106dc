"""One run as the window knows it: the records so far, and the thread that brings more."""

from pathlib import Path

from PySide6.QtCore import QObject, Signal

from app.state.training_thread import TrainingThread
from workbench_core.client.worker import Worker
from workbench_core.errors import InputError, TrickbenchError
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.files import experiment_of
from workbench_core.spec.experiment.records import Record
from workbench_core.store.contents import RunContents

_MOST_PROBES = 400
"""Of each layer. The file keeps them all, but a long run must not swell the window."""


class Feed(QObject):
    updated = Signal(object)
    """The new records; empty when only the state has changed."""
    ended = Signal()

    def __init__(self, path: Path, worker: Worker | None, parent: QObject) -> None:
        super().__init__(parent)
        self.path = path
        self.worker = worker
        self.contents = RunContents()
        self.error: TrickbenchError | None = None
        self.live = True
        """Until the thread has ended."""
        self._parsed: tuple[str | None, Experiment | None] = None, None
        self.preparing = ("Starting" if worker else "Opening", 0, 0)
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
        if (text := self.contents.facts.get("experiment")) != self._parsed[0]:
            try:
                self._parsed = text, experiment_of(self.contents.facts)
            except InputError:
                self._parsed = text, None
        return self._parsed[1]

    @property
    def paused(self) -> bool:
        activity = self.contents.facts.get("progress", {}).get("activity")
        return self.live and self.status == "running" and activity == "paused"

    @property
    def resumable(self) -> bool:
        return not self.live and self.status in ("stopped", "failed", "interrupted")

    def close(self) -> None:
        """A run of ours saves a checkpoint and stops; anybody else's goes on."""
        self.source.requestInterruption()
        self.source.wait()
        self.blockSignals(True)
        self.deleteLater()

    def _on_preparing(self, doing: str, done: int, total: int) -> None:
        self.preparing = doing, done, total
        self.updated.emit([])

    def _on_records(self, records: list[Record]) -> None:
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
