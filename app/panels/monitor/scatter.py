"""Predicted against true values. A perfect model puts every point on the diagonal."""

import numpy as np
import pyqtgraph as pg

from app.widgets.plot import Plot
from app.widgets.theme import Theme


class Scatter(Plot):
    """A point for each sample, and the diagonal."""

    def __init__(self) -> None:
        super().__init__("True", "Predicted")
        self.points = pg.ScatterPlotItem(size=4, pen=None)
        self.addItem(self.points)
        self._theme: Theme | None = None

    def show_rows(self, columns: dict[str, np.ndarray], theme: Theme) -> None:
        if theme is not self._theme:
            self._theme = theme
            self.set_theme(theme)
        true, predicted = columns["true"], columns["predicted"]
        finite = np.isfinite(predicted)
        self.points.setData(true[finite], predicted[finite], brush=pg.mkBrush(theme.series[0]))
        ends = np.array([true.min(), true.max()])
        self.draw_line("diagonal", ends, ends, theme.muted)
