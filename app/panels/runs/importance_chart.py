"""A bar for each column of a table, with a whisker for its spread."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QLineF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from app.widgets.saving import TABLES, drawn_by, offer_figure, offer_saving
from app.widgets.theme import LIGHT
from workbench_core.spec.protocol.explaining import Importances
from workbench_core.store.tables import save_table
from workbench_core.studies.explaining.wording import (
    importance_axis,
    importance_table,
    importance_texts,
)

if TYPE_CHECKING:
    from app.widgets.figures.dialog import MakeFigure

_GAP = 8
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


class ImportanceChart(QWidget):
    """It is as tall as its rows. A bar goes left of the line at 0 if shuffling helped."""

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Feature importance")
        self.theme = LIGHT
        self.figures: list[str] = []
        """The text at the end of each row."""
        self._importances: Importances | None = None
        self._table: list[list[object]] = []
        self._title = ""
        self._name_width = self._figure_width = 0
        self._range = (0.0, 1.0)
        offer_figure(self, self._for_paper)
        offer_saving(self, TABLES, lambda path: save_table(path, self._table, replace=True))

    def _for_paper(self) -> "MakeFigure | None":
        importances = self._importances
        if importances is None:
            return None
        return drawn_by(lambda figures: figures.importance_figure(importances))

    @property
    def _row_height(self) -> int:
        return self.fontMetrics().height() + 8

    def show_importances(self, importances: Importances) -> None:
        columns = importances.columns
        _, title = importance_axis(importances)
        measure = self.fontMetrics().horizontalAdvance
        self._importances = importances
        self._table = importance_table(importances)
        self._title = f"{title}, ± one standard deviation"
        self.figures = [f"{mean} ± {std}" for mean, std in importance_texts(importances)]
        self._name_width = max(measure(each.name) for each in columns) + 2
        self._figure_width = max(map(measure, self.figures)) + 2 * _GAP
        low = min(0, *(each.mean - each.std for each in columns))
        high = max(0, *(each.mean + each.std for each in columns))
        self._range = (low, high if high > low else low + 1)
        self.setFixedHeight(self._row_height * (len(columns) + 1))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._importances is None:
            return
        height, metrics = self._row_height, self.fontMetrics()
        name_width = min(self._name_width, self.width() // 3)
        low, high = self._range
        unit = (self.width() - name_width - _GAP - self._figure_width) / (high - low)
        zero = name_width + _GAP - low * unit
        # Only the rows in view: there may be thousands of columns.
        first = max(event.rect().top() // height - 1, 0)
        last = min(event.rect().bottom() // height, len(self.figures) - 1)
        with QPainter(self) as painter:
            painter.setPen(QColor(self.theme.muted))
            painter.drawText(QRectF(name_width + _GAP, 0, self.width(), height), _LEFT, self._title)
            painter.drawLine(QLineF(zero, height, zero, self.height()))
            painter.setPen(QPen(QColor(self.theme.text), 1.2))
            for row in range(first, last + 1):
                column, top = self._importances.columns[row], (row + 1) * height
                name = metrics.elidedText(column.name, Qt.TextElideMode.ElideRight, name_width)
                painter.drawText(QRectF(0, top, name_width, height), _RIGHT, name)
                bar = QRectF(zero, top + 4, column.mean * unit, height - 8).normalized()
                painter.fillRect(bar, QColor(self.theme.series[0]))
                middle = top + height / 2
                start, end = (zero + (column.mean + side * column.std) * unit for side in (-1, 1))
                painter.drawLine(QLineF(start, middle, end, middle))
                for x in (start, end):
                    painter.drawLine(QLineF(x, middle - 3, x, middle + 3))
                after = QRectF(max(end, zero) + _GAP, top, self._figure_width, height)
                painter.drawText(after, _LEFT, self.figures[row])
