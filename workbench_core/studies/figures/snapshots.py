"""Draws the snapshot of a plot in the window as a figure for paper."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.ticker import FixedLocator, FuncFormatter, Locator, MaxNLocator

from workbench_core.studies.figure_options import LONGEST_SIDE
from workbench_core.studies.figures.arranging import THINNEST_LINE
from workbench_core.studies.figures.fonts import MAIN_FONT, is_installed
from workbench_core.studies.figures.style import (
    PAPER,
    dress,
    escaped,
    legend_above,
    new_figure,
    shortened,
)
from workbench_core.studies.plot_snapshot import (
    Band,
    Curve,
    Dots,
    DrawingSnapshot,
    Mark,
    Pixels,
    PlotSnapshot,
    Rule,
    Scale,
    Shape,
    Stroke,
    Words,
)

_POINTS_PER_PIXEL = 0.75
_PIXELS_PER_INCH = 96
_THICKEST_LINE = 1.8
"""In points. A presentation's lines are thicker than a paper wants."""
_USUAL_SIZE = (5.5, 3.4)
_INCHES_PER_ROW = 0.15
_MOST_ROWS = 200
_LONGEST_TICK = 40


def snapshot_figure(snapshot: PlotSnapshot | DrawingSnapshot) -> Figure:
    return (
        _plot_figure(snapshot) if isinstance(snapshot, PlotSnapshot) else _drawing_figure(snapshot)
    )


def _plot_figure(snapshot: PlotSnapshot) -> Figure:
    width, height = _USUAL_SIZE
    if snapshot.has_equal_scales:
        width = height = 4.5
    elif snapshot.y.ticks and not snapshot.y.is_log:
        height = max(0.9 + _INCHES_PER_ROW * min(len(snapshot.y.ticks), _MOST_ROWS), 1.8)
    figure = new_figure((width, height), PAPER)
    axes = figure.subplots()
    dress(axes, PAPER)
    axes.set(xlim=snapshot.x.limits, ylim=snapshot.y.limits, autoscale_on=False)
    if snapshot.has_equal_scales:
        axes.set_aspect("equal")
    _set_scale(axes.xaxis, snapshot.x)
    _set_scale(axes.yaxis, snapshot.y)
    if snapshot.y.far_ticks:
        far = axes.secondary_yaxis("right")
        far.spines[:].set_visible(False)
        far.tick_params(length=0, pad=2, labelsize=PAPER.small_size)
        _name_places(far.yaxis, snapshot.y.far_ticks)
    drawn = [(mark, _draw(axes, mark)) for mark in snapshot.marks]
    for depth, (_, artist) in enumerate(drawn):
        artist.set_zorder(1 + depth / len(drawn))
    named: dict[str, Artist] = {}
    for mark, artist in sorted(drawn, key=lambda pair: isinstance(pair[0], Rule)):
        if name := getattr(mark, "name", ""):
            named.setdefault(escaped(name), _key_for(mark) if isinstance(mark, Dots) else artist)
    if named:
        legend_above(axes, PAPER, named)
    return figure


def _key_for(dots: Dots) -> Line2D:
    """A dot for the legend, large and solid enough to show its colour."""
    colour = dots.fills[0] if dots.fills[0, 3] else dots.outlines[0]
    fill = tuple(colour[:3]) if dots.fills[0, 3] else "none"
    return Line2D([], [], ls="", marker=dots.symbol, ms=4.5, color=tuple(colour[:3]), mfc=fill)


def _width_of(stroke: Stroke) -> float:
    if not stroke.colour[3]:
        return 0
    return min(max(stroke.width * _POINTS_PER_PIXEL, THINNEST_LINE), _THICKEST_LINE)


def _draw(axes: Axes, mark: Mark) -> Artist:
    if isinstance(mark, Curve | Rule):
        if isinstance(mark, Curve):
            (line,) = axes.plot(mark.x, mark.y)
        else:
            turn = math.radians(mark.angle)
            slope = math.inf if abs(math.cos(turn)) < 1e-9 else math.tan(turn)
            line = axes.axline((mark.x, mark.y), slope=slope)
        stroke = mark.stroke
        line.set(color=stroke.colour, linewidth=_width_of(stroke), linestyle=stroke.pattern)
        return line
    if isinstance(mark, Dots):
        return axes.scatter(
            mark.x,
            mark.y,
            (mark.sizes * _POINTS_PER_PIXEL) ** 2,
            marker=mark.symbol,
            facecolors=mark.fills,
            edgecolors=mark.outlines.tolist(),
            linewidths=0.7 if mark.outlines[:, 3].any() else 0,
        )
    if isinstance(mark, Band):
        shade = axes.axvspan if mark.is_upright else axes.axhspan
        return shade(mark.low, mark.high, facecolor=mark.fill, linewidth=0)
    if isinstance(mark, Pixels):
        return axes.imshow(
            mark.rgba, extent=mark.extent, aspect=axes.get_aspect(), interpolation="nearest"
        )
    if isinstance(mark, Shape):
        return axes.add_artist(_styled(PathPatch(Path(mark.vertices, mark.codes)), mark))
    text = _worded(Text(mark.x, mark.y, fontsize=PAPER.small_size), mark)
    return axes.add_artist(text)


def _styled(patch: PathPatch, shape: Shape) -> PathPatch:
    stroke = shape.stroke
    patch.set(facecolor=shape.fill, edgecolor=stroke.colour, linewidth=_width_of(stroke))
    patch.set(in_layout=False, joinstyle="round")
    if patch.get_linewidth():
        patch.set_linestyle(stroke.pattern)
    return patch


