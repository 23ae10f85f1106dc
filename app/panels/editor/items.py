"""How nodes and edges are painted."""

from itertools import pairwise
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QPainter, QPainterPath, QPainterPathStroker, QPen
from PySide6.QtWidgets import (
    QGraphicsItem,
    QGraphicsPathItem,
    QGraphicsRectItem,
    QStyleOptionGraphicsItem,
    QWidget,
)

from app.panels.editor.layout import HEADER, Edge, Point
from app.widgets.theme import Theme, blend
from workbench_core.spec.experiment.boxes import Box
from workbench_core.spec.experiment.formatting import describe_bytes, describe_count

_COLOURS = {"weights": 0, "activation": 1, "norm": 2, "pool": 3, "sequence": 4, "merge": 5}
_MIDDLE = Qt.AlignmentFlag.AlignVCenter
PORT = 9
"""How near the middle of a node's lower border a drag starts an edge."""


class Look(NamedTuple):
    title: str
    kind: str
    family: str
    badge: str
    tone: str
    """`fault`, `trouble` for a badge about training, or empty."""
    opened: bool
    port: bool
    theme: Theme


def describe_figures(box: Box) -> str:
    parts = [f"{describe_count(box.parameters)} par"] * bool(box.parameters)
    parts += [f"{describe_count(box.flops)} FLOP"] * bool(box.flops)
    return " · ".join(parts + [describe_bytes(box.bytes)] * (box.shape is not None))


def smaller(font: QFont) -> QFont:
    font = QFont(font)
    font.setPointSizeF(font.pointSizeF() * 0.82)
    return font


class NodeItem(QGraphicsRectItem):
    def __init__(self, key: str, font: QFont) -> None:
        super().__init__()
        self.key, self._font, self._small = key, font, smaller(font)
        self.look: Look | None = None
        self.box = Box(key, "", "")
        self.home = (0.0, 0.0, 0.0, 0.0)
        """Where the layout put it."""
        self.setPen(QPen(Qt.GlobalColor.black, 9))  # Never drawn: it makes room for the port.
        self.setFlag(QGraphicsItem.GraphicsItemFlag.ItemIsSelectable)
        self.setZValue(2 * key.count("."))

    def area(self) -> QRectF:
        return self.rect().translated(self.pos())

    def port(self) -> QPointF:
        return QPointF(self.area().center().x(), self.area().bottom())

    def shape(self) -> QPainterPath:
        """An open block is grasped by its header, so that a box can be dragged inside it."""
        path, opened = QPainterPath(), self.look is not None and self.look.opened
        path.addRect(QRectF(0, 0, self.rect().width(), HEADER) if opened else self.rect())
        return path

    def paint(
        self, painter: QPainter, option: QStyleOptionGraphicsItem, widget: QWidget | None = None
    ) -> None:
        look = self.look
        assert look is not None
        theme, box = look.theme, self.rect()
        colour = theme.series[_COLOURS[look.family]] if look.family in _COLOURS else theme.muted
        colour = theme.error if look.tone == "fault" else colour
        thick = self.isSelected() or look.tone == "fault"
        painter.setPen(QPen(QColor(theme.text if self.isSelected() else colour), 2 if thick else 1))
        painter.setBrush(blend(theme.base, colour, 0.04 if look.opened else 0.14))
        painter.drawRoundedRect(box, 5, 5)
        if painter.worldTransform().m11() < 0.35:
            return
        if look.port:
            painter.setBrush(QColor(theme.base))
            painter.drawEllipse(QPointF(box.center().x(), box.bottom()), 3, 3)
        if look.family == "input":
            painter.setFont(self._font)
            painter.setPen(QColor(theme.text))
            painter.drawText(box, Qt.AlignmentFlag.AlignCenter, look.title)
            return
        first, second = (QRectF(8, top, box.width() - 16, 17) for top in (2, 17))
        right = look.badge or look.kind
        painter.setFont(self._small)
        painter.setPen(
            QColor(theme.error if look.tone else theme.accent if look.badge else theme.muted)
        )
        right = painter.fontMetrics().elidedText(
            right, Qt.TextElideMode.ElideRight, int(first.width() * 0.62)
        )
        used = painter.fontMetrics().horizontalAdvance(right)
        painter.drawText(first, _MIDDLE | Qt.AlignmentFlag.AlignRight, right)
        if not look.opened:
            painter.setPen(QColor(theme.muted))
            painter.drawText(
                second,
                _MIDDLE,
                painter.fontMetrics().elidedText(
                    describe_figures(self.box), Qt.TextElideMode.ElideRight, int(second.width()) + 4
                ),
            )
        painter.setFont(self._font)
        painter.setPen(QColor(theme.text))
        room = int(first.width()) - used - 6
        painter.drawText(
            first,
            _MIDDLE,
            painter.fontMetrics().elidedText(look.title, Qt.TextElideMode.ElideMiddle, room),
        )


class EdgeItem(QGraphicsPathItem):
    def __init__(self, edge: Edge) -> None:
        super().__init__()
        self.edge, self.source = edge, ""
        self.points: list[Point] = []
        self._crowded = False
        self.lit = False
        """A node is about to be dropped on it."""
        self.setPen(QPen(Qt.GlobalColor.black, 10))  # Never drawn: it is what a click must hit.
        self.setFlag(QGraphicsItem.GraphicsItemFlag.ItemIsSelectable)
        self.setZValue(2 * edge[0].count(".") - 1)

    def route(self, points: list[Point], crowded: bool) -> None:
        """It is `crowded` where other edges leave its source or reach its target."""
        if (points, crowded) != (self.points, self._crowded):
            self.points, self._crowded = points, crowded
            self.setPath(curve(points))

    def label_at(self, width: float) -> QPointF:
        """The start of its label's baseline: clear of other edges, which fan out to the right."""
        (x1, y1), (x2, y2) = self.points[1:3] if self.points[3:] else self.points
        x = x1 + 6
        if x1 != x2 and not self.points[3:]:
            x = max(x1, x2) + 8
        elif self._crowded and not self.points[3:]:
            x = x1 - 6 - width
        return QPointF(x, (y1 + y2) / 2 + 4)

    def passes(self, point: QPointF, reach: float) -> bool:
        return (
            QPainterPathStroker(QPen(Qt.GlobalColor.black, 2 * reach))
            .createStroke(self.path())
            .contains(point)
        )

    def shape(self) -> QPainterPath:
        return QPainterPathStroker(self.pen()).createStroke(self.path())

    def paint(
        self, painter: QPainter, option: QStyleOptionGraphicsItem, widget: QWidget | None = None
    ) -> None:
        theme = self.scene().theme  # type: ignore[attr-defined]
        bright = self.lit or self.isSelected()
        colour = QColor(theme.accent if bright else theme.muted)
        painter.strokePath(self.path(), QPen(colour, 2.5 if bright else 1))
        x, y = self.points[-1]
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(colour)
        painter.drawPolygon([QPointF(x, y), QPointF(x - 3, y - 5), QPointF(x + 3, y - 5)])


def curve(points: list[Point]) -> QPainterPath:
    path = QPainterPath(QPointF(*points[0]))
    for (x1, y1), (x2, y2) in pairwise(points):
        bend = max(abs(y2 - y1) * 0.6, 12) if x1 != x2 else 0
        path.cubicTo(x1, y1 + bend, x2, y2 - bend, x2, y2)
    return path
