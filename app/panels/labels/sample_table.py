"""A long table with one or two samples in each row, whose pictures are fetched as it scrolls."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from PySide6.QtCore import (
    QAbstractTableModel,
    QModelIndex,
    QPersistentModelIndex,
    QSize,
    Qt,
    Signal,
)
from PySide6.QtGui import QIcon, QKeyEvent, QPaintEvent, QPixmap
from PySide6.QtWidgets import QAbstractItemView, QHeaderView, QTableView

from app.state.sample_views import SampleViews
from app.widgets.basic import plain_tooltip
from app.widgets.picture import to_image
from app.widgets.table_view import style_table
from workbench_core.spec.protocol.labels import ListedSample

Index = QModelIndex | QPersistentModelIndex
_PICTURE_SIDE = 52
_ROWS_AHEAD = 12


@dataclass(frozen=True)
class Column:
    """One column. Its functions take the number of a row."""

    title: str
    text: Callable[[int], str]
    sample: Callable[[int], ListedSample] | None = None
    """If it names a sample, that sample. It then has its picture, and takes the spare width."""
    characters: int = 10
    """The width of any other column."""


class _Rows(QAbstractTableModel):
    def __init__(self, columns: Sequence[Column], views: SampleViews, parent: QTableView) -> None:
        super().__init__(parent)
        self.count = 0
        self._columns = columns
        self._views = views

    def rowCount(self, parent: Index = QModelIndex()) -> int:  # noqa: B008 - Qt's own signature
        return 0 if parent.isValid() else self.count

    def columnCount(self, parent: Index = QModelIndex()) -> int:  # noqa: B008
        return len(self._columns)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> object:
        if role == Qt.ItemDataRole.DisplayRole and orientation == Qt.Orientation.Horizontal:
            return self._columns[section].title
        return None

    def data(self, index: Index, role: int = 0) -> object:
        column = self._columns[index.column()]
        if role == Qt.ItemDataRole.DisplayRole:
            return column.text(index.row())
        if role == Qt.ItemDataRole.ToolTipRole:
            row = index.row()
            return plain_tooltip(column.sample(row).path if column.sample else column.text(row))
        if role == Qt.ItemDataRole.DecorationRole and column.sample is not None:
            return self._icon(column.sample(index.row()))
        return None

    def _icon(self, sample: ListedSample) -> QIcon | None:
        view = self._views.get(sample.index)
        if view is None or view.image is None:
            return None
        image = to_image(view.image.to_array()).scaled(
            _PICTURE_SIDE,
            _PICTURE_SIDE,
            Qt.AspectRatioMode.KeepAspectRatioByExpanding,
            Qt.TransformationMode.SmoothTransformation,
        )
        left, top = (image.width() - _PICTURE_SIDE) // 2, (image.height() - _PICTURE_SIDE) // 2
        pixmap = QPixmap.fromImage(image.copy(left, top, _PICTURE_SIDE, _PICTURE_SIDE))
        icon = QIcon(pixmap)
        icon.addPixmap(pixmap, QIcon.Mode.Selected)  # Or Qt would tint it.
        return icon


class SampleTable(QTableView):
    """Several rows can be selected. A letter key is handed on, for the panel to act upon."""

    selection_changed = Signal()
    letter_pressed = Signal(str)

    def __init__(self, name: str, columns: Sequence[Column], views: SampleViews) -> None:
        super().__init__()
        self._columns = columns
        self._views = views
        self._rows = _Rows(columns, views, self)
        self.setModel(self._rows)
        style_table(self, name)
        self.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        self.setTabKeyNavigation(False)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setIconSize(QSize(_PICTURE_SIDE, _PICTURE_SIDE))
        header = self.horizontalHeader()
        header.setHighlightSections(False)
        for number, column in enumerate(columns):
            if column.sample is not None:
                header.setSectionResizeMode(number, QHeaderView.ResizeMode.Stretch)
            else:
                width = self.fontMetrics().horizontalAdvance("n" * column.characters)
                header.resizeSection(number, width + 12)
        self.selectionModel().selectionChanged.connect(self.selection_changed)
        views.arrived.connect(self._on_views)

    @property
    def count(self) -> int:
        return self._rows.count

    def set_count(self, count: int) -> None:
        self._rows.beginResetModel()
        self._rows.count = count
        self._rows.endResetModel()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 8)
        if count:
            self.selectRow(0)

    def selected_rows(self) -> list[int]:
        return sorted(index.row() for index in self.selectionModel().selectedRows())

    def samples_in(self, row: int) -> list[ListedSample]:
        return [column.sample(row) for column in self._columns if column.sample is not None]

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        first = max(self.rowAt(0), 0)
        in_view = self.viewport().height() // self.verticalHeader().defaultSectionSize()
        rows = [self.currentIndex().row(), *range(first, first + in_view + _ROWS_AHEAD)]
        present = (row for row in rows if 0 <= row < self.count)
        self._views.want(sample.index for row in present for sample in self.samples_in(row))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        is_letter = Qt.Key.Key_A <= event.key() <= Qt.Key.Key_Z
        if is_letter and event.modifiers() == Qt.KeyboardModifier.NoModifier:
            self.letter_pressed.emit(chr(event.key()))
        else:
            super().keyPressEvent(event)

    def _on_views(self) -> None:
        """The rows grow once the samples turn out to be pictures."""
        row = max(self.rowAt(0), 0)
        if self.count and (view := self._views.get(self.samples_in(row)[0].index)) and view.image:
            self.verticalHeader().setDefaultSectionSize(_PICTURE_SIDE + 4)
        self.viewport().update()
