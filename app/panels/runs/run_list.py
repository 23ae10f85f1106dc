"""The list of past runs. Choosing one replays it in the monitor."""

from datetime import datetime
from pathlib import Path

from PySide6.QtCore import QObject, Qt, QThread, Signal
from PySide6.QtWidgets import QFrame, QListWidget, QListWidgetItem, QVBoxLayout, QWidget

from app.widgets.basic import Note, plain_tooltip
from workbench_core.client.library import Library, RunSummary
from workbench_core.spec.experiment.formatting import describe_metric


def describe_run(run: RunSummary) -> str:
    result = "" if run.value is None else f"  ·  {describe_metric(run.metric, run.value)}"
    when = f"{datetime.fromtimestamp(run.modified):%d %b %H:%M}"
    return f"{run.name}{result}\n{when}  ·  {run.status}"


class _Scan(QThread):
    listed = Signal(object)

    def __init__(self, folder: Path, parent: QObject) -> None:
        super().__init__(parent)
        self._library = Library(folder)

    def run(self) -> None:
        self.listed.emit(self._library.list())


class RunList(QWidget):
    chosen = Signal(object)
    """The run's path."""
    listed = Signal(object)

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.list = QListWidget()
        self.list.setAccessibleName("Past runs")
        self.list.setFrameShape(QFrame.Shape.NoFrame)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setSpacing(3)
        self.list.itemClicked.connect(self._choose)
        self.list.itemActivated.connect(self._choose)
        self._hint = Note("Every run is saved, and listed here. Press Train to make the first.")
        self._hint.setMargin(8)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        column.addWidget(self._hint)
        column.addWidget(self.list, 1)
        self._scan = _Scan(folder, self)
        self._scan.listed.connect(self._show)
        self._scan.listed.connect(self.listed)
        self._scan.finished.connect(self._scan_again)
        self._stale = False
        self._marked: Path | None = None

    def refresh(self) -> None:
        self._stale = self._scan.isRunning()
        self._scan.start()

    def mark(self, path: Path | None) -> None:
        """Highlight the run that is on show."""
        self._marked = path
        paths = [self._path(self.list.item(row)) for row in range(self.list.count())]
        self.list.setCurrentRow(paths.index(path) if path in paths else -1)

    def shut_down(self) -> None:
        self._stale = False
        self._scan.wait()

    def _scan_again(self) -> None:
        if self._stale:
            self._scan.wait()
            self.refresh()

    def _show(self, runs: list[RunSummary]) -> None:
        self.list.clear()
        for run in runs:
            item = QListWidgetItem(describe_run(run), self.list)
            item.setData(Qt.ItemDataRole.UserRole, str(run.path))
            details = run.problem or f"{run.path}\n{run.steps:,} steps; the figure is {run.metric}"
            item.setToolTip(plain_tooltip(details))
        if runs:
            self._hint.say("Click a run to replay it.")
        self.mark(self._marked)

    def _choose(self, item: QListWidgetItem) -> None:
        self.chosen.emit(self._path(item))

    def _path(self, item: QListWidgetItem) -> Path:
        return Path(item.data(Qt.ItemDataRole.UserRole))
