"""The graphics items that paint a graph's nodes and edges."""

import math
from typing import Literal, NamedTuple

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QPainter, QPainterPath, QPainterPathStroker, QPen
from PySide6.QtWidgets import (
    QGraphicsItem,
    QGraphicsPathItem,
    QGraphicsRectItem,
    QStyleOptionGraphicsItem,
    QWidget,
)

from app.panels.editor.geometry import Point, Rect
from app.panels.editor.layout import HEADER_HEIGHT, Edge, Place
from app.widgets.basic import smaller_font
from app.widgets.theme import LIGHT, Theme, blend
from workbench_core.spec.experiment.boxes import Box
from workbench_core.spec.experiment.formatting import describe_bytes, describe_count
from workbench_core.spec.experiment.nodes import INPUT

MIN_ZOOM_FOR_TEXT = 0.35

_SERIES_OF_FAMILY = {"weights": 0, "activation": 1, "norm": 2, "pool": 3, "sequence": 4, "merge": 5}
"""Which of the theme's series colours each family of layers has. The other families are grey."""
_MIDDLE = Qt.AlignmentFlag.AlignVCenter
_CORNER = 16
"""How far before a corner an edge starts to turn."""
_ARROW_LENGTH = 5

Tone = Literal["", "fault", "trouble"]
"""`fault` marks a node that cannot be built, and `trouble` one that trains badly."""


class Badge(NamedTuple):
    """A short text that a node shows in place of its kind."""

    text: str = ""
    tone: Tone = ""


class Look(NamedTuple):
    """All that decides how a node is painted, apart from its costs."""

    title: str
    kind: str
    family: str
    badge: str
    tone: Tone
    opened: bool
    has_port: bool
    """Whether it shows the dot from which an edge can be dragged."""
    theme: Theme


class NodeItem(QGraphicsRectItem):
    """A rounded box with the node's name, its kind or badge, and its costs."""

    def __init__(self, key: str, font: QFont) -> None:
        super().__init__()
        self.key = key
        self.look: Look | None = None
        self.box = Box(key, kind="", family="")
        self.home = Place(Rect(0, 0, 0, 0), 0)
        """Where the layout put it. It is elsewhere only while it is being dragged."""
        self._font = font
        self._small_font = smaller_font(font)
        self.setPen(QPen(Qt.GlobalColor.black, 9))  # Never drawn: it makes room for the port.
        self.setFlag(QGraphicsItem.GraphicsItemFlag.ItemIsSelectable)
        self.setZValue(2 * key.count("."))  # Above the blocks around it, and above their edges.

    @property
    def is_movable(self) -> bool:
        return bool(self.flags() & QGraphicsItem.GraphicsItemFlag.ItemIsMovable)

    def area(self) -> QRectF:
        """Its rectangle in the scene."""
        return self.rect().translated(self.pos())

    def port(self) -> QPointF:
        """The point in the scene where its edges start."""
        return QPointF(self.x() + self.home.port, self.area().bottom())

    def dragged_by(self) -> QPointF:
        return self.pos() - QPointF(self.home.rect.x, self.home.rect.y)

    def go_home(self) -> None:
        self.setPos(self.home.rect.x, self.home.rect.y)

    def shape(self) -> QPainterPath:
        """Only the header of an open block takes clicks, so a selection can be dragged inside."""
        path = QPainterPath()
        if self.look is not None and self.look.opened:
            path.addRect(QRectF(0, 0, self.rect().width(), HEADER_HEIGHT))
        else:
            path.addRect(self.rect())
        return path

    def paint(
        self, painter: QPainter, option: QStyleOptionGraphicsItem, widget: QWidget | None = None
    ) -> None:
        look = self.look
        assert look is not None
        rect = self.rect()
        colour = _colour_of(look)
        if self.isSelected():
            painter.setPen(QPen(QColor(look.theme.text), 2))
        else:
            painter.setPen(QPen(QColor(colour), 2 if look.tone == "fault" else 1))
        painter.setBrush(blend(look.theme.base, colour, 0.04 if look.opened else 0.14))
        painter.drawRoundedRect(rect, 5, 5)
        if painter.worldTransform().m11() < MIN_ZOOM_FOR_TEXT:
            return
        if look.has_port:
            painter.setBrush(QColor(look.theme.base))
            painter.drawEllipse(QPointF(self.home.port, rect.bottom()), 3, 3)
        if look.family == INPUT:
            painter.setFont(self._font)
            painter.setPen(QColor(look.theme.text))
            painter.drawText(rect, Qt.AlignmentFlag.AlignCenter, look.title)
        else:
            self._paint_text(painter, look)

    def _paint_text(self, painter: QPainter, look: Look) -> None:
        width = self.rect().width() - 16
        first_line = QRectF(8, 2, width, 17)
        second_line = QRectF(8, 17, width, 17)

        painter.setFont(self._small_font)
        metrics = painter.fontMetrics()
        corner = metrics.elidedText(
            look.badge or look.kind, Qt.TextElideMode.ElideRight, int(width * 0.62)
        )
        painter.setPen(QColor(_corner_colour(look)))
        painter.drawText(first_line, _MIDDLE | Qt.AlignmentFlag.AlignRight, corner)
        if not look.opened:
            costs = _describe_costs(self.box)
            costs = metrics.elidedText(costs, Qt.TextElideMode.ElideRight, int(width) + 4)
            painter.setPen(QColor(look.theme.muted))
            painter.drawText(second_line, _MIDDLE, costs)

        room = int(width) - metrics.horizontalAdvance(corner) - 6
        painter.setFont(self._font)
        painter.setPen(QColor(look.theme.text))
        title = painter.fontMetrics().elidedText(look.title, Qt.TextElideMode.ElideMiddle, room)
        painter.drawText(first_line, _MIDDLE, title)


