"""Draws a histogram table as ridges: one for each probe, the newest in front."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor, QPainter, QPolygonF

from app.widgets.theme import Theme, blend
from workbench_core.store.contents import Table

MOST_RIDGES = 20


class Ridges(pg.GraphicsObject):
    """Values run along x and steps along y, which the plot turns to point downwards."""

    def __init__(self) -> None:
        super().__init__()
        self.shapes: list[tuple[QPolygonF, QColor]] = []
        self._outline = QColor()
        self._bounds = QRectF()

    def show_table(self, table: Table | None, colour: str, theme: Theme) -> None:
        self.prepareGeometryChange()
        self.shapes = []
        self._bounds = QRectF()
        self._outline = QColor(colour)
        if table is not None:
            rows = np.unique(np.linspace(0, len(table) - 1, MOST_RIDGES).round().astype(int))
            steps, counts = table["step"][rows], table["counts"][rows]
            low, high = table["low"][rows], table["high"][rows]
            # A constant has no width of its own, so it gets a sliver of the plot's.
            high = np.maximum(high, low + ((high.max() - low.min()) or 1) / 100)
            # Without the square root, a ReLU's spike at zero would flatten all the rest.
            heights = np.sqrt(counts / np.maximum(counts.max(axis=1, keepdims=True), 1))
            heights *= max(steps[-1] - steps[0], 1) * max(0.16, 1.6 / len(rows))
            centres = (np.arange(counts.shape[1]) + 0.5) / counts.shape[1]
            for index, step in enumerate(steps):
                xs = low[index] + np.r_[0, centres, 1] * (high[index] - low[index])
                ys = step - np.r_[0, heights[index], 0]
                polygon = QPolygonF([QPointF(x, y) for x, y in zip(xs, ys, strict=True)])
                fill = blend(theme.base, colour, 0.1 + 0.45 * (index + 1) / len(rows))
                self.shapes.append((polygon, fill))
                self._bounds |= polygon.boundingRect()
        self.informViewBoundsChanged()
        self.update()

    def boundingRect(self) -> QRectF:
        return self._bounds

    def dataBounds(self, axis: int, **_: object) -> tuple[float, float] | None:
        box = self._bounds
        if box.isNull():
            return None
        return (box.top(), box.bottom()) if axis else (box.left(), box.right())

    def paint(self, painter: QPainter, *_: object) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(pg.mkPen(self._outline))
        for polygon, fill in self.shapes:
            painter.setBrush(fill)
            painter.drawPolygon(polygon)
