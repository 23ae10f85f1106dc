"""The columns of the table of runs, and Qt's model of that table."""

from datetime import datetime
from typing import Any

from PySide6.QtCore import (
    QAbstractTableModel,
    QModelIndex,
    QObject,
    QPersistentModelIndex,
    Qt,
    Signal,
)

from app.widgets.basic import plain_tooltip
from workbench_core.client.library import RunSummary
from workbench_core.client.run_names import short_names
from workbench_core.client.run_settings import later_values, setting_cell, setting_of, setting_order
from workbench_core.spec.experiment.formatting import (
    describe_duration,
    describe_metric,
    describe_named_metric,
    metric_title,
)
from workbench_core.store.tables import format_cell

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
"""The title of each fixed column, by its field of `RunSummary`. Any other field is a setting."""
_COLUMNS_BEFORE_SETTINGS = 3
_EDITABLE_FIELDS = ("name", "tags", "note")
_Role = Qt.ItemDataRole
_Index = QModelIndex | QPersistentModelIndex
_ROOT = QModelIndex()


def saved_cell(run: RunSummary, field: str) -> object:
    """A cell as it is saved to a file, where the score and the settings are plain numbers."""
    if field not in COLUMNS:
        return setting_cell(setting_of(run.settings, field))
    return run.value if field == "value" else cell_text(run, field)


def cell_text(run: RunSummary, field: str) -> str:
    if field not in COLUMNS:
        values = [setting_of(run.settings, field), *later_values(run.settings, field)]
        return " → ".join(format_cell(setting_cell(value)) for value in values)
    value = getattr(run, field)
    if field == "value":
        return "" if value is None else describe_named_metric(run.metric, value)
    if field == "modified":
        return f"{datetime.fromtimestamp(value):%Y-%m-%d %H:%M}"
    if field == "seconds":
        return describe_duration(value)
    if isinstance(value, list):
        return ", ".join(value)
    return str(value)


def sort_key(field: str, run: RunSummary) -> tuple[Any, ...]:
    """A missing score sorts below all others, and text sorts without regard to case.

    Scores of different metrics cannot be compared, so those of each metric stay together.
    """
    if field not in COLUMNS:
        return setting_order(setting_of(run.settings, field))
    value = getattr(run, field)
    if value is None:
        return False, 0
    if field == "value":
        return True, metric_title(run.metric), value
    return True, value.lower() if isinstance(value, str) else value


class RunTableModel(QAbstractTableModel):
    """A row for each run. It only reports edits; the next listing brings their result."""

    edited = Signal(object, str, str)
    """The run's path, the field, and the text that was typed."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.runs: list[RunSummary] = []
        self.fields = list(COLUMNS)
        """What each column shows: a field of `RunSummary`, or the dotted key of a setting."""
        self._short_names: list[str] = []
        self._only_metric: str | None = None
        """The metric of all the scores, if they have the same. Their column is then named so."""

    def set_runs(self, runs: list[RunSummary], setting_keys: list[str]) -> None:
        self.beginResetModel()
        self.runs = runs
        self._short_names = short_names([run.name for run in runs])
        metrics = {metric_title(run.metric) for run in runs if run.value is not None}
        self._only_metric = metrics.pop() if len(metrics) == 1 else None
        self.fields = list(COLUMNS)
        self.fields[_COLUMNS_BEFORE_SETTINGS:_COLUMNS_BEFORE_SETTINGS] = setting_keys
        self.endResetModel()

    def rowCount(self, parent: _Index = _ROOT) -> int:
        return len(self.runs)

    def columnCount(self, parent: _Index = _ROOT) -> int:
        return len(self.fields)

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = _Role.DisplayRole
    ) -> str | None:
        if role == _Role.DisplayRole and orientation == Qt.Orientation.Horizontal:
            field = self.fields[section]
            if field == "value" and self._only_metric:
                return self._only_metric
            return COLUMNS.get(field, field)
        return None

    def data(self, index: _Index, role: int = _Role.DisplayRole) -> str | None:
        run = self.runs[index.row()]
        field = self.fields[index.column()]
        if role == _Role.ToolTipRole:
            return plain_tooltip(run.problem or f"{cell_text(run, field)}\n{run.path}")
        if role == _Role.DisplayRole and field == "name":
            return self._short_names[index.row()]
        if role == _Role.DisplayRole and field == "value" and self._only_metric:
            return "" if run.value is None else describe_metric(run.metric, run.value)
        if role in (_Role.DisplayRole, _Role.EditRole):
            return cell_text(run, field)
        return None

    def flags(self, index: _Index) -> Qt.ItemFlag:
        flags = Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable
        if self.fields[index.column()] in _EDITABLE_FIELDS:
            flags |= Qt.ItemFlag.ItemIsEditable
        return flags

    def setData(self, index: _Index, value: str, role: int = _Role.EditRole) -> bool:
        if value != self.data(index, _Role.EditRole):
            self.edited.emit(self.runs[index.row()].path, self.fields[index.column()], value)
        return True
