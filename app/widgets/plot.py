"""A themed pyqtgraph plot with named axes, and lines that draw quickly."""

import html
from collections.abc import Iterable

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QFont, QResizeEvent
from PySide6.QtWidgets import QApplication, QGraphicsPathItem

from app.widgets.basic import Note
from app.widgets.legend import Legend, LegendSide
from app.widgets.saving import offer_saving
from app.widgets.theme import Theme

_DECADES_WITH_EVERY_TICK = 0.7
"""Any longer stretch of a log axis has at least two of the ticks at 1, 2 and 5."""


class _Axis(pg.AxisItem):
    lowest = -np.inf
    """Ticks below this have no meaning, and get no label."""
    integers_only = False
    """Whether ticks between whole numbers get no label."""
    saved_ticks: dict[float, str] | None = None
    """The named places of a saved figure, if the screen shows fewer."""

    def tickStrings(self, values: list[float], scale: float, spacing: float) -> list[str]:
        if self.logMode:
            return [_format_logarithm(value) if self._has_room(value) else "" for value in values]
        return [_format_tick(value, spacing) if self._has_label(value) else "" for value in values]

    def _has_room(self, exponent: float) -> bool:
        """Towards 9, a log axis's ticks crowd. Unless it is zoomed in, it names only 1, 2 and 5."""
        if abs(self.range[1] - self.range[0]) < _DECADES_WITH_EVERY_TICK:
            return True
        return round(10 ** (exponent % 1), 2) in (1, 2, 5, 10)

    def _has_label(self, value: float) -> bool:
        if self.integers_only and abs(value - round(value)) > 1e-6:
            return False
        return value >= self.lowest


def _format_logarithm(exponent: float) -> str:
    return f"{10.0 ** min(exponent, 300):.3g}".replace("e-0", "e-").replace("e+0", "e+")


def _format_tick(value: float, spacing: float) -> str:
    value = round(value / spacing) * spacing
    if spacing >= 1 and abs(value) < 1e8:
        return f"{value:,.0f}"
    return f"{value:.6g}".replace("e-0", "e-")


def log10_or_nan(values: np.ndarray) -> np.ndarray:
    """Values for a logarithmic axis. Those that are not positive become gaps in the line."""
    return np.log10(np.where(values > 0, values, np.nan))


