"""A grid of captioned images that fills whatever room it has."""

import math

from PySide6.QtCore import QEvent, QPoint, QRect, QRectF, Qt
from PySide6.QtGui import QColor, QHelpEvent, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QToolTip, QWidget

from app.widgets.basic import plain_tooltip
from app.widgets.marks import backdrop, paint_marks
from app.widgets.picture import Picture, to_image
from app.widgets.viewer.opening import open_pictures

__all__ = ["Picture", "PictureGrid"]

_SMALLEST_SIDE = 40
_DIRECTIONS = {
    Qt.Key.Key_Left: QPoint(-1, 0),
    Qt.Key.Key_Right: QPoint(1, 0),
    Qt.Key.Key_Up: QPoint(0, -1),
    Qt.Key.Key_Down: QPoint(0, 1),
}
_OPENING_KEYS = (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Space)


class PictureGrid(QWidget):
    """Shows as many of its pictures as fit, each as large as possible.

    A click opens one in the viewer. So does Return, once the arrow keys have chosen it.
    """

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.pictures: list[Picture] = []
        self.current = 0
        """The picture that the keyboard is on."""
        self.setMouseTracking(True)
        self.narrowest = 66
        """The least width of a cell with a caption, in pixels."""
        font = self.font()
        font.setPointSizeF(font.pointSizeF() * 0.88)
        self.setFont(font)

    def show_pictures(self, pictures: list[Picture]) -> None:
        self.pictures = pictures
        self.current = min(self.current, max(len(pictures) - 1, 0))
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus if pictures else Qt.FocusPolicy.NoFocus)
        self.update()

    def _caption_height(self) -> int:
        return self.fontMetrics().height() * max((len(p.lines) for p in self.pictures), default=0)

    def _aspect(self) -> float:
        """A cell's width over its height. Cells are square, unless all the images are wide."""
        ratios = [each.pixels.shape[1] / each.pixels.shape[0] for each in self.pictures]
        return max(min(ratios, default=1), 1)

    def cells(self) -> list[QRect]:
        """The arrangement with the largest images; fewer of them where they would be tiny."""
        caption = self._caption_height()
        narrowest = _SMALLEST_SIDE
        if caption:
            font_scale = max(self.fontMetrics().height() / 14, 1)
            narrowest = round(self.narrowest * font_scale)
        most_columns = max(self.width() // narrowest, 1)
        aspect = self._aspect()
        for count in range(len(self.pictures), 0, -1):
            arrangements = []
            for columns in range(1, min(count, most_columns) + 1):
                width = self.width() // columns
                height = self.height() // math.ceil(count / columns)
                side = min(int((width - 6) / aspect), height - caption - 4)
                arrangements.append((side, width, height))
            side, width, height = max(arrangements)
            if side >= _SMALLEST_SIDE or count == 1:
                columns = max(self.width() // max(width, 1), 1)
                return [
                    QRect(index % columns * width, index // columns * height, width, side + caption)
                    for index in range(count)
                ]
        return []

    def _position_at(self, point: QPoint) -> int | None:
        return next((n for n, cell in enumerate(self.cells()) if cell.contains(point)), None)

    def paintEvent(self, event: QPaintEvent) -> None:
        cells = self.cells()
        with QPainter(self) as painter:
            for picture, cell in zip(self.pictures, cells, strict=False):
                self._paint_picture(painter, picture, cell)
            if self.hasFocus() and cells:
                painter.setPen(QPen(self.palette().highlight().color(), 2))
                painter.drawRect(cells[min(self.current, len(cells) - 1)].adjusted(1, 1, -1, -1))

    def _paint_picture(self, painter: QPainter, picture: Picture, cell: QRect) -> None:
        side = cell.height() - self._caption_height()
        image = backdrop(to_image(picture.pixels), picture.marks)
        width = min(int(side * self._aspect()), cell.width())
        size = image.size().scaled(width, side, Qt.AspectRatioMode.KeepAspectRatio)
        left = cell.center().x() - size.width() // 2
        top = cell.top() + side
        place = QRectF(left, top - size.height(), *size.toTuple())
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, image.height() > 32)
        painter.drawImage(place, image)
        all_marks = picture.sized_marks()
        masks = [marks for marks in all_marks if marks.mask is not None]
        # Two masks would mix their colours, so only the last is drawn.
        for marks in [*masks[-1:], *(marks for marks in all_marks if marks.mask is None)]:
            paint_marks(painter, marks, place, place, names=False)
        metrics = self.fontMetrics()
        for text, colour in picture.lines:
            painter.setPen(QColor(colour))
            line = QRect(cell.left(), top, cell.width(), metrics.height())
            short = metrics.elidedText(text, Qt.TextElideMode.ElideRight, cell.width() - 2)
            painter.drawText(line, Qt.AlignmentFlag.AlignCenter, short)
            top += metrics.height()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._position_at(event.position().toPoint()) is None:
            self.unsetCursor()
        else:
            self.setCursor(Qt.CursorShape.PointingHandCursor)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        event.accept()  # Or the release would go to the parent.

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        position = self._position_at(event.position().toPoint())
        if event.button() == Qt.MouseButton.LeftButton and position is not None:
            self.current = position
            open_pictures(self, self.pictures, position)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        cells = self.cells()
        current = min(self.current, len(cells) - 1)
        if cells and event.key() in _OPENING_KEYS:
            open_pictures(self, self.pictures, current)
        elif cells and event.key() in _DIRECTIONS:
            self.current = _neighbour(cells, current, _DIRECTIONS[Qt.Key(event.key())])
            self.update()
        else:
            super().keyPressEvent(event)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent):
            position = self._position_at(event.pos())
            if position is not None and (tip := self.pictures[position].tip):
                QToolTip.showText(event.globalPos(), plain_tooltip(tip), self)
                return True
        return super().event(event)


def _neighbour(cells: list[QRect], current: int, direction: QPoint) -> int:
    """The nearest cell in that direction, or the current one at an edge."""
    offsets = [cell.topLeft() - cells[current].topLeft() for cell in cells]
    ahead = [n for n, offset in enumerate(offsets) if QPoint.dotProduct(offset, direction) > 0]
    return min(ahead, key=lambda n: offsets[n].manhattanLength(), default=current)
