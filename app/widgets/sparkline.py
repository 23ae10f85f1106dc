"""A small curve with no axes, such as a schedule's shape."""

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget


class Sparkline(QWidget):
    """A line through evenly spaced values, with a caption below it."""

    def __init__(self) -> None:
        super().__init__()
        self.values: list[float] = []
        """The heights of the line, from 0 to 1."""
        self._caption = ""
        self.setFixedHeight(44 + self.fontMetrics().height())

    def show_curve(self, values: list[float], caption: str) -> None:
        self.values = values
        self._caption = caption
        self.setAccessibleName(caption)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        colours = self.palette()
        width = self.width() - 8
        steps = max(len(self.values) - 1, 1)
        with QPainter(self) as painter:
            painter.fillRect(0, 0, self.width(), 42, colours.base())
            painter.setPen(colours.placeholderText().color())
            painter.drawText(self.rect(), Qt.AlignmentFlag.AlignBottom, self._caption)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(colours.highlight(), 1.6))
            painter.drawPolyline(
                [QPointF(4 + width * i / steps, 38 - 34 * v) for i, v in enumerate(self.values)]
            )
