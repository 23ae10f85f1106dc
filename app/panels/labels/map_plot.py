"""A scatter plot of named groups of points, of which a click or a dragged box selects some."""

import html
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPoint, QRect, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent
from PySide6.QtWidgets import QApplication, QRubberBand

from app.widgets.plot import Plot
from app.widgets.theme import LIGHT, Theme

_REACH = 10
"""A click selects the nearest point within this many pixels."""


class PointGroup(NamedTuple):
    """The points of one colour. Later groups are drawn over earlier ones."""

    name: str
    colour: QColor
    members: np.ndarray
    """Their positions among all the points."""
    symbol: str = "o"


class MapPlot(Plot):
    """The left button selects. The wheel zooms, and the middle button pans."""

    selected = Signal(object)
    """The positions of the selected points, as an array."""

    def __init__(self) -> None:
        super().__init__("", "")
        self.places = np.zeros((0, 2))
        self.groups: dict[str, pg.ScatterPlotItem] = {}
        self._theme = LIGHT
        self._pressed_at: QPoint | None = None
        self._band = QRubberBand(QRubberBand.Shape.Rectangle, self)
        self._rings = pg.ScatterPlotItem(brush=None)
        self._rings.setProperty("screen_only", True)
        self._rings.setZValue(1)
        self.addItem(self._rings, ignoreBounds=True)
        self.add_legend("right")
        self.setCursor(Qt.CursorShape.CrossCursor)

    def set_theme(self, theme: Theme) -> None:
        super().set_theme(theme)
        self._theme = theme
        self._rings.setPen(pg.mkPen(theme.text, width=1))

    def show_groups(self, places: np.ndarray, groups: Sequence[PointGroup]) -> None:
        for item in self.groups.values():
            self.removeItem(item)
        self.places, self.groups = places, {}
        pens = {}
        size = self._point_size
        for name, colour, members, symbol in groups:
            self.groups[name] = pg.ScatterPlotItem(
                pos=places[members],
                size=size if symbol == "o" else size + 2,
                symbol=symbol,
                pen=None,
                brush=colour,
                name=html.escape(name),
            )
            self.addItem(self.groups[name])
            pens[name] = pg.mkPen(colour, width=7)
            pens[name].setCapStyle(Qt.PenCapStyle.FlatCap)
        assert self.legend is not None
        self.legend.set_entries(pens)

    def mark(self, members: np.ndarray) -> None:
        pen = pg.mkPen(self._theme.text, width=1)
        self._rings.setData(pos=self.places[members], pen=pen, size=self._point_size + 5)

    @property
    def _point_size(self) -> int:
        return 5 if len(self.places) > 500 else 8

    def bring_out(self, name: str) -> None:
        for each, item in self.groups.items():
            item.setOpacity(1 if name in ("", each) else 0.12)

    def pixels(self) -> np.ndarray:
        """Where each point is in the widget."""
        to_widget = self.getViewBox().childGroup.sceneTransform() * self.viewportTransform()
        scale = (to_widget.m11(), to_widget.m22())
        return self.places * scale + (to_widget.dx(), to_widget.dy())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        position = event.position().toPoint()
        in_scene = self.mapToScene(position)
        fit_button = self.getPlotItem().autoBtn
        is_on_button = fit_button.isVisible() and fit_button.sceneBoundingRect().contains(in_scene)
        is_on_data = self.getViewBox().sceneBoundingRect().contains(in_scene) and not is_on_button
        if event.button() == Qt.MouseButton.LeftButton and is_on_data:
            self._pressed_at = position
        else:
            super().mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._pressed_at is None:
            super().mouseMoveEvent(event)
        else:
            self._band.setGeometry(QRect(self._pressed_at, event.position().toPoint()).normalized())
            self._band.show()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._pressed_at is None:
            super().mouseReleaseEvent(event)
            return
        start, end = self._pressed_at, event.position().toPoint()
        self._pressed_at = None
        self._band.hide()
        pixels = self.pixels()
        corners = np.array([start.toTuple(), end.toTuple()])
        if (end - start).manhattanLength() >= QApplication.startDragDistance():
            is_inside = (pixels >= corners.min(axis=0)) & (pixels <= corners.max(axis=0))
            self.selected.emit(np.flatnonzero(is_inside.all(axis=1)))
        elif len(pixels):
            distances = np.linalg.norm(pixels - corners[1], axis=1)
            nearest = distances.argsort()[:1]
            self.selected.emit(nearest[distances[nearest] <= _REACH])