class Plot(pg.PlotWidget):
    """A plot whose lines have names, so that drawing one again only replaces its data."""

    # pyqtgraph's constructor sends a resize event, which reads this.
    placeholder: Note | None = None

    def __init__(self, x_name: str, y_name: str) -> None:
        axes = {side: _Axis(side) for side in ("left", "bottom")}
        super().__init__(axisItems=axes, enableMenu=False)
        self.name_axes(x_name, y_name)
        self.setMinimumSize(90, 90)
        self.getPlotItem().layout.setContentsMargins(1, 7, 1, 1)  # Room for the top tick's label.
        offer_saving(self)
        self._bands: dict[str, QGraphicsPathItem] = {}
        self._lines: dict[str, pg.PlotCurveItem] = {}
        self.legend: Legend | None = None
        self._markers: dict[str, pg.InfiniteLine] = {}
        self._span: pg.LinearRegionItem | None = None
        self._span_colour = QColor()
        self._stroke = 1.6
        self._font_points = -1
        for axis in axes.values():
            axis.enableAutoSIPrefix(False)
            axis.setStyle(maxTickLevel=1, tickLength=4, maxTextLevel=1)

    def name_axes(self, x_name: str, y_name: str) -> None:
        self.setAccessibleName(f"{y_name} against {x_name}")
        for axis, name in ((self.getAxis("bottom"), x_name), (self.getAxis("left"), y_name)):
            if axis.labelText != html.escape(name):
                axis.setLabel(html.escape(name))
            axis.integers_only = name == "Step"

    def add_legend(self, side: LegendSide = "top") -> None:
        """Name the bold lines. Pointing at a name brings its line out."""
        self.legend = Legend(self.getPlotItem(), side)
        self.legend.hovered.connect(self.bring_out)

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        super().resizeEvent(event)
        if self.placeholder is not None:
            self.placeholder.setGeometry(self.rect().adjusted(40, 0, -8, -20))

    def show_placeholder(self, text: str) -> None:
        """Say why the plot is empty, in place of ticks that would mean nothing. "" ends that."""
        if text == (self.placeholder.text() if self.placeholder is not None else ""):
            return
        if self.placeholder is None:
            self.placeholder = Note()
            self.placeholder.setParent(self)
            self.placeholder.setAlignment(Qt.AlignmentFlag.AlignCenter)
            self.placeholder.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
            self.resizeEvent(None)
        self.placeholder.say(text)
        for side in ("left", "bottom"):
            self.getAxis(side).setTicks([] if text else None)

    def draw_marker(self, name: str, x: float, colour: QColor | str) -> None:
        """A vertical line. It is removed like the other lines, and a name is in the legend."""
        if name not in self._markers:
            pen = pg.mkPen(colour, width=self._stroke, style=Qt.PenStyle.DotLine)
            self._markers[name] = pg.InfiniteLine(pen=pen, name=html.escape(name) or None)
            self.addItem(self._markers[name], ignoreBounds=True)
            self._list_lines()
        self._markers[name].setValue(x)

    @property
    def markers(self) -> dict[str, float]:
        return {name: marker.value() for name, marker in self._markers.items()}

    def bring_out(self, name: str) -> None:
        """Fade all lines but the one with that name. An empty name shows them all again."""
        for each, item in (*self._lines.items(), *self._bands.items()):
            item.setOpacity(1 if name in ("", each) else 0.15)

    def shade_span(self, span: tuple[float, float] | None) -> None:
        """Shade a range of x behind the lines, in place of any earlier one. None removes it."""
        if self._span is not None:
            self.removeItem(self._span)
            self._span = None
        if span is not None:
            self._span = pg.LinearRegionItem(span, movable=False)
            self._span.setZValue(-1)
            self._colour_span()
            self.addItem(self._span, ignoreBounds=True)

    @property
    def shaded_span(self) -> tuple[float, float] | None:
        return None if self._span is None else self._span.getRegion()

    def _colour_span(self) -> None:
        """Its edges are drawn too, so that a span of one step shows."""
        if self._span is not None:
            fill = QColor(self._span_colour)
            fill.setAlpha(40)
            self._span.setBrush(fill)
            for edge in self._span.lines:
                edge.setPen(self._span_colour)

    def set_theme(self, theme: Theme) -> None:
        self.setBackground(theme.base)
        self._stroke = theme.stroke
        if theme.points != self._font_points:
            self._set_font_size(theme.points)
        for side in ("left", "bottom"):
            self.getAxis(side).setPen(theme.line)
            self.getAxis(side).setTextPen(theme.muted)
        if self.legend is not None:
            self.legend.set_style(self.getAxis("left").label.font(), theme.muted)
        self._span_colour = QColor(theme.error)
        self._colour_span()
        self.clear_lines()

    def _set_font_size(self, points: int) -> None:
        self._font_points = points
        font = QApplication.font()
        font.setPointSizeF(points or font.pointSizeF())
        ticks = QFont(font)
        ticks.setPointSizeF(font.pointSizeF() * 0.88)
        for side in ("left", "bottom"):
            self.getAxis(side).label.setFont(font)
            self.getAxis(side).setTickFont(ticks)
            self.getAxis(side).showLabel()  # This measures the label again.

    def clear_lines(self) -> None:
        self.keep_lines(())

    def keep_lines(self, names: Iterable[str]) -> None:
        """Remove all the other lines."""
        kept = set(names)
        for name in self._markers.keys() - kept:
            self.removeItem(self._markers.pop(name))
        for name in self._lines.keys() - kept:
            self.removeItem(self._lines.pop(name))
            if name in self._bands:
                self.removeItem(self._bands.pop(name))
        self._list_lines()

    def _list_lines(self) -> None:
        if self.legend is not None:
            bold = {name: line for name, line in self._lines.items() if line.name() is not None}
            pens = {name: line.opts["pen"] for name, line in bold.items()}
            pens |= {name: marker.pen for name, marker in self._markers.items() if name}
            self.legend.set_entries(pens)

    def draw_band(
        self, name: str, x: np.ndarray, low: np.ndarray, high: np.ndarray, colour: QColor
    ) -> None:
        """Shade the area between `low` and `high`, behind the line with that name."""
        finite = np.isfinite(low) & np.isfinite(high)
        outline = pg.arrayToQPath(
            np.r_[x[finite], x[finite][::-1]], np.r_[low[finite], high[finite][::-1]]
        )
        band = self._bands[name] = QGraphicsPathItem(outline)
        band.setPen(pg.mkPen(None))
        band.setBrush(QColor(colour.red(), colour.green(), colour.blue(), 50))
        self.addItem(band)

    def draw_line(
        self,
        name: str,
        x: np.ndarray,
        y: np.ndarray,
        colour: QColor | str,
        bold: bool = True,
        dots: bool = False,
        dashed: bool = False,
        weight: float = 1,
        behind: bool = False,
    ) -> None:
        """A bold line is antialiased and in the legend; the others are the faint raw data."""
        if name not in self._lines:
            pen = pg.mkPen(colour, width=self._stroke * weight if bold else 1)
            if dashed:
                pen.setStyle(Qt.PenStyle.DashLine)
            elif pen.widthF() > 2:
                pen.setCapStyle(Qt.PenCapStyle.RoundCap)  # Or the segments' joints would show.
            line = pg.PlotCurveItem(
                pen=pen, antialias=bold, name=html.escape(name) if bold else None
            )
            # Qt strokes a thick path in quadratic time, and separate segments in linear time.
            line.setSegmentedLineMode("off" if dashed else "on")
            line.setZValue(0.5 if behind else int(bold))
            self._lines[name] = line
            self.addItem(line)
            self._list_lines()
            if dots:  # A run of one epoch has a single point, which no line would show.
                marks = pg.ScatterPlotItem(size=2 + 2 * self._stroke, pen=None, brush=colour)
                if dashed:  # Rings tell it from the solid line of the same colour.
                    marks.setPen(pg.mkPen(colour, width=self._stroke))
                    marks.setBrush(pg.mkBrush(None))
                marks.setParentItem(line)
        for marks in self._lines[name].childItems():
            marks.setData(x, y)
        self._lines[name].setData(x, y, connect="finite")

    def is_flat(self) -> bool:
        """Whether every point of every line has the same value."""
        values = [line.getData()[1] for line in self._lines.values()]
        joined = np.concatenate([np.zeros(0), *values])
        return len(joined) > 0 and np.array_equal(joined[1:], joined[:-1], equal_nan=True)

    def line_data(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        x, y = self._lines[name].getData()
        return x, y
