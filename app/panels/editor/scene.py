"""The graph's items. A redraw keeps those that are still there, so it costs little."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from PySide6.QtCore import QPointF, QRect, QRectF
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QGraphicsItem, QGraphicsScene, QWidget

from app.panels.editor.items import EdgeItem, Look, NodeItem, smaller
from app.panels.editor.layout import Edge, Layout, lay_out
from app.widgets.saving import save_drawing
from app.widgets.theme import LIGHT
from workbench_core.spec.experiment.boxes import Box


class GraphScene(QGraphicsScene):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setFont(parent.font())
        self.theme, self.editable = LIGHT, True
        self.opened: set[str] = set()
        self.top: list[Box] = []
        self.boxes: dict[str, Box] = {}
        self.nodes: dict[str, NodeItem] = {}
        self.edges: dict[Edge, EdgeItem] = {}
        self.layout = Layout()
        self.extent = QRectF()
        self._outline: object = None
        """All that the layout depends on."""

    def show_boxes(self, top: list[Box]) -> None:
        """Places them. `dress` must follow."""
        self.top, self.boxes = top, {box.key: box for box in Box("", "", "", children=top).walk()}
        outline = [(k, b.inputs, b.nudge, k in self.opened) for k, b in self.boxes.items()]
        if outline == self._outline:
            return
        self._outline = outline
        self.layout = layout = lay_out(top, self.opened)
        self.blockSignals(True)
        for key in self.nodes.keys() - layout.rects.keys():
            self.removeItem(self.nodes.pop(key))
        for edge in self.edges.keys() - layout.edges.keys():
            self.removeItem(self.edges.pop(edge))
        self.blockSignals(False)
        for key, rect in layout.rects.items():
            if (item := self.nodes.get(key)) is None:
                self.addItem(item := self.nodes.setdefault(key, NodeItem(key, self.font())))
            if item.home != rect:
                item.home = rect
                item.setRect(0, 0, *rect[2:])
                item.setPos(*rect[:2])
        for edge in layout.edges.keys() - self.edges.keys():
            self.addItem(self.edges.setdefault(edge, EdgeItem(edge)))
        self.route()
        lanes = any(points for _, points in layout.edges.values())  # Their labels need room.
        self.extent = (
            QRectF(*layout.bounds()).adjusted(-4, -10, 4 + 56 * lanes, 14)
            if layout.rects
            else QRectF()
        )
        self.setSceneRect(self.extent)

    def route(self, dragged: bool = False) -> None:
        rects = self.layout.rects
        readers = Counter(source for source, _ in self.layout.edges.values())
        if dragged:
            rects = rects | {n.key: (n.x(), n.y(), *n.home[2:]) for n in self.selected_nodes()}
        for (target, place), (source, between) in self.layout.edges.items():
            (x1, y1, w1, h1), (x2, y2, w2, _) = rects[source], rects[target]
            item = self.edges[target, place]
            item.source = source
            item.route(
                [(x1 + w1 / 2, y1 + h1), *between, (x2 + w2 / 2, y2)],
                readers[source] > 1 or len(self.boxes[target].inputs) > 1,
            )

    def dress(self, badges: Mapping[str, tuple[str, str]]) -> None:
        """`badges` give some nodes a text and a tone."""
        for key, item in self.nodes.items():
            item.box = box = self.boxes[key]
            opened = bool(box.children) and key in self.opened
            title = ("▾ " if opened else "▸ ") + box.title if box.children else box.title
            kind = f"{box.kind} ×{box.repeat}" if box.repeat > 1 else box.kind
            if item.look is None or item.look.port != self.editable:
                movable = self.editable and box.family != "input"
                item.setFlag(QGraphicsItem.GraphicsItemFlag.ItemIsMovable, movable)
            item.look = Look(
                title,
                kind,
                box.family,
                *badges.get(key, ("", "")),
                opened,
                self.editable,
                self.theme,
            )
        self.update()

    def label(self, edge: Edge) -> str:
        shape = self.boxes[self.edges[edge].source].shape
        return "?" if shape is None else "×".join(map(str, shape))

    def drawForeground(self, painter: QPainter, rect: QRectF | QRect) -> None:
        """The edges' labels. Only those in view are worked out."""
        if painter.worldTransform().m11() < 0.35:
            return
        painter.setFont(smaller(self.font()))
        painter.setPen(QColor(self.theme.muted))
        top, bottom = rect.top() - 200, rect.bottom() + 20
        for edge, item in self.edges.items():
            if item.points[0][1] < bottom and item.points[-1][1] > top:
                text = self.label(edge)
                painter.drawText(item.label_at(painter.fontMetrics().horizontalAdvance(text)), text)

    def selected_nodes(self) -> list[NodeItem]:
        return [item for item in self.selectedItems() if isinstance(item, NodeItem)]

    def selected_edges(self) -> list[Edge]:
        return [item.edge for item in self.selectedItems() if isinstance(item, EdgeItem)]

    def select(self, keys: list[str]) -> None:
        self.blockSignals(True)
        self.clearSelection()
        for key in self.nodes.keys() & keys:
            self.nodes[key].setSelected(True)
        self.blockSignals(False)
        self.selectionChanged.emit()

    def node_at(self, point: QPointF) -> NodeItem | None:
        return next((item for item in self.items(point) if isinstance(item, NodeItem)), None)

    def edge_near(self, point: QPointF) -> EdgeItem | None:
        around = self.items(QRectF(point.x() - 40, point.y() - 12, 80, 24))
        edges = [item for item in around if isinstance(item, EdgeItem)]
        return next(
            (edge for reach in (6, 16, 40) for edge in edges if edge.passes(point, reach)), None
        )

    def scope_at(self, point: QPointF) -> str:
        """The innermost open block there."""
        around = [
            k for k in self.opened & self.nodes.keys() if self.nodes[k].area().contains(point)
        ]
        return max(around, key=len, default="")

    def save_picture(self, path: Path) -> None:
        source, chosen = self.extent.adjusted(-8, -8, 8, 8), [n.key for n in self.selected_nodes()]
        target = QRectF(QPointF(), source.size())

        def draw(painter: QPainter) -> None:
            painter.fillRect(target, QColor(self.theme.base))
            self.render(painter, target, source)

        self.select([])
        try:
            save_drawing(path, source.size(), self.views()[0].logicalDpiY(), draw)
        finally:
            self.select(chosen)
