"""The list of past runs. Choosing one replays it in the monitor."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QListWidget, QListWidgetItem, QVBoxLayout, QWidget

from app.state.library import describe_run
from app.state.workbench import Workbench
from app.widgets.basic import Note, plain_tooltip
from workbench_core.client.library import RunSummary
from workbench_core.client.run_names import short_names
from workbench_core.spec.experiment.records import Record, Reset


class RunList(QWidget):
    """The runs folder, newest first, with the run on show highlighted."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self._runs = workbench.runs
        self._paths: list[Path] = []
        self.list = QListWidget()
        self.list.setAccessibleName("Past runs")
        self.list.setFrameShape(QFrame.Shape.NoFrame)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setSpacing(3)
        self.list.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.list.itemClicked.connect(self._open)
        self.list.itemActivated.connect(self._open)
        self._hint = Note("Every run is saved, and listed here. Press Train to make the first.")
        self._hint.setMargin(8)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        column.addWidget(self._hint)
        column.addWidget(self.list, 1)
        workbench.library.listed.connect(self._show_runs)
        workbench.runs.updated.connect(self._on_records)

    def _show_runs(self, runs: list[RunSummary]) -> None:
        self.list.clear()
        self._paths = [run.path for run in runs]
        for run, name in zip(runs, short_names([run.name for run in runs]), strict=True):
            item = QListWidgetItem(describe_run(run, name), self.list)
            details = run.problem or (
                f"{run.name}\n{run.path}\n{run.steps:,} steps; the score is {run.metric}"
            )
            item.setToolTip(plain_tooltip(details))
        if runs:
            self._hint.say("Click a run to replay it.")
        self._highlight_shown_run()

    def _on_records(self, records: list[Record]) -> None:
        if any(isinstance(record, Reset) for record in records):
            self._highlight_shown_run()

    def _highlight_shown_run(self) -> None:
        shown = self._runs.shown
        if shown is not None and shown.path in self._paths:
            self.list.setCurrentRow(self._paths.index(shown.path))
        else:
            self.list.setCurrentRow(-1)

    def _open(self, item: QListWidgetItem) -> None:
        self._runs.open(self._paths[self.list.row(item)])
