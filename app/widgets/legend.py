"""A plot's legend, in room of its own above or beside the data, which it so never covers."""

from typing import Literal, NamedTuple

import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter, QPen
from PySide6.QtWidgets import QApplication, QGraphicsSceneHoverEvent

from app.widgets.basic import plain_tooltip

LegendSide = Literal["top", "right"]
_MOST_ROWS_ON_TOP = 3
_THINNEST_SAMPLE = 1.6
_TOP_MARGIN = 7
"""Room for the label of the top tick."""
_SHARE_OF_WIDTH_ON_THE_RIGHT = 0.4


class _Cell(NamedTuple):
    name: str
    """Empty in the cell that counts the entries for which there is no room."""
    box: QRectF


class Legend(pg.GraphicsWidget):
    """On top, the entries flow like words. On the right, each has a row.

    It lies in a margin of the plot. Taking an axis's cell in the layout crashes Qt on closing.
    """

    hovered = Signal(str)
    """The name under the pointer. It is empty once the pointer has left."""

    def __init__(self, plot: pg.PlotItem, side: LegendSide) -> None:
        super().__init__(plot)
        self.side = side
        self.pens: dict[str, QPen] = {}
        """The pen of each entry's line, by its name."""
        self.left_out = 0
        """How many of the last entries have no room."""
        self._cells: list[_Cell] = []
        self._font = QApplication.font()
        self._colour = QColor()
        self.setAcceptHoverEvents(True)
        plot.geometryChanged.connect(self._lay_out)
        self._lay_out()

    def set_entries(self, pens: dict[str, QPen]) -> None:
        if list(pens.items()) != list(self.pens.items()):
            self.pens = pens
            self._lay_out()

    def set_style(self, font: QFont, colour: str) -> None:
        self._font = font
        self._colour = QColor(colour)
        self._lay_out()

    def paint(self, painter: QPainter, *_: object) -> None:
        metrics = QFontMetricsF(self._font)
        painter.setFont(self._font)
        for name, box in self._cells:
            text = f"and {self.left_out} more"
            if name:
                middle = box.center().y()
                pen = QPen(self.pens[name])
                pen.setWidthF(max(pen.widthF(), _THINNEST_SAMPLE))
                painter.setPen(pen)
                end = box.left() + self._sample_width - 5
                painter.drawLine(QPointF(box.left(), middle), QPointF(end, middle))
                box = box.adjusted(self._sample_width, 0, 0, 0)
                text = metrics.elidedText(name, Qt.TextElideMode.ElideMiddle, box.width())
            painter.setPen(self._colour)
            painter.drawText(box, Qt.AlignmentFlag.AlignVCenter, text)

    def hoverMoveEvent(self, event: QGraphicsSceneHoverEvent) -> None:
        pointed_at = (cell for cell in self._cells if cell.box.contains(event.pos()))
        name, box = next(pointed_at, _Cell("", QRectF()))
        needed = self._sample_width + QFontMetricsF(self._font).horizontalAdvance(name)
        self.setToolTip(plain_tooltip(name) if name and needed > box.width() else "")
        self.hovered.emit(name)

    def hoverLeaveEvent(self, event: QGraphicsSceneHoverEvent) -> None:
        self.hovered.emit("")

    @property
    def _sample_width(self) -> float:
        return 1.6 * QFontMetricsF(self._font).height()

    def _lay_out(self) -> None:
        metrics = QFontMetricsF(self._font)
        widths = {
            name: self._sample_width + metrics.horizontalAdvance(name) + 2 for name in self.pens
        }
        if self.side == "right":
            cells = self._in_a_column(widths, metrics.height() + 2)
        else:
            cells = self._in_rows(widths, metrics.height())
        if len(cells) < len(widths) and cells:
            last = cells.pop().box
            last.setWidth(max(last.width(), metrics.horizontalAdvance("and 000 more")))
            self.left_out = len(widths) - len(cells)
            cells.append(_Cell("", last))
        else:
            self.left_out = len(widths) - len(cells)
        self._cells = cells
        self.update()

    def _in_a_column(self, widths: dict[str, float], height: float) -> list[_Cell]:
        indent = 10
        plot = self.parentItem()
        room = plot.size()
        width = min(max(widths.values(), default=0), _SHARE_OF_WIDTH_ON_THE_RIGHT * room.width())
        self.setGeometry(room.width() - indent - width, _TOP_MARGIN, indent + width, room.height())
        plot.layout.setContentsMargins(1, _TOP_MARGIN, indent + width + 1, 1)
        names = list(widths)[: max(int((room.height() - _TOP_MARGIN) // height), 0)]
        return [
            _Cell(name, QRectF(indent, row * height, width, height))
            for row, name in enumerate(names)
        ]

    def _in_rows(self, widths: dict[str, float], height: float) -> list[_Cell]:
        """Even an empty legend keeps one row, so that plots side by side are equally tall."""
        plot = self.parentItem()
        indent = height
        room = max(plot.size().width() - indent, 60)
        cells = []
        left, row = 0.0, 0
        for name, width in widths.items():
            if left and left + width > room:
                if row + 1 == _MOST_ROWS_ON_TOP:
                    break
                left, row = 0, row + 1
            cells.append(_Cell(name, QRectF(left, row * height, min(width, room), height)))
            left += width + height / 2
        self.setGeometry(indent, 0, room, (row + 1) * height)
        plot.layout.setContentsMargins(1, (row + 1) * height + _TOP_MARGIN, 1, 1)
        return cells
