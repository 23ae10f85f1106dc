"""The few shapes from which the pictures of cards are drawn, in the colours of a theme."""

import gzip
from collections.abc import Callable, Iterable
from functools import cache

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPen

from app.widgets.theme import Theme, blend
from workbench_core.locations import resource

WIDTH, HEIGHT = 120, 80
"""The size of a picture in its own units, with the origin at the top left."""
SHIRT, TROUSER, PULLOVER, DRESS, SNEAKER, BAG, BOOT = 0, 1, 2, 3, 7, 8, 9
"""Classes of fashion-mini."""
_SIDE = 28
_IMAGES_READ = 60

Point = tuple[float, float]


@cache
def _garments() -> dict[int, bytes]:
    """For each class, the brightest of its first few training images in fashion-mini."""
    folder = resource("data", "fashion-mini")
    with gzip.open(folder / "train-labels-idx1-ubyte.gz") as file:
        labels = file.read(8 + _IMAGES_READ)[8:]
    with gzip.open(folder / "train-images-idx3-ubyte.gz") as file:
        file.read(16)
        images = [(label, file.read(_SIDE * _SIDE)) for label in labels]
    return dict(sorted(images, key=lambda image: sum(image[1])))


class Sketch:
    """Draws one picture."""

    def __init__(self, painter: QPainter, theme: Theme) -> None:
        self._painter = painter
        self._paper = theme.window
        self.ink, self.grey = theme.text, theme.muted
        self.blue, self.orange, self.green, self.pink = theme.series[:4]
        self.red = theme.error

    def line(
        self, points: Iterable[Point], colour: str, width: float = 1.2, dashed: bool = False
    ) -> None:
        style = Qt.PenStyle.DotLine if dashed else Qt.PenStyle.SolidLine
        ends, corners = Qt.PenCapStyle.RoundCap, Qt.PenJoinStyle.RoundJoin
        self._painter.setPen(QPen(QColor(colour), width, style, ends, corners))
        self._painter.drawPolyline([QPointF(*point) for point in points])

    def arrow(self, start: float, end: float, y: float = HEIGHT / 2) -> None:
        """An arrow that points to the right."""
        self.line([(start, y), (end, y)], self.grey)
        self.line([(end - 3, y - 3), (end, y), (end - 3, y + 3)], self.grey)

    def box(
        self, x: float, y: float, width: float, height: float, colour: str, fill: float = 0.3
    ) -> None:
        """`fill` is the share of the colour inside it. With 0, what lies below shows."""
        self._painter.setPen(QPen(QColor(colour), 1.1))
        self._painter.setBrush(blend(self._paper, colour, fill) if fill else Qt.BrushStyle.NoBrush)
        self._painter.drawRoundedRect(QRectF(x, y, width, height), 1.5, 1.5)

    def dot(self, x: float, y: float, colour: str, radius: float = 2.4) -> None:
        self._painter.setPen(Qt.PenStyle.NoPen)
        self._painter.setBrush(QColor(colour))
        self._painter.drawEllipse(QPointF(x, y), radius, radius)

    def text(self, x: float, y: float, words: str, colour: str, size: int = 11) -> None:
        """The words are centred on the point."""
        font = self._painter.font()
        font.setPixelSize(size)
        font.setBold(True)
        self._painter.setFont(font)
        self._painter.setPen(QColor(colour))
        around = QRectF(x - WIDTH, y - HEIGHT, 2 * WIDTH, 2 * HEIGHT)
        self._painter.drawText(around, Qt.AlignmentFlag.AlignCenter, words)

    def cells(
        self, x: float, y: float, side: float, rows: Iterable[Iterable[float]], colour: str
    ) -> None:
        """A grid of squares, each with its share of the colour."""
        self._painter.setPen(Qt.PenStyle.NoPen)
        for down, row in enumerate(rows):
            for across, share in enumerate(row):
                cell = QRectF(x + across * side, y + down * side, side - 0.8, side - 0.8)
                self._painter.setBrush(blend(self._paper, colour, share))
                self._painter.drawRoundedRect(cell, 0.5, 0.5)

    def garment(
        self, kind: int, x: float, y: float, side: float, colour: str = "", solid: bool = False
    ) -> None:
        """An image of fashion-mini in one colour. A `solid` one is its mask."""
        pixels = _garments()[kind]
        image = QImage(pixels, _SIDE, _SIDE, _SIDE, QImage.Format.Format_Indexed8)
        rgb = QColor(colour or self.ink).rgb() & 0xFFFFFF
        opacities = [255 * (value > 70) if solid else value for value in range(256)]
        image.setColorTable([opacity << 24 | rgb for opacity in opacities])
        self._painter.drawImage(QRectF(x, y, side, side), image)

    def axes(self) -> None:
        self.line([(14, 10), (14, 68), (108, 68)], self.grey, 0.9)

    def curve(self, height: Callable[[float], float], colour: str, until: float = 1) -> None:
        """Plot a function on the axes. Its argument and its result go from 0 to 1."""
        times = [until * step / 48 for step in range(49)]
        self.line([self.on_axes(time, height(time)) for time in times], colour, 2)

    @staticmethod
    def on_axes(across: float, up: float) -> Point:
        return 17 + 89 * across, 66 - 54 * up


Drawing = Callable[[Sketch], None]
