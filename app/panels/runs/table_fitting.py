"""Keeps every column of a table of sentences or long names in view."""

from collections.abc import Sequence

from PySide6.QtWidgets import QHeaderView

from app.widgets.table_view import TableView

_WIDEST_COLUMN = 180
_PADDING = 12


def show_fitted(table: TableView, titles: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Narrow columns get the room that they need, and wide ones share what is left."""
    header = table.horizontalHeader()
    header.setSectionResizeMode(QHeaderView.ResizeMode.Interactive)
    table.show_rows(titles, rows)
    header.setStretchLastSection(False)
    table.resizeColumnsToContents()
    widths = [header.sectionSize(column) + _PADDING for column in range(len(titles))]
    for column, width in enumerate(widths):
        header.resizeSection(column, min(width, _WIDEST_COLUMN))
        if width > _WIDEST_COLUMN:
            header.setSectionResizeMode(column, QHeaderView.ResizeMode.Stretch)
    header.setStretchLastSection(max(widths, default=0) <= _WIDEST_COLUMN)
