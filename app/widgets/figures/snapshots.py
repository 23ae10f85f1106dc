"""Reads what a widget shows into a snapshot, from which its saved figure is drawn.

A pyqtgraph plot is read item by item, so a new plot needs no code to be saved. An item that is only
an aid on the screen, such as a line under the mouse, has the Qt property `screen_only`.
"""

import html
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QObject, QPoint, Qt
from PySide6.QtGui import QBrush, QColor, QPainter, QPen, QTransform
from PySide6.QtWidgets import (
    QGraphicsItem,
    QGraphicsPathItem,
    QStyleOptionGraphicsItem,
    QWidget,
)

from app.widgets.figures.paper_colours import colour_of
from app.widgets.figures.recording import outline_of, record
from workbench_core.studies.plot_snapshot import (
    CLEAR,
    Band,
    Colour,
    Curve,
    Dots,
    DrawingSnapshot,
    Mark,
    PlotSnapshot,
    Rule,
    Scale,
    Shape,
    Stroke,
    Words,
)

_PATTERNS: dict[Qt.PenStyle, Any] = {
    Qt.PenStyle.SolidLine: "-",
    Qt.PenStyle.DotLine: ":",
    Qt.PenStyle.DashDotLine: "-.",
}
_MARKERS = {"s": "s", "d": "d", "t": "v", "t1": "^", "t2": ">", "t3": "<", "+": "P", "x": "X"}
"""matplotlib's marker for each of pyqtgraph's symbols. Any other is drawn as a circle."""


def snapshot_of(widget: QWidget) -> PlotSnapshot | DrawingSnapshot:
    """A widget that is no pyqtgraph plot is taken as it paints itself."""
    if isinstance(widget, pg.PlotWidget):
        return _PlotReader(widget).read()
    is_on_dark = widget.palette().base().color().lightnessF() < 0.5
    flags = QWidget.RenderFlag.DrawChildren
    marks = record(
        lambda painter: widget.render(painter, QPoint(), renderFlags=flags),
        widget.logicalDpiY(),
        is_on_dark,
    )
    return DrawingSnapshot(widget.width(), widget.height(), marks)


