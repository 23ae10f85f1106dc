"""Finds the runs that were left on hosts, and attaches to them or gives up on them."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QTimer

from app.state.background import BackgroundTasks
from app.state.feed import RunFeed
from app.state.library import RunLibrary
from app.state.notices import Notices
from app.state.runs import RunController
from workbench_core.client.hosts.ssh import HostUnreachable
from workbench_core.client.hosts.worker import forget_host
from workbench_core.errors import TrickbenchError
from workbench_core.store.live_folder import LiveFolder
from workbench_core.store.ticket import runs_on_hosts
from workbench_core.studies.jobs import JobFolder
from workbench_core.studies.queue import list_jobs

_RETRY_MS = 60_000


class HostedRuns(QObject):
    """Commands on the runs that are still on a host."""

    def __init__(
        self, runs: RunController, library: RunLibrary, notices: Notices, tasks: BackgroundTasks
    ) -> None:
        super().__init__(runs)
        self._runs = runs
        self._library = library
        self._notices = notices
        self._tasks = tasks
        self._to_give_up: set[Path] = set()
        self._reported: set[Path] = set()
        """The runs whose host was out of reach, as the user has been told."""
        self._retry = QTimer(self, singleShot=True, interval=_RETRY_MS)
        self._retry.timeout.connect(self._attach_again)
        runs.ended.connect(self._on_end)

    @property
    def can_give_up(self) -> bool:
        """Whether the run on show is on a host, and neither heard from nor another program's."""
        feed = self._runs.shown
        if feed is None:
            return False
        if feed.live:
            return feed.is_cut_off and feed.worker is not None
        return feed.status == "detached"

    def attach_all(self) -> None:
        """Attach to each run that nothing else follows, and show the latest if no run is shown."""
        self._tasks.submit(partial(_unattended_runs, self._runs.folder), self._attach_to)

    def attach_shown(self) -> None:
        if feed := self._runs.shown:
            self._runs.attach(feed.path)
            self._runs.open(feed.path)

    def give_up(self, path: Path) -> None:
        """Make the run an ordinary interrupted one, for when its host is gone for good."""
        if self._runs.let_go(path):
            self._to_give_up.add(path)  # Once the window no longer holds its lock.
        else:
            self._tasks.submit(partial(forget_host, path), partial(self._on_given_up, path))

    def _attach_again(self) -> None:
        def still_waiting() -> list[Path]:
            return [path for path in _unattended_runs(self._runs.folder) if path in waiting]

        waiting = set(self._reported)
        self._tasks.submit(still_waiting, self._attach_to)

    def _attach_to(self, paths: list[Path] | TrickbenchError) -> None:
        if isinstance(paths, TrickbenchError):
            self._notices.say(f"The runs on hosts could not be listed. {paths}")
            return
        for path in paths:
            self._runs.attach(path)
        if paths and self._runs.shown is None:
            self._runs.open(paths[-1])

    def _on_end(self, feed: RunFeed) -> None:
        if feed.path in self._to_give_up:
            self._to_give_up.remove(feed.path)
            self.give_up(feed.path)
            return
        is_unreachable = isinstance(feed.error, HostUnreachable)
        is_news = not (is_unreachable and feed.path in self._reported)
        if is_unreachable:
            self._reported.add(feed.path)
            self._retry.start()
        if feed.host and feed.error is not None and feed is not self._runs.shown and is_news:
            self._notices.say(f"{feed.path.name}: {feed.error}")

    def _on_given_up(self, path: Path, result: object) -> None:
        if isinstance(result, TrickbenchError):
            self._notices.say(str(result))
        else:
            self._runs.open(path)
            self._library.refresh()


def _unattended_runs(folder: Path) -> list[Path]:
    """The oldest comes first. The queue attaches to the runs of its open jobs itself."""
    queued = {Path(row.run) for row in list_jobs(JobFolder()) if row.is_open and row.run}
    paths = [path for path in runs_on_hosts(folder) if path not in queued]
    unattended = [path for path in paths if not LiveFolder(path).has_writer()]
    return sorted(unattended, key=lambda path: LiveFolder(path).ticket.stat().st_mtime)
