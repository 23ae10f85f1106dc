"""All the runs as a table: search, sort, label, trash, and select some to compare."""

from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import (
    QAbstractTableModel,
    QFile,
    QItemSelection,
    QItemSelectionModel,
    QModelIndex,
    QPersistentModelIndex,
    Qt,
    Signal,
)
from PySide6.QtWidgets import (
    QAbstractItemView,
    QHBoxLayout,
    QLineEdit,
    QMenu,
    QPushButton,
    QTableView,
    QVBoxLayout,
    QWidget,
)

from app.state.background import Errands
from app.widgets.basic import Note, plain_tooltip
from app.widgets.saving import TABLES, offer_saving
from app.widgets.table_view import style_table
from workbench_core.client.library import RunSummary
from workbench_core.errors import TrickbenchError
from workbench_core.spec.experiment.formatting import describe_duration, describe_metric
from workbench_core.store.labels import set_labels
from workbench_core.store.live_folder import LiveFolder
from workbench_core.store.tables import save_table

COLUMNS = {
    "name": "Name",
    "value": "Score",
    "status": "Status",
    "tags": "Tags",
    "note": "Note",
    "modified": "Date",
    "steps": "Steps",
    "seconds": "Time",
    "model": "Model",
    "tricks": "Tricks",
}
_FIELDS, _LABELS = list(COLUMNS), ("name", "tags", "note")
_Role = Qt.ItemDataRole
_Index = QModelIndex | QPersistentModelIndex
_NOWHERE = QModelIndex()


def _text(run: RunSummary, field: str) -> str:
    value = getattr(run, field)
    if field == "value":
        return "" if value is None else describe_metric(run.metric, value)
    if field == "modified":
        return f"{datetime.fromtimestamp(value):%Y-%m-%d %H:%M}"
    return (
        describe_duration(value)
        if field == "seconds"
        else ", ".join(value)
        if isinstance(value, list)
        else str(value)
    )


class _Runs(QAbstractTableModel):
    labelled = Signal(object, str, str)

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.runs: list[RunSummary] = []

    def rowCount(self, parent: _Index = _NOWHERE) -> int:
        return len(self.runs)

    def columnCount(self, parent: _Index = _NOWHERE) -> int:
        return len(COLUMNS)

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = _Role.DisplayRole
    ) -> Any:
        return (
            COLUMNS[_FIELDS[section]]
            if role == _Role.DisplayRole and orientation == Qt.Orientation.Horizontal
            else None
        )

    def data(self, index: _Index, role: int = _Role.DisplayRole) -> Any:
        run, field = self.runs[index.row()], _FIELDS[index.column()]
        if role == _Role.ToolTipRole:
            return plain_tooltip(run.problem or f"{_text(run, field)}\n{run.path}")
        return _text(run, field) if role in (_Role.DisplayRole, _Role.EditRole) else None

    def flags(self, index: _Index) -> Qt.ItemFlag:
        usual = Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable
        return usual | Qt.ItemFlag.ItemIsEditable if _FIELDS[index.column()] in _LABELS else usual

    def setData(self, index: _Index, value: Any, role: int = _Role.EditRole) -> bool:
        if value != self.data(index):
            self.labelled.emit(self.runs[index.row()].path, _FIELDS[index.column()], value)
        return True


