"""The graphics scene of a graph. A redraw keeps the items that remain, so it costs little."""

from collections.abc import Mapping

from PySide6.QtCore import QPointF, QRect, QRectF, QSignalBlocker, Qt
from PySide6.QtGui import QColor, QFontMetricsF, QPainter
from PySide6.QtWidgets import QGraphicsItem, QGraphicsScene, QWidget

from app.panels.editor.items import MIN_ZOOM_FOR_TEXT, Badge, EdgeItem, Look, NodeItem
from app.panels.editor.layout import Edge, Label, Layout, lay_out, routes_while_dragging
from app.widgets.basic import smaller_font
from app.widgets.theme import DARK, LIGHT
from workbench_core.spec.experiment.boxes import Box, by_key
from workbench_core.spec.experiment.nodes import INPUT
from workbench_core.studies.plot_snapshot import DrawingSnapshot

_NO_BADGE = Badge()


class GraphScene(QGraphicsScene):
    """Holds an item for each visible node and edge, and knows which blocks are open."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setFont(parent.font())
        self.theme = LIGHT
        self.editable = True
        self.opened: set[str] = set()
        """The keys of the blocks that show their insides."""
        self.top: list[Box] = []
        """The boxes at the top level of the model."""
        self.boxes: dict[str, Box] = {}
        """Every box by its key, including those inside folded blocks."""
        self.nodes: dict[str, NodeItem] = {}
        self.edges: dict[Edge, EdgeItem] = {}
        self.layout = Layout()
        self.extent = QRectF()
        """The rectangle around all nodes, edges and labels."""
        self._label_font = smaller_font(self.font())
        self._laid_out_for: object = None

    def show_boxes(self, top: list[Box]) -> None:
        """Places the boxes. Call `restyle` afterwards, since new items have no look yet."""
        self.top = top
        self.boxes = by_key(top)
        structure = [
            (key, box.inputs, box.nudge, key in self.opened) for key, box in self.boxes.items()
        ]
        if structure == self._laid_out_for:
            return
        self._laid_out_for = structure
        self.layout = lay_out(top, self.opened)
        self._remove_stale_items()
        self._add_and_move_items()
        self.route()
        self.extent = QRectF()
        if self.layout.places:
            self.extent = QRectF(*self.layout.bounds()).adjusted(-4, -10, 4, 14)

    def _remove_stale_items(self) -> None:
        self.blockSignals(True)  # Or listeners would see a selection in a half-updated scene.
        for key in self.nodes.keys() - self.layout.places.keys():
            self.removeItem(self.nodes.pop(key))
        for edge in self.edges.keys() - self.layout.edges.keys():
            self.removeItem(self.edges.pop(edge))
        self.blockSignals(False)

    def _add_and_move_items(self) -> None:
        for key, place in self.layout.places.items():
            if key not in self.nodes:
                self.nodes[key] = NodeItem(key, self.font())
                self.addItem(self.nodes[key])
            item = self.nodes[key]
            if item.home != place:
                item.home = place
                item.setRect(0, 0, place.rect.width, place.rect.height)
                item.go_home()
        for edge in self.layout.edges.keys() - self.edges.keys():
            self.edges[edge] = EdgeItem(edge)
            self.addItem(self.edges[edge])

    def route(self) -> None:
        """Draws the edges as the layout has them, but lets them follow nodes in mid-drag."""
        shifts = self._shifts()
        following = {}
        if shifts:
            shift = next(iter(shifts.values()))
            following = routes_while_dragging(self.layout, set(shifts), (shift.x(), shift.y()))
        for edge, (source, points) in self.layout.edges.items():
            item = self.edges[edge]
            item.source = source
            item.route(following.get(edge, points))

    def _shifts(self) -> dict[str, QPointF]:
        """How far each node is from its place, for those that are being dragged."""
        shifts = {node.key: node.dragged_by() for node in self.selected_nodes()}
        return {key: shift for key, shift in shifts.items() if not shift.isNull()}

    def restyle(self, badges: Mapping[str, Badge]) -> None:
        """Gives each item its look. `badges` are by node key."""
        for key, item in self.nodes.items():
            item.box = self.boxes[key]
            if item.look is None or item.look.has_port != self.editable:
                movable = self.editable and item.box.family != INPUT
                item.setFlag(QGraphicsItem.GraphicsItemFlag.ItemIsMovable, movable)
            item.look = self._look_of(item.box, badges.get(key, _NO_BADGE))
        for edge_item in self.edges.values():
            edge_item.theme = self.theme
        self.update()

    def _look_of(self, box: Box, badge: Badge) -> Look:
        opened = bool(box.children) and box.key in self.opened
        title = box.title
        if box.children:
            title = f"▾ {title}" if opened else f"▸ {title}"
        kind = f"{box.kind} ×{box.repeat}" if box.repeat > 1 else box.kind
        return Look(
            title, kind, box.family, badge.text, badge.tone, opened, self.editable, self.theme
        )

    def label(self, edge: Edge) -> str:
        """The shape of one sample on that edge."""
        return self._shape_text(self.edges[edge].source)

    def _shape_text(self, key: str) -> str:
        shape = self.boxes[key].shape
        return "?" if shape is None else "×".join(map(str, shape))

    def text_of(self, label: Label) -> str:
        """What fits the label's room. One beside a lane is a repeat, and may be left out."""
        text = self._shape_text(label.source)
        metrics = QFontMetricsF(self._label_font)
        if metrics.horizontalAdvance(text) <= label.rect.width:
            return text
        if label.is_beside_lane:
            return ""
        return metrics.elidedText(text, Qt.TextElideMode.ElideMiddle, label.rect.width)

    def drawForeground(self, painter: QPainter, rect: QRectF | QRect) -> None:
        """Paints the labels that are in view."""
        if painter.worldTransform().m11() < MIN_ZOOM_FOR_TEXT:
            return
        painter.setFont(self._label_font)
        painter.setPen(QColor(self.theme.muted))
        top, bottom = rect.top() - 20, rect.bottom()
        shifts = self._shifts()
        for label in self.layout.labels:
            if label.source in shifts:
                if label.is_beside_lane:
                    continue
                room = QRectF(*label.rect).translated(shifts[label.source])
            elif top < label.rect.y < bottom:
                room = QRectF(*label.rect)
            else:
                continue
            side = Qt.AlignmentFlag.AlignRight if label.aligns_right else Qt.AlignmentFlag.AlignLeft
            flags = side | Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextDontClip
            painter.drawText(room, flags, self.text_of(label))

    def selected_nodes(self) -> list[NodeItem]:
        return [item for item in self.selectedItems() if isinstance(item, NodeItem)]

    def selected_edges(self) -> list[Edge]:
        return [item.edge for item in self.selectedItems() if isinstance(item, EdgeItem)]

    def select(self, keys: list[str]) -> None:
        """Selects only those nodes, and signals the change once."""
        self.blockSignals(True)
        self.clearSelection()
        for key in self.nodes.keys() & keys:
            self.nodes[key].setSelected(True)
        self.blockSignals(False)
        self.selectionChanged.emit()

    def node_at(self, point: QPointF) -> NodeItem | None:
        return next((item for item in self.items(point) if isinstance(item, NodeItem)), None)

    def edge_near(self, point: QPointF) -> EdgeItem | None:
        """The edge that a drop at that point is meant for, if one is close enough."""
        nearby = self.items(QRectF(point.x() - 40, point.y() - 12, 80, 24))
        for distance in (6, 16, 40):
            for item in nearby:
                if isinstance(item, EdgeItem) and item.passes_near(point, distance):
                    return item
        return None

    def scope_at(self, point: QPointF) -> str:
        """The key of the innermost open block at that point. It is empty outside all blocks."""
        visible_blocks = self.opened & self.nodes.keys()
        around = [key for key in visible_blocks if self.nodes[key].area().contains(point)]
        return max(around, key=len, default="")

    def snapshot(self) -> DrawingSnapshot:
        """The whole graph with nothing selected, for a saved figure."""
        from app.widgets.figures.recording import record

        target = QRectF(QPointF(), self.extent.size())
        selected = self.selectedItems()
        with QSignalBlocker(self):
            self.clearSelection()
            marks = record(
                lambda painter: self.render(painter, target, self.extent),
                self.views()[0].logicalDpiY(),
                is_on_dark=self.theme.name == DARK.name,
            )
            for item in selected:
                item.setSelected(True)
        return DrawingSnapshot(target.width(), target.height(), marks)
