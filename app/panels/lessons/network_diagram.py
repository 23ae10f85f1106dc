"""Draws one arm's network from top to bottom, with each layer's output shape."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter, QPainterPath, QPaintEvent, QPen
from PySide6.QtWidgets import QSizePolicy, QWidget

from app.widgets.theme import LIGHT, Theme, blend
from workbench_core.lessons.outline import Layer, Outline, Repeat
from workbench_core.lessons.words import ENGLISH, Words

_TYPE_PIXELS = 16
_SMALLEST_TYPE_PIXELS = 9
_NARROWEST_TYPE = 70
"""As a percentage of its usual width."""
_PRESENTED_POINTS = 16
_TALLEST_ROW = 3.0
"""In units of the type's size, like the next two."""
_SKIP_ROOM = 1.1
_REPEAT_ROOM = 3.0
_WIDEST = 22
_BOX_SHARE = 0.76
"""How much of a row's height its box takes. The arrow has the rest."""
_SECOND_LINE = 0.6
"""How much taller a row is if it also names the arguments that differ."""


class NetworkDiagram(QWidget):
    """What the other arm lacks is drawn in this arm's colour."""

    def __init__(self, side: int) -> None:
        super().__init__()
        self.outline: Outline | None = None
        self._side = side
        self._words = ENGLISH
        self._theme = LIGHT
        self._most_rows = 1.0
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setAccessibleName("The network's layers")

    def set_theme(self, theme: Theme) -> None:
        self._theme = theme
        self.update()

    def show_outline(self, outline: Outline, words: Words, beside: list[Outline]) -> None:
        """It takes the same row height as the outlines `beside` it."""
        self.outline = outline
        self._words = words
        self._most_rows = max(sum(map(_height_in_rows, each.layers)) for each in beside)
        rows = [f"{self._title(layer)} {_shape(layer)}" for layer in outline.layers]
        self.setAccessibleDescription(", ".join(rows))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.outline is None:
            return
        largest = _TYPE_PIXELS * max(self._theme.points / _PRESENTED_POINTS, 1)
        pitch = min(self.height() / self._most_rows, _TALLEST_ROW * largest)
        size = max(min(largest, 0.54 * pitch, self.width() / 14), _SMALLEST_TYPE_PIXELS)
        font = QFont(self.font())
        font.setPixelSize(round(size))
        boxes = self._boxes(self.outline, pitch, size)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setLayoutDirection(Qt.LayoutDirection.LeftToRight)
            painter.setFont(font)
            for row, layer in enumerate(self.outline.layers):
                for source in layer.reads:
                    self._paint_link(painter, boxes, source, row, size)
                self._paint_layer(painter, layer, boxes[row], size)
            for repeat in self.outline.repeats:
                self._paint_repeat(painter, repeat, boxes, size)

    def _boxes(self, outline: Outline, pitch: float, size: float) -> list[QRectF]:
        left = _SKIP_ROOM * size
        right = _REPEAT_ROOM * size if outline.repeats else 0.3 * size
        width = min(self.width() - left - right, _WIDEST * size)
        left += (self.width() - left - right - width) / 2
        boxes, top = [], 2.0
        for layer in outline.layers:
            rows = _height_in_rows(layer)
            boxes.append(QRectF(left, top, width, (rows - 1 + _BOX_SHARE) * pitch))
            top += rows * pitch
        return boxes

    def _title(self, layer: Layer) -> str:
        if layer.left_out:
            return self._words.say("more_layers", count=layer.left_out)
        if layer.family != "input":
            return layer.title
        word = self._words.say("input")
        return f"{layer.title}: {word}" if layer.title else word

    def _paint_layer(self, painter: QPainter, layer: Layer, box: QRectF, size: float) -> None:
        theme = self._theme
        if layer.differs:
            painter.setPen(QPen(QColor(theme.series[self._side]), 2))
            painter.setBrush(blend(theme.base, theme.series[self._side], 0.22))
        else:
            is_solid = layer.family != "input" and not layer.left_out
            style = Qt.PenStyle.SolidLine if is_solid else Qt.PenStyle.DashLine
            painter.setPen(QPen(blend(theme.line, theme.muted, 0.4), 1, style))
            painter.setBrush(blend(theme.base, theme.muted, 0.18 * (layer.family == "weights")))
        painter.drawRoundedRect(box, 4, 4)
        line = box.adjusted(0.4 * size, 0, -0.4 * size, 0)
        metrics = QFontMetricsF(painter.font())
        middle = Qt.AlignmentFlag.AlignVCenter
        painter.setPen(QColor(theme.text))
        if layer.difference:
            line.setHeight(line.height() / 2)
            _paint_fitted(painter, line.translated(0, line.height()), layer.difference)
        shape = _shape(layer)
        shape_width = metrics.horizontalAdvance(f" {shape}")
        _paint_fitted(painter, line.adjusted(0, 0, -shape_width, 0), self._title(layer))
        painter.setPen(QColor(theme.muted))
        painter.drawText(line, middle | Qt.AlignmentFlag.AlignRight, shape)

    def _paint_link(
        self, painter: QPainter, boxes: list[QRectF], source: int, row: int, size: float
    ) -> None:
        """An arrow from the row above, or one around the side from any other row."""
        assert self.outline is not None
        start, end = boxes[source], boxes[row]
        colour = QColor(self._theme.muted)
        head = 0.22 * size
        if source == row - 1:
            tip = QPointF(end.center().x(), end.top())
            path = QPainterPath(QPointF(tip.x(), start.bottom()))
            path.lineTo(tip)
            barbs = QPointF(-head, -head), QPointF(head, -head)
        else:
            if self.outline.layers[row].differs:
                colour = QColor(self._theme.series[self._side])
            tip = QPointF(end.left(), end.center().y())
            outside = start.left() - 1.2 * _SKIP_ROOM * size
            path = QPainterPath(QPointF(start.left(), start.center().y()))
            path.cubicTo(QPointF(outside, start.center().y()), QPointF(outside, tip.y()), tip)
            barbs = QPointF(-head, -1.5 * head), QPointF(-1.5 * head, 0.5 * head)
        for barb in barbs:
            path.moveTo(tip + barb)
            path.lineTo(tip)
        painter.strokePath(path, QPen(colour, 1.4))

    def _paint_repeat(
        self, painter: QPainter, repeat: Repeat, boxes: list[QRectF], size: float
    ) -> None:
        span = boxes[repeat.first].united(boxes[repeat.last])
        inner, outer = span.right() + 3, span.right() + 8
        path = QPainterPath(QPointF(inner, span.top()))
        for x, y in ((outer, span.top()), (outer, span.bottom()), (inner, span.bottom())):
            path.lineTo(x, y)
        colour = self._theme.series[self._side] if repeat.differs else self._theme.muted
        painter.strokePath(path, QPen(QColor(colour), 3 if repeat.differs else 1.4))
        painter.setPen(QColor(self._theme.text))
        label = QRectF(outer + 3, span.top(), 2 * _REPEAT_ROOM * size, span.height())
        painter.drawText(label, Qt.AlignmentFlag.AlignVCenter, f"×{repeat.times}")


def _paint_fitted(painter: QPainter, room: QRectF, text: str) -> None:
    """A text that is too long is first narrowed a little, and only then cut short."""
    usual = painter.font()
    font = QFont(usual)
    needed = QFontMetricsF(font).horizontalAdvance(text)
    if needed > room.width():
        font.setStretch(max(int(96 * room.width() / needed), _NARROWEST_TYPE))
    painter.setFont(font)
    text = QFontMetricsF(font).elidedText(text, Qt.TextElideMode.ElideRight, room.width())
    painter.drawText(room, Qt.AlignmentFlag.AlignVCenter, text)
    painter.setFont(usual)


def _height_in_rows(layer: Layer) -> float:
    return 1 + _SECOND_LINE if layer.difference else 1


def _shape(layer: Layer) -> str:
    return "×".join(map(str, layer.shape))