class RunTable(QWidget):
    selected = Signal(object)
    """The paths of the selected runs."""
    chosen = Signal(object)
    reuse_wanted = Signal(object)
    changed = Signal()
    """Files have changed, and should be listed again."""

    def __init__(self, errands: Errands) -> None:
        super().__init__()
        self._errands, self._model = errands, _Runs(self)
        self._all: list[RunSummary] = []
        self._filling = False
        self._announced: list[tuple[Path, float, int]] = []
        self.search = QLineEdit(
            placeholderText="Search names, tags, notes and tricks", clearButtonEnabled=True
        )
        self.search.setAccessibleName("Search the runs")
        self.search.textChanged.connect(self._fill)
        self.view = self._make_view()
        self.message = Note("Every run is listed here. Select some to compare them.")
        self.menu = QMenu("R&uns", self)
        self.menu.addAction("Show in the monitor", partial(self._with_current, self.chosen))
        self.menu.addAction(
            "Reopen as an experiment", partial(self._with_current, self.reuse_wanted)
        )
        for text, field in (
            ("Rename", "name"),
            ("Edit the tags", "tags"),
            ("Edit the note", "note"),
        ):
            self.menu.addAction(text, partial(self._edit, field))
        self.menu.addAction("Move to the trash", self.trash)
        self.view.addActions(self.menu.actions())
        offer_saving(self.view, TABLES, self.save)
        button = QPushButton("Selected")
        button.setMenu(self.menu)
        head = QHBoxLayout()
        head.addWidget(self.search, 1)
        head.addWidget(button)
        column = QVBoxLayout(self)
        column.setContentsMargins(8, 6, 8, 0)
        column.addLayout(head)
        column.addWidget(self.message)
        column.addWidget(self.view, 1)
        self._model.labelled.connect(self._label)

    def _make_view(self) -> QTableView:
        view = QTableView()
        view.setModel(self._model)
        style_table(view, "All runs")
        view.setEditTriggers(QAbstractItemView.EditTrigger.EditKeyPressed)
        header = view.horizontalHeader()
        header.setSortIndicatorShown(True)
        header.setSortIndicator(_FIELDS.index("modified"), Qt.SortOrder.DescendingOrder)
        header.sortIndicatorChanged.connect(self._fill)
        for place, width in enumerate((230, 66, 80, 90, 110, 124, 60, 76, 100, 300)):
            header.resizeSection(place, width)
        view.doubleClicked.connect(partial(self._with_current, self.chosen))
        view.selectionModel().selectionChanged.connect(self._announce)
        return view

    @property
    def runs(self) -> list[RunSummary]:
        return self._model.runs

    @property
    def paths(self) -> list[Path]:
        rows = [index.row() for index in self.view.selectionModel().selectedRows()]
        return [self.runs[row].path for row in sorted(rows)]

    def show_runs(self, runs: list[RunSummary]) -> None:
        if runs != self._all and self.view.state() != QAbstractItemView.State.EditingState:
            self._all = runs
            self._fill()

    def save(self, path: Path) -> None:
        rows = (
            [run.value if f == "value" else _text(run, f) for f in _FIELDS] for run in self.runs
        )
        save_table(path, [list(COLUMNS.values()), *rows], replace=True)

    def trash(self) -> None:
        for path in self.paths:
            live = LiveFolder(path)
            if live.has_writer():
                self.message.say(f"{path.name} is still training. Stop it first.", "error")
            elif not all(
                QFile(str(each)).moveToTrash() for each in (path, live.path) if each.exists()
            ):
                self.message.say(
                    f"There is no trash for {path.parent}, so {path.name} stays. Delete "
                    "it by hand.",
                    "error",
                )
        self.changed.emit()

    def _fill(self) -> None:
        header, before = self.view.horizontalHeader(), set(self.paths)
        field, down = (
            _FIELDS[header.sortIndicatorSection()],
            header.sortIndicatorOrder() == Qt.SortOrder.DescendingOrder,
        )

        def order(run: RunSummary) -> tuple[bool, Any]:
            value = getattr(run, field)
            return (
                (False, 0)
                if value is None
                else (True, value.lower() if isinstance(value, str) else value)
            )

        self._filling = True
        self._model.beginResetModel()
        self._model.runs = sorted(
            (run for run in self._all if run.matches(self.search.text())), key=order, reverse=down
        )
        self._model.endResetModel()
        selection = QItemSelection()
        for row in (row for row, run in enumerate(self.runs) if run.path in before):
            selection.select(self._model.index(row, 0), self._model.index(row, len(COLUMNS) - 1))
        self.view.selectionModel().select(selection, QItemSelectionModel.SelectionFlag.Select)
        self._filling = False
        self._announce()

    def _announce(self) -> None:
        """Of new runs, or of new contents of those selected; not of every fresh listing."""
        paths = set(self.paths)
        now = [(run.path, run.modified, run.steps) for run in self.runs if run.path in paths]
        if not self._filling and now != self._announced:
            self._announced = now
            self.selected.emit(self.paths)

    def _with_current(self, signal: Any, *_: object) -> None:
        for path in self.paths[:1]:
            signal.emit(path)

    def _edit(self, field: str) -> None:
        for index in self.view.selectionModel().selectedRows(_FIELDS.index(field))[:1]:
            self.view.scrollTo(index)
            self.view.edit(index)

    def _label(self, path: Path, field: str, text: str) -> None:
        value = (
            [tag.strip() for tag in text.split(",") if tag.strip()]
            if field == "tags"
            else text.strip()
        )
        self._errands.do((path, field), partial(set_labels, path, **{field: value}), self._labelled)

    def _labelled(self, result: object) -> None:
        self.message.say(str(result) if isinstance(result, TrickbenchError) else "", "error")
        self.changed.emit()
