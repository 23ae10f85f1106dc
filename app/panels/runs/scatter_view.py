"""A regression's predicted values against the true ones."""

import numpy as np
import pyqtgraph as pg

from app.widgets.plot import Plot
from app.widgets.theme import LIGHT, Theme
from workbench_core.spec.protocol.inference import Scatter


class ScatterView(Plot):
    """A dot for each sample, and the line on which a perfect model's would lie."""

    def __init__(self) -> None:
        super().__init__("True", "Predicted")
        self._theme = LIGHT
        self._scatter: Scatter | None = None
        self.dots = pg.ScatterPlotItem(size=6, pen=None, name="Samples")
        self.addItem(self.dots)
        self.add_legend()

    def set_theme(self, theme: Theme) -> None:
        super().set_theme(theme)
        self._theme = theme
        if self._scatter is not None:
            self.show_scatter(self._scatter)

    def show_scatter(self, scatter: Scatter) -> None:
        self._scatter = scatter
        self.name_axes(f"True {scatter.name}", f"Predicted {scatter.name}")
        self.dots.setData(scatter.true, scatter.predicted, brush=self._theme.accent)
        ends = np.array([min(scatter.true), max(scatter.true)])
        self.draw_line("No error", ends, ends, self._theme.muted, dashed=True)
        self.enableAutoRange()
