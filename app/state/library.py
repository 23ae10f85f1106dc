"""The runs in the runs folder, listed in the background."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path

from PySide6.QtCore import QFile, QFileSystemWatcher, QObject, Signal

from app.state.background import BackgroundTasks
from app.state.notices import Notices
from workbench_core.client.library import Library, RunSummary
from workbench_core.errors import InputError, TrickbenchError
from workbench_core.spec.experiment.formatting import describe_named_metric
from workbench_core.store.labels import set_labels
from workbench_core.store.live_folder import LiveFolder
from workbench_core.store.trimming import trim_finished_run

_LONGEST_NAME_BESIDE_DATE = 16


def describe_run(run: RunSummary, name: str | None = None) -> str:
    """Lines for a list of runs: the name with the date, and the score with the status."""
    when = f"{datetime.fromtimestamp(run.modified):%d %b %H:%M}"
    result = "" if run.value is None else f"{describe_named_metric(run.metric, run.value)} · "
    name = name or run.name
    separator = " · " if len(name) <= _LONGEST_NAME_BESIDE_DATE else "\n"
    return f"{name}{separator}{when}\n{result}{run.status}"


class RunLibrary(QObject):
    """The latest listing of the runs folder, and the runs that are selected for comparison."""

    listed = Signal(object)
    """A list of `RunSummary`, newest first."""
    folder_listed = Signal(object)
    """The same for the folder that the table of runs shows, which may be a study's."""
    selection_changed = Signal(object)
    """The paths of the selected runs."""
    selection_requested = Signal(object)
    """Asks the table of runs to select the runs at these paths."""

    def __init__(self, folder: Path, notices: Notices, parent: QObject) -> None:
        super().__init__(parent)
        self.selection: list[Path] = []
        self.selection_is_visible = False
        """Whether the table in which they are selected is on screen."""
        self.study_title = ""
        """The title of the study whose runs that table shows. Empty while it shows all runs."""
        self._library = Library(folder)
        self._shown_library = self._library
        self._notices = notices
        self._tasks = BackgroundTasks(self)
        self._all_runs: list[RunSummary] = []
        self.selection_requested.connect(self.show_all_runs)  # Before the table looks for them.

    def follow_folder(self) -> None:
        """From now on, list each run that another program begins, such as a watched script."""
        with suppress(OSError):
            self._library.folder.mkdir(parents=True, exist_ok=True)
            watcher = QFileSystemWatcher([str(self._library.folder)], self)
            watcher.directoryChanged.connect(self._look_for_new_runs)

    def _look_for_new_runs(self) -> None:
        self._tasks.submit(self._library.list, self._list_if_new, key="look for new runs")

    def _list_if_new(self, runs: list[RunSummary] | TrickbenchError) -> None:
        """Listing ends an edit in the table of runs, so it is not done for nothing."""
        known = {(run.path, run.status) for run in self._all_runs}
        if isinstance(runs, list) and any((run.path, run.status) not in known for run in runs):
            self._on_listed(runs)

    def refresh(self) -> None:
        self._tasks.submit(self._library.list, self._on_listed, key="list")
        if self._shown_library is not self._library:
            on_listed = partial(self._on_folder_listed, self._shown_library)
            self._tasks.submit(self._shown_library.list, on_listed, key="list a study")

    def show_folder(self, folder: Path, study_title: str) -> None:
        """Have the table of runs show those of one study."""
        self.study_title = study_title
        self._shown_library = Library(folder)
        self.refresh()

    def show_all_runs(self) -> None:
        if self._shown_library is not self._library:
            self.study_title = ""
            self._shown_library = self._library
            self.folder_listed.emit(self._all_runs)

    def select(self, paths: list[Path]) -> None:
        self.selection = paths
        self.selection_changed.emit(paths)

    def relabel(self, path: Path, field: str, text: str, on_done: Callable[[object], None]) -> None:
        """Set a run's `name`, `note` or `tags`. In `text`, commas separate the tags."""
        text = text.strip()
        if field == "tags":
            tags = [tag.strip() for tag in text.split(",") if tag.strip()]
            write = partial(set_labels, path, tags=tags)
        elif field == "name":
            write = partial(set_labels, path, name=text)
        else:
            write = partial(set_labels, path, note=text)
        self._tasks.submit(write, on_done, key=(path, field))

    def trim(self, paths: list[Path], on_done: Callable[[int | TrickbenchError], None]) -> None:
        """Drop the checkpoints of finished runs. `on_done` gets the number of bytes saved."""
        self._tasks.submit(lambda: sum(map(trim_finished_run, paths)), on_done)

    def move_to_trash(self, path: Path) -> None:
        """Raises `InputError` if the run is training, or its disk has no trash."""
        live = LiveFolder(path)
        if live.has_writer():
            raise InputError(f"{path.name} is still training. Stop it first.")
        for each in (path, live.path):
            if each.exists() and not QFile(str(each)).moveToTrash():
                raise InputError(
                    f"There is no trash for {path.parent}, so {path.name} stays. Delete it by hand."
                )

    def _on_listed(self, runs: list[RunSummary] | TrickbenchError) -> None:
        if isinstance(runs, list):
            self._all_runs = runs
            self.listed.emit(runs)
        self._on_folder_listed(self._library, runs)

    def _on_folder_listed(self, library: Library, runs: list[RunSummary] | TrickbenchError) -> None:
        if isinstance(runs, TrickbenchError):
            self._notices.say(f"The runs could not be listed. {runs}")
        elif library is self._shown_library:
            self.folder_listed.emit(runs)
