"""A grid of captioned images that fills whatever room it has."""

import math

from PySide6.QtCore import QEvent, QRect, Qt
from PySide6.QtGui import QColor, QHelpEvent, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QToolTip, QWidget

from app.widgets.basic import plain_tooltip
from app.widgets.picture import Picture, to_image
from app.widgets.viewer.opening import open_pictures

__all__ = ["Picture", "PictureGrid", "to_image"]

_SMALLEST_SIDE = 40


class PictureGrid(QWidget):
    """Shows as many of its pictures as fit, each as large as possible."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.pictures: list[Picture] = []
        self.narrowest = 66
        """The least width of a cell with a caption, in pixels."""
        font = self.font()
        font.setPointSizeF(font.pointSizeF() * 0.88)
        self.setFont(font)

    def show_pictures(self, pictures: list[Picture]) -> None:
        self.pictures = pictures
        self.update()

    def _caption_height(self) -> int:
        return self.fontMetrics().height() * max((len(p.lines) for p in self.pictures), default=0)

    def _aspect(self) -> float:
        """A cell's width over its height. Cells are square, unless all the images are wide."""
        ratios = [each.pixels.shape[1] / each.pixels.shape[0] for each in self.pictures]
        return max(min(ratios, default=1), 1)

    def _cells(self) -> list[QRect]:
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

    def paintEvent(self, event: QPaintEvent) -> None:
        metrics = self.fontMetrics()
        with QPainter(self) as painter:
            for picture, cell in zip(self.pictures, self._cells(), strict=False):
                side = cell.height() - self._caption_height()
                image = to_image(picture.pixels)
                size = image.size().scaled(
                    int(side * self._aspect()), side, Qt.AspectRatioMode.KeepAspectRatio
                )
                left = cell.center().x() - size.width() // 2
                top = cell.top() + side
                smooth = image.height() > 32
                painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, smooth)
                painter.drawImage(QRect(left, top - size.height(), *size.toTuple()), image)
                for text, colour in picture.lines:
                    painter.setPen(QColor(colour))
                    line = QRect(cell.left(), top, cell.width(), metrics.height())
                    short = metrics.elidedText(text, Qt.TextElideMode.ElideRight, cell.width() - 2)
                    painter.drawText(line, Qt.AlignmentFlag.AlignCenter, short)
                    top += metrics.height()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        for position, cell in enumerate(self._cells()):
            if cell.contains(event.position().toPoint()):
                open_pictures(self, self.pictures, position)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent):
            for picture, cell in zip(self.pictures, self._cells(), strict=False):
                if picture.tip and cell.contains(event.pos()):
                    QToolTip.showText(event.globalPos(), plain_tooltip(picture.tip), self)
                    return True
        return super().event(event)
