"""A compact table with a column for each arm, in that arm's colour."""

from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QWidget

from app.widgets.basic import Note
from app.widgets.theme import LIGHT, Theme, blend


class Row(NamedTuple):
    title: str
    figures: Sequence[str]
    """One for each arm, or a single one for the pair."""
    is_main: bool = False


class FigureTable(QWidget):
    """It takes no room while it has no rows."""

    def __init__(self) -> None:
        super().__init__()
        self.heads: Sequence[str] = ()
        self.rows: Sequence[Row] = ()
        self._corner = ""
        self._theme = LIGHT
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setHorizontalSpacing(8)
        self._grid.setVerticalSpacing(2)
        self.hide()

    @staticmethod
    def head_style(theme: Theme, side: int) -> str:
        """The style sheet of a label that names an arm."""
        tint = blend(theme.base, theme.series[side], 0.22).name()
        return f"background: {tint}; border: none; border-bottom: 3px solid {theme.series[side]};"

    def set_theme(self, theme: Theme) -> None:
        self._theme = theme
        self.show_rows(self.heads, self.rows, self._corner)

    def show_rows(self, heads: Sequence[str], rows: Sequence[Row], corner: str = "") -> None:
        self.heads, self.rows, self._corner = heads, rows, corner
        for cell in self.findChildren(Note):
            self._grid.removeWidget(cell)
            cell.setParent(None)
            cell.deleteLater()
        theme = self._theme
        for column, share in enumerate((4, 3, 3)):
            self._grid.setColumnStretch(column, share)
        if any(len(row.figures) > 1 for row in rows):
            self._add(corner, 0, 0, f"color: {theme.muted};")
            for side, head in enumerate(heads):
                self._add(head, 0, side + 1, self.head_style(theme, side))
        for number, row in enumerate(rows, 1):
            weight = "font-weight: bold;" if row.is_main else ""
            self._add(row.title, number, 0, weight if corner else "")
            if len(row.figures) == 1:
                self._add(row.figures[0], number, 1, weight, columns=2)
                continue
            for side, figure in enumerate(row.figures):
                colour = blend(theme.series[side], theme.text, 0.3).name()  # Legible as type.
                self._add(figure, number, side + 1, f"color: {colour}; {weight}")
        self.setVisible(bool(rows))

    def _add(self, text: str, row: int, column: int, style: str, columns: int = 1) -> None:
        cell = Note(text, "plain")
        cell.setProperty("small", True)
        cell.setStyleSheet(style)
        vertical = Qt.AlignmentFlag.AlignBottom if row == 0 else Qt.AlignmentFlag.AlignVCenter
        if column > 0:
            horizontal = Qt.AlignmentFlag.AlignHCenter
        elif self.isRightToLeft():
            horizontal = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignAbsolute
        else:
            horizontal = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignAbsolute
        cell.setAlignment(horizontal | vertical)
        self._grid.addWidget(cell, row, column, 1, columns)
        cell.setVisible(bool(text))
