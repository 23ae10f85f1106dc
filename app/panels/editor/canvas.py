"""The view of the graph. It turns what the mouse does into signals, and never edits the model."""

from typing import NamedTuple

from PySide6.QtCore import QPointF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QDragEnterEvent,
    QDragLeaveEvent,
    QDragMoveEvent,
    QDropEvent,
    QMouseEvent,
    QPainter,
    QPen,
    QResizeEvent,
    QTransform,
    QWheelEvent,
)
from PySide6.QtWidgets import QFrame, QGraphicsPathItem, QGraphicsView

from app.panels.editor.items import EdgeItem, NodeItem, curve
from app.panels.editor.scene import GraphScene

LAYER_MIME = "application/x-trickbench-layer"

_PORT_RADIUS = 9
"""A drag that starts this near a node's port draws a new edge."""
_MIN_MOVE = 5
"""A node that was dragged no further than this was only clicked."""


class _NewEdge(NamedTuple):
    """An edge that is being dragged out of a port."""

    source: NodeItem
    line: QGraphicsPathItem


class Canvas(QGraphicsView):
    """Shows a `GraphScene`, and lets the user zoom, pan, select, drag and connect."""

    dropped = Signal(str, QPointF)
    """A layer from the palette was dropped: its name, and the point in the scene."""
    connected = Signal(str, str)
    """An edge was dragged from the first key's node to the second's."""
    moved = Signal(object, QPointF, object)
    """Nodes were dragged: their keys, the offset, and the edge they were dropped on, or None."""
    opened = Signal(str)
    """The node with this key was double-clicked."""

    def __init__(self) -> None:
        super().__init__()
        self.graph = GraphScene(self)
        self.setScene(self.graph)
        self.setAccessibleName("Model graph")
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setRenderHint(QPainter.RenderHint.Antialiasing)
        self.setDragMode(QGraphicsView.DragMode.RubberBandDrag)
        self.setAlignment(Qt.AlignmentFlag.AlignTop | Qt.AlignmentFlag.AlignHCenter)
        self.setTransformationAnchor(QGraphicsView.ViewportAnchor.AnchorUnderMouse)
        # A scroll bar that came and went would change the width that the graph is fitted to.
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        # The labels of edges lie outside any item, so partial updates would leave them stale.
        self.setViewportUpdateMode(QGraphicsView.ViewportUpdateMode.FullViewportUpdate)
        self.setAcceptDrops(True)
        self.follows_width = True
        """Whether the zoom follows the view's width, as it does until the user zooms."""
        self._new_edge: _NewEdge | None = None
        self._panned_from: QPointF | None = None
        self._drop_target: EdgeItem | None = None

    def zoom_by(self, factor: float) -> None:
        self.follows_width = False
        self._zoom_to(self.transform().m11() * factor)

    def fit(self) -> None:
        """Zooms so that the whole graph is in view."""
        self.follows_width = False
        by_height = (self.viewport().height() - 4) / (self.graph.extent.height() or 1)
        self._zoom_to(min(self._scale_for_width(), by_height, 1.5))

    def fit_width(self) -> None:
        """Zooms out to the graph's width, but no further than its text stays readable."""
        self.follows_width = True
        bar = self.verticalScrollBar()
        was_at_top = bar.value() == bar.minimum()
        self._zoom_to(min(max(self._scale_for_width(), 0.6), 1))
        if was_at_top:  # Zooming keeps the middle in place, which would push the input out of view.
            bar.setValue(bar.minimum())

    def _scale_for_width(self) -> float:
        return (self.viewport().width() - 4) / (self.graph.extent.width() or 1)

    def _zoom_to(self, scale: float) -> None:
        scale = min(max(scale, 0.01), 4)
        self.setTransform(QTransform.fromScale(scale, scale))

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if self.follows_width:
            self.fit_width()

    def wheelEvent(self, event: QWheelEvent) -> None:
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.zoom_by(1.0015 ** event.angleDelta().y())
        else:
            super().wheelEvent(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        point = self._scene_point(event)
        if event.button() == Qt.MouseButton.MiddleButton:
            self._panned_from = event.position()
        elif event.button() != Qt.MouseButton.LeftButton:
            node = self.graph.node_at(point)
            if node is not None and not node.isSelected():
                self.graph.select([node.key])  # For the context menu to act on.
        elif source := self._node_with_port_at(point):
            pen = QPen(QColor(self.graph.theme.accent), 2)
            line = self.graph.addPath(curve([source.port().toTuple()]), pen)
            line.setZValue(100)
            self._new_edge = _NewEdge(source, line)
        else:
            super().mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        point = self._scene_point(event)
        if self._panned_from is not None:
            self._pan_by(event.position() - self._panned_from)
            self._panned_from = event.position()
        elif self._new_edge is not None:
            start = self._new_edge.source.port()
            self._new_edge.line.setPath(curve([start.toTuple(), point.toTuple()]))
        else:
            super().mouseMoveEvent(event)
            if self.graph.mouseGrabberItem():
                self.graph.route(dragged=True)
                self._mark_drop_target(point if self._is_dragging_loose_node() else None)
            elif not event.buttons():
                on_port = self._node_with_port_at(point) is not None
                cursor = Qt.CursorShape.CrossCursor if on_port else Qt.CursorShape.ArrowCursor
                self.viewport().setCursor(cursor)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._panned_from = None
        if self._new_edge is None:
            super().mouseReleaseEvent(event)
            self._finish_moving()
            return
        source, line = self._new_edge
        self._new_edge = None
        self.graph.removeItem(line)
        target = self.graph.node_at(self._scene_point(event))
        if target is not None and target is not source:
            self.connected.emit(source.key, target.key)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if node := self.graph.node_at(self._scene_point(event)):
            self.opened.emit(node.key)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(event.mimeData().hasFormat(LAYER_MIME))

    def dragMoveEvent(self, event: QDragMoveEvent) -> None:
        event.setAccepted(event.mimeData().hasFormat(LAYER_MIME))
        point = self._scene_point(event)
        self._mark_drop_target(None if self.graph.node_at(point) else point)

    def dragLeaveEvent(self, event: QDragLeaveEvent) -> None:
        self._mark_drop_target(None)

    def dropEvent(self, event: QDropEvent) -> None:
        self._mark_drop_target(None)
        event.accept()
        self.setFocus()
        op = bytes(event.mimeData().data(LAYER_MIME).data()).decode()
        self.dropped.emit(op, self._scene_point(event))

    def _scene_point(self, event: QMouseEvent | QDropEvent) -> QPointF:
        return self.mapToScene(event.position().toPoint())

    def _pan_by(self, offset: QPointF) -> None:
        across = self.horizontalScrollBar()
        across.setValue(across.value() - round(offset.x()))
        down = self.verticalScrollBar()
        down.setValue(down.value() - round(offset.y()))

    def _finish_moving(self) -> None:
        edge = self._drop_target.edge if self._drop_target else None
        self._mark_drop_target(None)
        dragged = [node for node in self.graph.selected_nodes() if not node.dragged_by().isNull()]
        if not dragged:
            return
        offset = dragged[0].dragged_by()
        for node in dragged:
            node.setPos(node.home.x, node.home.y)  # Only an edit of the model moves them for good.
        self.graph.route()
        if offset.manhattanLength() > _MIN_MOVE:
            self.moved.emit([node.key for node in dragged], offset, edge)

    def _node_with_port_at(self, point: QPointF) -> NodeItem | None:
        if not self.graph.editable:
            return None
        for key, rect in self.graph.layout.rects.items():
            x, y = rect.bottom_centre()
            if abs(x - point.x()) < _PORT_RADIUS and abs(y - point.y()) < 0.7 * _PORT_RADIUS:
                return self.graph.nodes[key]
        return None

    def _is_dragging_loose_node(self) -> bool:
        """Whether the selection is one node with no edges, which can be dropped on an edge."""
        selected = self.graph.selected_nodes()
        if len(selected) != 1:
            return False
        key = selected[0].key
        return not any(key in (item.source, item.edge[0]) for item in self.graph.edges.values())

    def _mark_drop_target(self, point: QPointF | None) -> None:
        """Highlights the edge near that point, and no other."""
        previous = self._drop_target
        self._drop_target = None if point is None else self.graph.edge_near(point)
        for item in (previous, self._drop_target):
            if item is not None:
                item.is_drop_target = item is self._drop_target
                item.update()
