"""A plot of samples in a plane, over the shading and the line of a decision boundary."""

from typing import TYPE_CHECKING

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter

from app.widgets.plot import Plot
from app.widgets.saving import drawn_by, figure_of_widget, offer_figure
from app.widgets.theme import Theme
from workbench_core.store.boundary import Boundary, Plane, Points
from workbench_core.studies.boundary_picture import (
    CLASS_COLOURS,
    MOST_DRAWN,
    outlines,
    shading,
)

if TYPE_CHECKING:
    from app.widgets.figures.dialog import MakeFigure


class BoundaryPlot(Plot):
    """Training samples are dots, and validation samples are rings."""

    def __init__(self, theme: Theme) -> None:
        super().__init__("", "")
        self.boundary: Boundary | None = None
        """The frame on show. It is None while only samples are shown."""
        self._theme = theme
        self._drawn: tuple[Plane, Points, Points] | None = None
        self.image = pg.ImageItem(axisOrder="row-major")
        self.image.setZValue(-1)
        self.validation = pg.ScatterPlotItem()
        self.training = pg.ScatterPlotItem()
        self.validation.setZValue(2)
        self.training.setZValue(3)
        for item in (self.image, self.validation, self.training):
            self.addItem(item)
        self.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        self.setMouseEnabled(False, False)
        self.hideButtons()
        for action in self.actions():  # A snapshot would keep the shading of a dark theme.
            self.removeAction(action)
        offer_figure(self, self.prepare_figure)

    def set_theme(self, theme: Theme) -> None:
        super().set_theme(theme)
        self._theme = theme
        self._drawn = None

    def show_samples(self, plane: Plane, training: Points, validation: Points) -> None:
        """Shows them without a boundary."""
        self.hide_boundary()
        self._draw_samples(plane, training, validation)

    def hide_boundary(self) -> None:
        """The samples stay."""
        self.boundary = None
        self.image.hide()
        self.clear_lines()

    def show_boundary(self, boundary: Boundary) -> None:
        self.boundary = boundary
        plane = boundary.plane
        width, height = np.subtract(plane.high, plane.low)
        self.image.setImage(shading(boundary, self._theme.base), autoLevels=False)
        self.image.setRect(QRectF(plane.low[0], plane.low[1], width, height))
        self.image.show()
        line = outlines(boundary)
        self.draw_line("Boundary", line[:, 0], line[:, 1], self._theme.text)
        self._draw_samples(plane, boundary.training, boundary.validation)

    def _draw_samples(self, plane: Plane, training: Points, validation: Points) -> None:
        if self._has_drawn(plane, training, validation):
            return
        self._drawn = plane, training, validation
        self.name_axes(*plane.names)
        x_range, y_range = zip(plane.low, plane.high, strict=True)
        self.setRange(xRange=x_range, yRange=y_range, padding=0)
        theme = self._theme
        # The dots grow more slowly than the lines, or on a projector they would hide the boundary.
        size = 5.6 * theme.stroke**0.5
        rings = [pg.mkPen(colour, width=0.18 * size) for colour in CLASS_COLOURS]
        fills = [pg.mkBrush(colour) for colour in CLASS_COLOURS]
        validation, training = validation.first(MOST_DRAWN), training.first(MOST_DRAWN)
        self.validation.setData(
            *validation.positions.T,
            size=0.85 * size,
            pen=[rings[label % len(rings)] for label in validation.labels],
            brush=pg.mkBrush(theme.base),
        )
        self.training.setData(
            *training.positions.T,
            size=size,
            pen=pg.mkPen(theme.base, width=0.6),
            brush=[fills[label % len(fills)] for label in training.labels],
        )

    def _has_drawn(self, plane: Plane, training: Points, validation: Points) -> bool:
        if self._drawn is None:
            return False
        old_plane, old_training, old_validation = self._drawn
        pairs = zip((*old_training, *old_validation), (*training, *validation), strict=True)
        return old_plane == plane and all(np.array_equal(old, new) for old, new in pairs)

    def prepare_figure(self) -> "MakeFigure":
        boundary = self.boundary
        if boundary is None:
            return figure_of_widget(self)
        return drawn_by(lambda figures: figures.boundary_figure(boundary))