class _PlotReader:
    """Reads one plot. Its range is the one on the screen, so a zoomed plot is saved zoomed."""

    def __init__(self, widget: pg.PlotWidget) -> None:
        self._widget = widget
        self._plot = widget.getPlotItem()
        self._view = self._plot.getViewBox()
        background = widget.backgroundBrush()
        is_painted = background.style() != Qt.BrushStyle.NoBrush
        self._is_on_dark = is_painted and background.color().lightnessF() < 0.5

    def read(self) -> PlotSnapshot:
        self._view.prepareForPaint()  # The range follows new data only when the plot is painted.
        marks = list(self._marks_below(self._view.childGroup))
        names = {getattr(mark, "name", "") for mark in marks} - {""}
        has_legend = any(
            vars(each).get("legend") is not None for each in (self._widget, self._plot)
        )
        if len(names) == 1 and not has_legend:  # The axis already says what a single line is.
            marks = [mark._replace(name="") if hasattr(mark, "name") else mark for mark in marks]  # type: ignore[call-arg]
        is_locked = self._view.state["aspectLocked"] == 1
        x_range, y_range = self._view.targetRange() if is_locked else self._view.viewRange()
        return PlotSnapshot(
            self._scale("bottom", x_range, self._view.xInverted()),
            self._scale("left", y_range, self._view.yInverted()),
            marks,
            has_equal_scales=is_locked,
        )

    def _scale(self, side: str, limits: list[float], is_inverted: bool) -> Scale:
        axis = self._plot.getAxis(side)
        ticks = getattr(axis, "saved_ticks", None)
        # pyqtgraph has no other way to read `setTicks` back.
        if ticks is None and axis._tickLevels is not None:
            ticks = {float(place): text for level in axis._tickLevels[:1] for place, text in level}
        elif ticks is None and not (axis.isVisible() and axis.style["showValues"]):
            ticks = {}
        low, high = limits
        return Scale(
            html.unescape(axis.labelText),
            (high, low) if is_inverted else (low, high),
            is_log=bool(axis.logMode) and ticks != {},
            ticks=ticks,
            integers_only=getattr(axis, "integers_only", False),
            lowest=getattr(axis, "lowest", -np.inf),
        )

    def _marks_below(self, parent: QGraphicsItem) -> Iterator[Mark]:
        for item in parent.childItems():  # They come from the back to the front.
            is_aid = isinstance(item, QObject) and item.property("screen_only")
            if item.isVisible() and not is_aid:
                yield from self._marks_of(item)
                if not isinstance(item, pg.TextItem):
                    yield from self._marks_below(item)

    def _marks_of(self, item: Any) -> Iterator[Mark]:
        if isinstance(item, pg.PlotCurveItem):
            x, y = item.getData()
            if x is not None and len(x):
                x, y = np.array(x, float), np.array(y, float)
                yield Curve(x, y, self._stroke(item.opts["pen"]), _name_of(item))
        elif isinstance(item, pg.ScatterPlotItem):
            yield from self._dots(item)
        elif isinstance(item, pg.InfiniteLine):
            x, y = item.getPos()
            yield Rule(x, y, item.angle, self._stroke(item.pen), _name_of(item))
        elif isinstance(item, pg.LinearRegionItem):
            low, high = item.getRegion()
            yield Band(low, high, item.orientation in ("vertical", 0), self._fill(item.brush))
        elif isinstance(item, pg.TextItem):
            middle = self._view.mapSceneToView(item.sceneBoundingRect().center())
            colour = self._colour(item.textItem.defaultTextColor())
            yield Words(item.toPlainText(), middle.x(), middle.y(), 0, colour, is_centred=True)
        elif isinstance(item, QGraphicsPathItem):
            if item.path().elementCount() > 1:
                outline = outline_of(item.path())
                yield Shape(*outline, self._fill(item.brush()), self._stroke(item.pen()))
        elif not isinstance(item, pg.PlotDataItem | pg.ItemGroup):
            yield from self._painted_by(item)

    def _dots(self, item: pg.ScatterPlotItem) -> Iterator[Dots]:
        def column(name: str) -> list[Any]:
            return [item.opts[name] if each is None else each for each in spots[name]]

        spots = item.data[item.data["visible"] & (item.data["size"] != 0)]
        if not len(spots):
            return
        sizes = np.where(spots["size"] < 0, item.opts["size"], spots["size"])
        brushes, pens = column("brush"), column("pen")
        fill_of = {key: self._fill(each) for key, each in {id(b): b for b in brushes}.items()}
        line_of = {key: self._stroke(each).colour for key, each in {id(p): p for p in pens}.items()}
        fills = np.array([fill_of[id(each)] for each in brushes], float)
        outlines = np.array([line_of[id(each)] for each in pens], float)
        symbols = np.array([_MARKERS.get(str(each), "o") for each in column("symbol")])
        for symbol in np.unique(symbols):
            chosen = symbols == symbol
            columns = (spots["x"], spots["y"], sizes, fills, outlines)
            x, y, *looks = (each[chosen] for each in columns)
            yield Dots(x, y, looks[0], looks[1], looks[2], str(symbol), _name_of(item))

    def _painted_by(self, item: Any) -> Iterator[Mark]:
        """Any other item, such as ridges, bars or an image, paints itself in the data's units."""
        to_data: QTransform = item.itemTransform(self._view.childGroup)[0]

        def paint(painter: QPainter) -> None:
            painter.setTransform(to_data)
            item.paint(painter, QStyleOptionGraphicsItem(), None)

        name = _name_of(item)
        for mark in record(paint, self._widget.logicalDpiY(), self._is_on_dark):
            yield mark._replace(name=name) if isinstance(mark, Shape) else mark

    def _colour(self, colour: QColor) -> Colour:
        return colour_of(colour, self._is_on_dark)

    def _fill(self, brush: QBrush | None) -> Colour:
        if brush is None or brush.style() == Qt.BrushStyle.NoBrush:
            return CLEAR
        return self._colour(brush.color())

    def _stroke(self, pen: QPen | None) -> Stroke:
        if pen is None or pen.style() == Qt.PenStyle.NoPen:
            return Stroke()
        return Stroke(self._colour(pen.color()), pen.widthF(), _PATTERNS.get(pen.style(), "--"))


def _name_of(item: Any) -> str:
    """pyqtgraph takes names as HTML. A curve or dots may be the parts of a `PlotDataItem`."""
    if isinstance(item.parentItem(), pg.PlotDataItem):
        item = item.parentItem()
    name = item.name() if callable(getattr(item, "name", None)) else None
    return html.unescape(name or "")
