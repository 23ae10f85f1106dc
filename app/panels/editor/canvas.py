"""The view of the graph. It turns the mouse and keys into signals, and never edits the model."""

from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QDragEnterEvent,
    QDragLeaveEvent,
    QDragMoveEvent,
    QDropEvent,
    QFocusEvent,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPen,
    QResizeEvent,
    QTransform,
    QWheelEvent,
)
from PySide6.QtWidgets import QFrame, QGraphicsPathItem, QGraphicsView

from app.panels.editor.items import EdgeItem, NodeItem, curve
from app.panels.editor.keyboard import ARROWS, in_reading_order, neighbour
from app.panels.editor.scene import GraphScene

LAYER_MIME = "application/x-trickbench-layer"

_PORT_RADIUS = 9
"""A drag that starts this near a node's port draws a new edge."""
_MIN_MOVE = 5
"""A node that was dragged no further than this was only clicked."""
_KEY_STEP = 20
"""How far Ctrl and an arrow key move a node."""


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
    """The node with this key was double-clicked, or Return was pressed on it."""
    prompted = Signal(str)
    """What to do next, while an edge is drawn with the keys. It is empty once that has ended."""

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
        self._current = ""
        """The key of the node that the arrow keys reached last."""
        self._connecting_from = ""
        self.setSceneRect(self.graph.extent)

    def show_change(self, keep_still: bool) -> None:
        """Takes in a new layout. With `keep_still`, what is on the screen stays where it is."""
        self._stop_connecting()
        if keep_still and self.isVisible():
            self._hold(self.mapToScene(0, 0))
        elif self.follows_width:
            self.fit_width()
        else:
            self.setSceneRect(self.graph.extent)

    def _hold(self, corner: QPointF) -> None:
        """Keeps that point at the top left. The view can scroll only where its scene extends."""
        pixel = 1 / self.transform().m11()
        in_view = QRectF(corner, QSizeF(self.viewport().size()) * pixel)
        # Qt rounds the range of scrolling, so there is some room to spare. Sideways, that would
        # bring up a scroll bar, so there is only if the graph needs one anyway.
        extent = self.graph.extent
        fits = in_view.left() <= extent.left() and extent.right() <= in_view.right() - pixel
        spare = -pixel if fits else 2 * pixel
        self.setSceneRect(extent.united(in_view.adjusted(0, -2 * pixel, spare, 2 * pixel)))
        self._pan_by(-QPointF(self.mapFromScene(corner)))

    def zoom_by(self, factor: float) -> None:
        self.follows_width = False
        self._zoom_to(self.transform().m11() * factor)

    def fit(self) -> None:
        """Zooms so that the whole graph is in view."""
        self.follows_width = False
        self.setSceneRect(self.graph.extent)
        by_height = (self.viewport().height() - 4) / (self.graph.extent.height() or 1)
        self._zoom_to(min(self._scale_for_width(), by_height, 1.5))

    def fit_width(self) -> None:
        """Zooms out to the graph's width, but no further than its text stays readable."""
        self.follows_width = True
        bar = self.verticalScrollBar()
        was_at_top = bar.value() == bar.minimum()
        self.setSceneRect(self.graph.extent)
        self._zoom_to(min(max(self._scale_for_width(), 0.6), 1))
        if was_at_top:  # Zooming keeps the middle in place, which would push the input out of view.
            bar.setValue(bar.minimum())

    def _scale_for_width(self) -> float:
        return (self.viewport().width() - 4) / (self.graph.extent.width() or 1)

    def _zoom_to(self, scale: float) -> None:
        scale = min(max(scale, 0.01), 4)
        self.setTransform(QTransform.fromScale(scale, scale))

    def resizeEvent(self, event: QResizeEvent) -> None:
        corner = self.mapToScene(0, 0)
        super().resizeEvent(event)
        if event.size().width() != event.oldSize().width():
            if self.follows_width:
                self.fit_width()
        elif self.sceneRect() != self.graph.extent:
            self._hold(corner)  # A message below the graph must not move the nodes.

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, modifiers = Qt.Key(event.key()), event.modifiers()
        extends = bool(modifiers & Qt.KeyboardModifier.ShiftModifier)
        layout, current = self.graph.layout, self._current_key()
        if not layout.places:
            super().keyPressEvent(event)
        elif key in ARROWS and modifiers & Qt.KeyboardModifier.ControlModifier:
            self._move_selection(QPointF(*ARROWS[key]) * _KEY_STEP)
        elif key in ARROWS and current:
            self._go_to(neighbour(layout, current, ARROWS[key]) or current, extends)
        elif key in ARROWS or key == Qt.Key.Key_Home:
            self._go_to(in_reading_order(layout)[0], extends)
        elif key == Qt.Key.Key_End:
            self._go_to(in_reading_order(layout)[-1], extends)
        elif key in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and current:
            self._activate(current)
        elif key == Qt.Key.Key_Escape and self._connecting_from:
            self._stop_connecting()
        elif key == Qt.Key.Key_Escape and self.graph.selectedItems():
            self.graph.select([])
        else:
            super().keyPressEvent(event)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        if event.reason() != Qt.FocusReason.PopupFocusReason:
            self._stop_connecting()
        super().focusOutEvent(event)

    def start_connecting(self) -> None:
        """Draws an edge from the selected node, to the node on which Return is pressed next."""
        self.setFocus()
        self._connecting_from = self._current_key()
        if self._connecting_from:
            self.prompted.emit(
                f"Go to the node that should read '{self._connecting_from}' with the arrow keys, "
                "and press Return. Esc cancels."
            )

    def select_next_edge(self) -> None:
        """Selects each edge into the selected node in turn, and then that node again."""
        key = self._current_key()
        selected = self.graph.selected_edges()
        following = (key, selected[0][1] + 1 if selected else 0)
        if following in self.graph.edges:
            self.graph.select([])
            self.graph.edges[following].setSelected(True)
        elif key:
            self.graph.select([key])

    def show_selection(self) -> None:
        if key := self._current_key():
            self._bring_into_view(key)

    def _current_key(self) -> str:
        """The node that the keys start from: a selected one, or the target of a selected edge."""
        keys = [node.key for node in self.graph.selected_nodes()]
        keys = keys or [target for target, _ in self.graph.selected_edges()]
        return self._current if self._current in keys else min(keys, default="")

    def _go_to(self, key: str, extends: bool) -> None:
        kept = [node.key for node in self.graph.selected_nodes()] if extends else []
        self._current = key
        self.graph.select([*kept, key])
        self._bring_into_view(key)

    def _bring_into_view(self, key: str) -> None:
        """Of an open block, which may be larger than the view, it shows the top."""
        node = self.graph.nodes[key]
        self.ensureVisible(QRectF(node.port().x() - 60, node.y(), 120, 36), 50, 40)

    def _move_selection(self, offset: QPointF) -> None:
        keys = [node.key for node in self.graph.selected_nodes() if node.is_movable]
        if keys:
            self.moved.emit(keys, offset, None)
            self.show_selection()

    def _activate(self, key: str) -> None:
        source = self._connecting_from
        self._stop_connecting()
        if not source:
            self.opened.emit(key)
        elif source != key:
            self.connected.emit(source, key)

    def _stop_connecting(self) -> None:
        if self._connecting_from:
            self._connecting_from = ""
            self.prompted.emit("")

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
            line = self.graph.addPath(curve(source.port(), point), pen)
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
            self._new_edge.line.setPath(curve(start, point))
        else:
            super().mouseMoveEvent(event)
            if self.graph.mouseGrabberItem():
                self.graph.route()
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
            node.go_home()  # Only an edit of the model moves them for good.
        self.graph.route()
        if offset.manhattanLength() > _MIN_MOVE:
            self.moved.emit([node.key for node in dragged], offset, edge)

    def _node_with_port_at(self, point: QPointF) -> NodeItem | None:
        if not self.graph.editable:
            return None
        for key, place in self.graph.layout.places.items():
            x, y = place.bottom_port()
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
