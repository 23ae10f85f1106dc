"""Starts, resumes and opens runs, and keeps one worker warm so that Train answers at once."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from app.state.feed import RunFeed
from workbench_core.client.hosts.worker import HostWorker
from workbench_core.client.worker import Worker
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.records import Record, Reset
from workbench_core.store.run import new_run_path


class RunController(QObject):
    """Knows the run on show and the run in training, which may be two different runs."""

    updated = Signal(object)
    """New records of the run on show; empty when only a state has changed."""
    ended = Signal(object)
    """A `RunFeed` that has come to its end."""
    started = Signal()
    """The run that this window trains has written its file."""

    def __init__(self, folder: Path, parent: QObject) -> None:
        super().__init__(parent)
        self.folder = folder
        self.shown: RunFeed | None = None
        self.training: RunFeed | None = None
        """The run that this window's worker is training. It need not be the one on show."""
        self._attached: dict[Path, RunFeed] = {}
        """Runs on hosts that this window brings home, and that do not keep Train waiting."""
        self._warm_worker: Worker | None = None

    @property
    def controlled(self) -> RunFeed | None:
        """The run that Pause, Step and Stop go to."""
        if self.shown and self.shown.live and self.shown.status == "running":
            return self.training if self.shown.watched else self.shown
        return self.training

    @property
    def training_here(self) -> RunFeed | None:
        """`training`, unless it is on a host and so leaves this machine free."""
        on_a_host = self.training is not None and isinstance(self.training.worker, HostWorker)
        return None if on_a_host else self.training

    @property
    def is_watching(self) -> bool:
        """Whether the run on show is one that the user's own script is training."""
        return self.shown is not None and self.shown.live and self.shown.watched is not None

    @property
    def paused(self) -> bool:
        return self.controlled is not None and self.controlled.paused

    @property
    def shows_a_run(self) -> bool:
        """Whether a run is on show, and its first records have come."""
        return self.shown is not None and self.shown.status is not None

    @property
    def can_resume(self) -> bool:
        return self.training is None and self.shown is not None and self.shown.resumable

    def warm_up(self) -> None:
        # Not during a run: importing torch would take seconds of CPU from it.
        if self.training is None and self._warm_worker is None:
            self._warm_worker = Worker(background=True)

    def train(
        self, experiment: Experiment, single_step: bool = False, host: str | None = None
    ) -> None:
        self._begin(new_run_path(self.folder, experiment.name), experiment, single_step, host)

    def resume(
        self, data: Sequence[Path] = (), host: str | None = None, device: str | None = None
    ) -> None:
        """Resume the run on show. `data` and `device` are as in `Worker.begin`."""
        if self.shown is not None:
            self._begin(
                self.shown.path,
                experiment=None,
                single_step=False,
                host=host,
                data=data,
                device=device,
            )

    def attach(self, path: Path) -> None:
        """Follow a run that was left on a host, until it has come home."""
        if path not in self._attached:
            self._attached[path] = self._follow(path, HostWorker.attach(path))

    def let_go(self, path: Path) -> bool:
        """Stop following a run on a host, which `ended` then reports. False if it was not."""
        if feed := self._attached.get(path):
            feed.source.requestInterruption()
        return feed is not None

    def open(self, path: Path) -> None:
        if self.training is not None and self.training.path == path:
            self._show(self.training)
        else:
            self._show(self._attached.get(path) or self._follow(path, None))

    def send(self, command: str) -> None:
        if feed := self.controlled:
            feed.source.send(command)

    def toggle_pause(self) -> None:
        self.send("continue" if self.paused else "pause")

    def shut_down(self) -> None:
        for feed in {self.shown, self.training, *self._attached.values()}:
            if feed is not None:
                feed.close()
        self._attached.clear()
        if self._warm_worker is not None:
            self._warm_worker.kill()
        self.shown = self.training = self._warm_worker = None

    def _begin(
        self,
        path: Path,
        experiment: Experiment | None,
        single_step: bool,
        host: str | None,
        data: Sequence[Path] = (),
        device: str | None = None,
    ) -> None:
        """With no experiment, the run at `path` is resumed."""
        if self.training is not None:
            return
        worker = HostWorker(host) if host else self._take_warm_worker()
        worker.begin(path, experiment, single_step, data, device)
        self.training = self._follow(path, worker)
        if experiment is None and self.shown is not None:
            self.training.contents = self.shown.contents  # Still there if resuming is refused.
        self._show(self.training)

    def _take_warm_worker(self) -> Worker:
        worker = self._warm_worker
        self._warm_worker = None
        if worker is not None and not worker.alive:
            worker.kill()
            worker = None
        return worker or Worker(background=True)

    def _follow(self, path: Path, worker: Worker | HostWorker | None) -> RunFeed:
        feed = RunFeed(path, worker, self)
        feed.updated.connect(self._on_update)
        feed.ended.connect(self._on_end)
        return feed

    def _show(self, feed: RunFeed) -> None:
        kept = (feed, self.training, *self._attached.values())
        if self.shown is not None and self.shown not in kept:
            self.shown.close()
        self.shown = feed
        self.updated.emit([Reset()])

    def _on_update(self, records: list[Record]) -> None:
        feed = self.sender()
        assert isinstance(feed, RunFeed)
        if feed is self.training and feed.is_cut_off:  # The host may be away for days.
            self._attached[feed.path] = feed
            self.training = None
        if self._supersedes_shown(feed):
            self._show(feed)
        else:
            self.updated.emit(records if feed is self.shown else [])
        if feed.worker is not None and records and isinstance(records[0], Reset):
            self.started.emit()

    def _supersedes_shown(self, feed: RunFeed) -> bool:
        """Whether it has just attached to the run that is on show as left on its host."""
        shown = self.shown
        if shown is None or shown is feed or shown.path != feed.path:
            return False
        return self._attached.get(feed.path) is feed and feed.status not in (None, "detached")

    def _on_end(self) -> None:
        feed = self.sender()
        assert isinstance(feed, RunFeed)
        if feed is self.training:
            self.training = None
            self.warm_up()
            if feed.error is not None:
                self._show(feed)
        elif self._attached.get(feed.path) is feed:
            del self._attached[feed.path]
        self.ended.emit(feed)
        self.updated.emit([])
        if feed is not self.shown:
            feed.close()
