"""The view of the graph. It turns what the mouse does into signals, and changes no model."""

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

from app.panels.editor.items import PORT, EdgeItem, NodeItem, curve
from app.panels.editor.scene import GraphScene

LAYER_MIME = "application/x-trickbench-layer"


class Canvas(QGraphicsView):
    dropped = Signal(str, QPointF)
    """A layer from the palette, and where."""
    connected = Signal(str, str)
    moved = Signal(object, QPointF, object)
    """Keys, how far, and the edge that the mouse was let go on, if any."""
    opened = Signal(str)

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
        self.setVerticalScrollBarPolicy(
            Qt.ScrollBarPolicy.ScrollBarAlwaysOn
        )  # Or fitting flickers.
        self.setViewportUpdateMode(
            QGraphicsView.ViewportUpdateMode.FullViewportUpdate
        )  # For labels.
        self.setAcceptDrops(True)
        self.follows_width = True
        """Until the user zooms."""
        self._wire: tuple[NodeItem, QGraphicsPathItem] | None = None
        self._panning: QPointF | None = None
        self._lit: EdgeItem | None = None

    def zoom_to(self, scale: float) -> None:
        scale = min(max(scale, 0.01), 4)
        self.setTransform(QTransform.fromScale(scale, scale))

    def zoom_by(self, factor: float) -> None:
        self.follows_width = False
        self.zoom_to(self.transform().m11() * factor)

    def fit(self) -> None:
        self.follows_width, extent, room = False, self.graph.extent, self.viewport()
        self.zoom_to(
            min(
                (room.width() - 4) / (extent.width() or 1),
                (room.height() - 4) / (extent.height() or 1),
                1.5,
            )
        )

    def fit_width(self) -> None:
        self.follows_width = True
        self.zoom_to(
            min(max((self.viewport().width() - 4) / (self.graph.extent.width() or 1), 0.6), 1)
        )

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
        point, left = self._point(event), event.button() == Qt.MouseButton.LeftButton
        if event.button() == Qt.MouseButton.MiddleButton:
            self._panning = event.position()
        elif left and (source := self._port_at(point)):
            pen = QPen(QColor(self.graph.theme.accent), 2)
            self._wire = source, self.graph.addPath(curve([source.port().toTuple()]), pen)
            self._wire[1].setZValue(100)
        elif left:
            super().mousePressEvent(event)
        elif (node := self.graph.node_at(point)) and not node.isSelected():
            self.graph.select([node.key])

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        point = self._point(event)
        if self._panning is not None:
            moved, self._panning = event.position() - self._panning, event.position()
            for bar, by in (
                (self.horizontalScrollBar(), moved.x()),
                (self.verticalScrollBar(), moved.y()),
            ):
                bar.setValue(bar.value() - round(by))
        elif self._wire is not None:
            self._wire[1].setPath(curve([self._wire[0].port().toTuple(), point.toTuple()]))
        else:
            super().mouseMoveEvent(event)
            if self.graph.mouseGrabberItem():
                self.graph.route(dragged=True)
                self._light(point if self._splicing() else None)
            elif not event.buttons():
                shape = (
                    Qt.CursorShape.CrossCursor
                    if self._port_at(point)
                    else Qt.CursorShape.ArrowCursor
                )
                self.viewport().setCursor(shape)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._panning = None
        if self._wire is not None:
            (source, wire), self._wire = self._wire, None
            self.graph.removeItem(wire)
            if (target := self.graph.node_at(self._point(event))) and target is not source:
                self.connected.emit(source.key, target.key)
            return
        super().mouseReleaseEvent(event)
        edge = self._lit and self._lit.edge
        self._light(None)
        if shifted := [n for n in self.graph.selected_nodes() if n.pos() != QPointF(*n.home[:2])]:
            offset = shifted[0].pos() - QPointF(*shifted[0].home[:2])
            for node in shifted:
                node.setPos(*node.home[:2])  # The edit, if there is one, moves them.
            self.graph.route()
            if offset.manhattanLength() > 5:
                self.moved.emit([node.key for node in shifted], offset, edge)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if node := self.graph.node_at(self._point(event)):
            self.opened.emit(node.key)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(event.mimeData().hasFormat(LAYER_MIME))

    def dragMoveEvent(self, event: QDragMoveEvent) -> None:
        event.setAccepted(event.mimeData().hasFormat(LAYER_MIME))
        self._light(None if self.graph.node_at(point := self._point(event)) else point)

    def dragLeaveEvent(self, event: QDragLeaveEvent) -> None:
        self._light(None)

    def dropEvent(self, event: QDropEvent) -> None:
        self._light(None)
        event.accept()
        self.setFocus()
        self.dropped.emit(
            bytes(event.mimeData().data(LAYER_MIME).data()).decode(), self._point(event)
        )

    def _point(self, event: QMouseEvent | QDropEvent) -> QPointF:
        return self.mapToScene(event.position().toPoint())

    def _port_at(self, point: QPointF) -> NodeItem | None:
        for key, (x, y, w, h) in self.graph.layout.rects.items() if self.graph.editable else ():
            if abs(x + w / 2 - point.x()) < PORT and abs(y + h - point.y()) < PORT * 0.7:
                return self.graph.nodes[key]
        return None

    def _splicing(self) -> bool:
        """Whether what is being dragged is one node with no edges."""
        keys = [node.key for node in self.graph.selected_nodes()]
        return len(keys) == 1 and not any(
            keys[0] in (e.source, e.edge[0]) for e in self.graph.edges.values()
        )

    def _light(self, point: QPointF | None) -> None:
        before, self._lit = self._lit, None if point is None else self.graph.edge_near(point)
        for edge in filter(None, (before, self._lit)):
            edge.lit = edge is self._lit
            edge.update()
