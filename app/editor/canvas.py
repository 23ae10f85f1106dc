"""Draws a model's nodes from top to bottom, with the shape on every edge."""

from collections import defaultdict
from typing import Any

from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QFont, QMouseEvent, QPainter, QPainterPath, QPen, QWheelEvent
from PySide6.QtWidgets import (
    QFrame,
    QGraphicsItem,
    QGraphicsScene,
    QGraphicsSimpleTextItem,
    QGraphicsView,
)

from app.theme import Theme, blend
from app.widgets import plain_tooltip
from workbench_core.catalog.layers import LAYERS
from workbench_core.experiment.model import INPUT, Node

WIDTH, HEIGHT, PITCH, GUTTER = 156, 23, 41, 16
_FAMILIES = ("weights", "activation", "norm", "pool")


def place_nodes(nodes: tuple[Node, ...]) -> dict[str, QRectF]:
    """Each node one row below its lowest input; a row's nodes side by side, centred."""
    depths, rows = {INPUT: 0}, defaultdict(list, {0: [INPUT]})
    for node in nodes:
        depths[node.id] = 1 + max(depths[name] for name in node.inputs)
        rows[depths[node.id]].append(node.id)
    return {
        name: QRectF((i - len(row) / 2) * (WIDTH + GUTTER), depth * PITCH, WIDTH, HEIGHT)
        for depth, row in rows.items()
        for i, name in enumerate(row)
    }


class Canvas(QGraphicsView):
    node_clicked = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.setScene(QGraphicsScene(self))
        self.setAccessibleName("Model graph")
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setRenderHint(QPainter.RenderHint.Antialiasing)
        self.setDragMode(QGraphicsView.DragMode.ScrollHandDrag)
        self.setAlignment(Qt.AlignmentFlag.AlignTop | Qt.AlignmentFlag.AlignHCenter)

    def draw(
        self, nodes: tuple[Node, ...], shapes: dict[str, Any], faulty: str | None, theme: Theme
    ) -> None:
        scene, boxes = self.scene(), place_nodes(nodes)
        scene.clear()
        for node in nodes:
            for source in node.inputs:
                scene.addPath(_edge(boxes[source], boxes[node.id]), QPen(QColor(theme.muted), 1))
        self._draw_node(INPUT, "", boxes[INPUT], theme.muted, theme)
        for node in nodes:
            layer = LAYERS.get(node.op)
            colour = dict(zip(_FAMILIES, theme.series, strict=False)).get(layer.family, theme.muted)
            at_fault = node.id == faulty
            title = f"⚠ {node.id}" if at_fault else node.id
            colour = theme.error if at_fault else colour
            item = self._draw_node(title, layer.title, boxes[node.id], colour, theme)
            item.setData(0, node.id)
            lines = [f"{key} = {value}" for key, value in node.arguments.to_table().items()]
            if count := shapes.get(node.id, {}).get("parameters"):
                lines.append(f"{count:,} parameters")
            item.setToolTip(plain_tooltip("\n".join([f"{node.id}: {layer.title}", *lines])))
        for name, box in boxes.items():
            if name in shapes:
                label = self._text("×".join(map(str, shapes[name]["shape"])), theme.muted, 0.85)
                label.setPos(box.center().x() + 6, box.bottom() + 1)
        scene.setSceneRect(scene.itemsBoundingRect().adjusted(-6, -8, 6, 8))

    def _draw_node(
        self, name: str, kind: str, box: QRectF, colour: str, theme: Theme
    ) -> QGraphicsItem:
        outline = QPainterPath()
        outline.addRoundedRect(box, 5, 5)
        item = self.scene().addPath(outline, QPen(QColor(colour)), blend(theme.base, colour, 0.14))
        right = self._text(kind, theme.muted, 0.85)
        room = int(WIDTH - 20 - right.boundingRect().width())
        shortened = self.fontMetrics().elidedText(name, Qt.TextElideMode.ElideRight, room)
        left = self._text(shortened, theme.text, 1)
        for text, x in ((left, 8), (right, WIDTH - 8 - right.boundingRect().width())):
            text.setParentItem(item)
            text.setPos(box.left() + x, box.center().y() - text.boundingRect().height() / 2)
        return item

    def _text(self, text: str, colour: str, scale: float) -> QGraphicsSimpleTextItem:
        font = QFont(self.font())
        font.setPointSizeF(font.pointSizeF() * scale)
        item = self.scene().addSimpleText(text, font)
        item.setBrush(QColor(colour))
        return item

    def mousePressEvent(self, event: QMouseEvent) -> None:
        for item in self.items(event.position().toPoint()):
            if name := item.data(0):
                self.node_clicked.emit(name)
        super().mousePressEvent(event)

    def wheelEvent(self, event: QWheelEvent) -> None:
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            zoom = self.transform().m11()
            factor = min(max(zoom * 1.001 ** event.angleDelta().y(), 0.1), 4) / zoom
            self.scale(factor, factor)
        else:
            super().wheelEvent(event)


def _edge(source: QRectF, target: QRectF) -> QPainterPath:
    if target.top() - source.top() > PITCH:  # A skip goes round the nodes between.
        start, end = QPointF(source.left(), source.center().y()), target.topLeft()
        end += QPointF(0, HEIGHT / 2)
        side = min(start.x(), end.x()) - 2 * GUTTER
        bends = QPointF(side, start.y()), QPointF(side, end.y())
    else:
        start = QPointF(source.center().x(), source.bottom())
        end = QPointF(target.center().x(), target.top())
        bends = QPointF(start.x(), end.y()), QPointF(end.x(), start.y())
    path = QPainterPath(start)
    path.cubicTo(*bends, end)
    return path
