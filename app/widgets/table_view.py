"""A read-only table of plain text and numbers."""

from collections.abc import Sequence

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QAbstractItemView,
    QFrame,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableView,
    QTableWidget,
    QTableWidgetItem,
)

from app.widgets.basic import plain_tooltip
from app.widgets.passages import direction_of
from app.widgets.saving import TABLES, offer_saving
from workbench_core.store.tables import format_cell, save_table


def style_table(view: QTableView, name: str) -> None:
    """Make a table compact, without a grid, and selectable by rows."""
    view.setAccessibleName(name)
    view.setFrameShape(QFrame.Shape.NoFrame)
    view.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
    view.setShowGrid(False)
    view.setWordWrap(False)
    view.setTextElideMode(Qt.TextElideMode.ElideMiddle)  # Names often differ only at their ends.
    view.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
    view.verticalHeader().hide()
    view.verticalHeader().setDefaultSectionSize(view.fontMetrics().height() + 6)


class _TextCells(QStyledItemDelegate):
    """Lays each cell out in the direction of its text, and on one line unless the table wraps."""

    def initStyleOption(
        self, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex
    ) -> None:
        super().initStyleOption(option, index)
        if direction_of(option.text) == Qt.LayoutDirection.RightToLeft:
            option.direction = Qt.LayoutDirection.RightToLeft
        if not option.features & QStyleOptionViewItem.ViewItemFeature.WrapText:
            # Qt has already turned each new line into this character.
            option.text = option.text.replace("\N{LINE SEPARATOR}", " ↵ ")
            option.text = option.text.replace("\t", "⇥")  # Tabs would push the text out of sight.


class TableView(QTableWidget):
    """A table that the user can save as CSV or LaTeX. It shows `hint` while it has no rows."""

    def __init__(self, name: str, hint: str = "") -> None:
        super().__init__()
        self._hint = hint
        style_table(self, name)
        self.setItemDelegate(_TextCells(self))
        self.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        offer_saving(self, TABLES, lambda path: save_table(path, self.cells, replace=True))
        self.cells: list[Sequence[object]] = []
        """The header, and then the rows."""

    def show_rows(
        self,
        columns: Sequence[str],
        rows: Sequence[Sequence[object]],
        shown: Sequence[Sequence[object]] | None = None,
    ) -> None:
        """`shown` has the rows as they are worded on the screen, if they are saved otherwise."""
        if self.cells == [columns, *rows]:
            return
        self.cells = [columns, *rows]
        self.setColumnCount(len(columns))
        self.setRowCount(len(rows))
        self.setHorizontalHeaderLabels(list(columns))
        for row_number, row in enumerate(rows if shown is None else shown):
            for column_number, cell in enumerate(row):
                text = format_cell(cell)
                item = QTableWidgetItem(text)
                item.setToolTip(plain_tooltip(text) if len(text) > 24 else "")
                self.setItem(row_number, column_number, item)
        self.resizeColumnsToContents()
        header = self.horizontalHeader()
        header.setStretchLastSection(True)
        header.resizeSection(0, min(header.sectionSize(0), 280))

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if self._hint and not self.rowCount():
            with QPainter(self.viewport()) as painter:
                painter.setPen(self.palette().placeholderText().color())
                flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(self.viewport().rect(), flags, self._hint)

    def fit(self) -> None:
        """Become as tall as the rows, for a panel that scrolls as a whole."""
        self.setFixedHeight(self.verticalHeader().defaultSectionSize() * (self.rowCount() + 2))
