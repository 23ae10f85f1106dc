"""Horizontal bars with a name on the left and a figure on the right."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from PySide6.QtCore import QRect, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from app.widgets.saving import drawn_by, offer_figure
from app.widgets.theme import LIGHT

if TYPE_CHECKING:
    from app.widgets.figures.dialog import MakeFigure


@dataclass(frozen=True)
class Bar:
    """One row of a `BarChart`. `figure` is the text to its right."""

    name: str
    parts: tuple[float, ...]
    """The lengths that are stacked, one for each entry of the legend."""
    figure: str


class BarChart(QWidget):
    """Stacked bars below a legend. The chart is as tall as its rows."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        offer_figure(self, self._for_paper)
        self.theme = LIGHT
        self.bars: list[Bar] = []
        self._legend: tuple[str, ...] = ()
        self._longest = 1.0
        self._name_width = 0
        self._figure_width = 0

    @property
    def _row_height(self) -> int:
        return self.fontMetrics().height() + 3

    def show_bars(self, bars: list[Bar], legend: tuple[str, ...]) -> None:
        measure = self.fontMetrics().horizontalAdvance
        self.bars = bars
        self._legend = legend
        self._longest = max((sum(bar.parts) for bar in bars), default=0) or 1
        self._name_width = max((measure(bar.name) for bar in bars), default=0) + 2
        self._figure_width = max((measure(bar.figure) for bar in bars), default=0) + 8
        self.setFixedHeight(self._row_height * (len(bars) + 1) if bars else 0)
        self.update()

    def _for_paper(self) -> "MakeFigure | None":
        """All the rows, including those that are scrolled out of view."""
        rows, legend = [(bar.name, bar.parts, bar.figure) for bar in self.bars], self._legend
        name = self.accessibleName()
        return drawn_by(lambda figures: figures.bars_figure(rows, legend, name)) if rows else None

    def paintEvent(self, event: QPaintEvent) -> None:
        row_height = self._row_height
        metrics = self.fontMetrics()
        colours = self.theme.series
        name_width = min(self._name_width, self.width() // 3)
        room = self.width() - name_width - 6 - self._figure_width
        left = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
        right = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        with QPainter(self) as painter:
            painter.setPen(QColor(self.theme.text))
            x = 0.0
            for title, colour in zip(self._legend, colours, strict=False):
                painter.fillRect(QRectF(x, row_height / 2 - 4, 8, 8), QColor(colour))
                painter.drawText(QRectF(x + 12, 0, self.width(), row_height), left, title)
                x += metrics.horizontalAdvance(title) + 24
            # Only the rows in view: there may be thousands of classes.
            first = max(event.rect().top() // row_height - 1, 0)
            last = event.rect().bottom() // row_height
            for row, bar in enumerate(self.bars[first : last + 1], first + 1):
                name = metrics.elidedText(bar.name, Qt.TextElideMode.ElideRight, name_width)
                painter.drawText(QRect(0, row * row_height, name_width, row_height), right, name)
                x = name_width + 6
                for part, colour in zip(bar.parts, colours, strict=False):
                    width = room * part / self._longest
                    painter.fillRect(
                        QRectF(x, row * row_height + 3, width, row_height - 6), QColor(colour)
                    )
                    x += width
                painter.drawText(
                    QRectF(x + 5, row * row_height, self.width(), row_height), left, bar.figure
                )