def _worded(text: Text, words: Words) -> Text:
    text.set(text=escaped(words.text), color=words.colour, in_layout=False)
    text.set(rotation=words.angle, rotation_mode="anchor")
    text.set_fontweight("bold" if words.is_bold else "normal")
    if words.is_centred:
        text.set(horizontalalignment="center", verticalalignment="center")
    return text


def _set_scale(axis: Axis, scale: Scale) -> None:
    axis.set_label_text(escaped(scale.label))
    if scale.is_log:
        major, minor = _log_ticks(*sorted(scale.limits))
        _name_places(axis, {tick: _format_number(10**tick) for tick in major})
        axis.set_minor_locator(FixedLocator(minor))
        axis.set_tick_params(which="minor", length=1.5, width=THINNEST_LINE)
    elif scale.ticks is not None:
        _name_places(axis, scale.ticks)
    else:
        axis.set_major_locator(
            MaxNLocator("auto", steps=[1, 2, 5, 10], integer=scale.integers_only)
        )
        span = abs(scale.limits[1] - scale.limits[0])

        def format_tick(value: float, _: int) -> str:
            if value < scale.lowest or (scale.integers_only and value != round(value)):
                return ""
            return _format_number(0 if abs(value) < 1e-9 * span else value)

        axis.set_major_formatter(FuncFormatter(format_tick))


def _format_number(value: float) -> str:
    if 1000 <= abs(value) < 1e7 and abs(value - round(value)) < 1e-6:
        text = f"{value:,.0f}"
    elif abs(value) >= 1e7 or 0 < abs(value) < 1e-4:
        digits, exponent = f"{value:.6e}".split("e")
        text = f"{float(digits):g}e{int(exponent)}"
    else:
        text = f"{value:.8g}"
    return text.replace("-", "\N{MINUS SIGN}")


def _log_ticks(low: float, high: float) -> tuple[list[float], list[float]]:
    """The exponents of the named ticks, and of the small ones between them."""
    low, high = max(low, -300), min(high, 300)
    decades = range(math.floor(low), math.ceil(high) + 1)

    def multiples(factors: Sequence[int]) -> list[float]:
        ticks = (decade + math.log10(factor) for decade in decades for factor in factors)
        return [tick for tick in ticks if low <= tick <= high]

    minor = multiples(range(2, 10)) if high - low < 8 else []
    for factors in ((1,), (1, 2, 5)):
        if len(major := multiples(factors)) >= 3:
            return major, minor
    values = MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(10**low, 10**high)
    return [math.log10(value) for value in values if value > 0], minor


def _name_places(axis: Axis, names: dict[float, str]) -> None:
    labels = {place: shortened(name, _LONGEST_TICK) for place, name in names.items()}
    axis.set_major_locator(_RoomyLocator(labels))
    axis.set_major_formatter(FuncFormatter(lambda place, _: labels.get(place, "")))


class _RoomyLocator(Locator):
    """Ticks at the named places, or at every second or third if the figure has no room for all."""

    def __init__(self, names: dict[float, str]) -> None:
        self._places = sorted(names)
        self._longest = max(map(len, names.values()), default=0)

    def __call__(self) -> Sequence[float]:
        axis = self.axis
        assert isinstance(axis, Axis)
        low, high = sorted(axis.get_view_interval())
        places = [place for place in self._places if low <= place <= high]
        # matplotlib's estimate allows a tick three times its text's size across, or twice upwards.
        needed = (0.62 * self._longest + 1) / 3 if axis.axis_name == "x" else 0.55  # type: ignore[attr-defined]
        most = max(int((axis.get_tick_space() + 0.5) / needed), 2)
        return places[:: math.ceil(len(places) / most) or 1]


def _drawing_figure(snapshot: DrawingSnapshot) -> Figure:
    inches = np.array([snapshot.width, snapshot.height]) / _PIXELS_PER_INCH + 0.1
    width, height = inches * min(LONGEST_SIDE / inches.max(), 1)
    figure = new_figure((width, height), PAPER)
    axes = figure.subplots()
    axes.set(
        xlim=(0, snapshot.width), ylim=(snapshot.height, 0), aspect="equal", autoscale_on=False
    )
    axes.set_axis_off()
    families = {mark.family for mark in snapshot.marks if isinstance(mark, Words)}
    installed = {family for family in families if is_installed(family)}
    for depth, mark in enumerate(snapshot.marks):
        artist: Artist
        if isinstance(mark, Words):
            text = _ScaledText(
                mark.x, mark.y, fontfamily=[mark.family if mark.family in installed else MAIN_FONT]
            )
            text.pixels = mark.size
            artist = axes.add_artist(_worded(text, mark))
        elif isinstance(mark, Shape):
            patch = _ScaledPatch(Path(mark.vertices, mark.codes))
            patch.pixels = mark.stroke.width
            artist = axes.add_artist(_styled(patch, mark))
        else:
            artist = _draw(axes, mark)
        artist.set_zorder(depth)
    return figure


def _points_per_unit(artist: Artist) -> float:
    """A drawing is enlarged as a whole, with its text and its lines."""
    assert artist.axes is not None
    (left, _), (right, _) = artist.axes.transData.transform([(0, 0), (1, 0)])
    return (right - left) * 72 / artist.axes.figure.dpi


class _ScaledText(Text):
    pixels = 0.0

    def draw(self, renderer: RendererBase) -> None:
        size = self.pixels * _points_per_unit(self)
        if size >= 1:  # matplotlib enlarges any smaller text to one point.
            self.set_fontsize(size)
            super().draw(renderer)


class _ScaledPatch(PathPatch):
    pixels = 0.0

    def draw(self, renderer: RendererBase) -> None:
        if self.get_linewidth():
            self.set_linewidth(max(self.pixels * _points_per_unit(self), THINNEST_LINE))
        super().draw(renderer)