def _colour_of(look: Look) -> str:
    if look.tone == "fault":
        return look.theme.error
    if look.family in _SERIES_OF_FAMILY:
        return look.theme.series[_SERIES_OF_FAMILY[look.family]]
    return look.theme.muted


def _corner_colour(look: Look) -> str:
    if look.tone:
        return look.theme.error
    return look.theme.accent if look.badge else look.theme.muted


def _describe_costs(box: Box) -> str:
    parts = []
    if box.parameters:
        parts.append(f"{describe_count(box.parameters)} par")
    if box.flops:
        parts.append(f"{describe_count(box.flops)} FLOP")
    if box.shape is not None:
        parts.append(describe_bytes(box.bytes))
    return " · ".join(parts)


class EdgeItem(QGraphicsPathItem):
    """A curve with an arrowhead. The scene paints its label."""

    def __init__(self, edge: Edge) -> None:
        super().__init__()
        self.edge = edge
        self.source = ""
        self.points: list[Point] = []
        self.theme = LIGHT
        self.is_drop_target = False
        self.setPen(QPen(Qt.GlobalColor.black, 10))  # Never drawn: it is what a click must hit.
        self.setFlag(QGraphicsItem.GraphicsItemFlag.ItemIsSelectable)
        self.setZValue(2 * edge[0].count(".") - 1)

    def route(self, points: list[Point]) -> None:
        if points != self.points:
            self.points = points
            self.setPath(rounded(points))

    def passes_near(self, point: QPointF, distance: float) -> bool:
        stroker = QPainterPathStroker(QPen(Qt.GlobalColor.black, 2 * distance))
        return stroker.createStroke(self.path()).contains(point)

    def shape(self) -> QPainterPath:
        return QPainterPathStroker(self.pen()).createStroke(self.path())

    def paint(
        self, painter: QPainter, option: QStyleOptionGraphicsItem, widget: QWidget | None = None
    ) -> None:
        highlighted = self.is_drop_target or self.isSelected()
        colour = QColor(self.theme.accent if highlighted else self.theme.muted)
        painter.strokePath(self.path(), QPen(colour, 2.5 if highlighted else 1.2))
        x, y = self.points[-1]
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(colour)
        base = y - _ARROW_LENGTH
        painter.drawPolygon([QPointF(x, y), QPointF(x - 3, base), QPointF(x + 3, base)])


def rounded(points: list[Point]) -> QPainterPath:
    """The line through the points, with a curve in place of each corner."""
    path = QPainterPath(QPointF(*points[0]))
    last = len(points) - 2
    for index in range(1, last + 1):
        before, corner, after = points[index - 1 : index + 2]
        # Two corners share the piece between them. The ends stay straight for the port and arrow.
        behind, ahead = math.dist(before, corner), math.dist(corner, after)
        room_behind = behind - _ARROW_LENGTH if index == 1 else behind / 2
        room_ahead = ahead - _ARROW_LENGTH + 2 if index == last else ahead / 2
        middle = QPointF(*corner)
        path.lineTo(middle + (QPointF(*before) - middle) * (min(room_behind, _CORNER) / behind))
        path.quadTo(
            middle, middle + (QPointF(*after) - middle) * (min(room_ahead, _CORNER) / ahead)
        )
    path.lineTo(*points[-1])
    return path


def curve(start: QPointF, end: QPointF) -> QPainterPath:
    """The edge that follows the mouse. It leaves its source downwards."""
    bend = QPointF(0, max(abs(end.y() - start.y()) * 0.6, 12))
    path = QPainterPath(start)
    path.cubicTo(start + bend, end - bend, end)
    return path
