"""What a plot in the window shows, as plain data, so that it can be drawn again as a figure.

This module imports neither Qt nor matplotlib. Widths and sizes are in the screen's pixels.
"""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

Colour = tuple[float, float, float, float]
"""Red, green, blue and opacity, each from 0 to 1."""
CLEAR: Colour = (0, 0, 0, 0)

MOVE, LINE, CUBIC = 1, 2, 4
"""What a vertex of a `Shape` does. These are matplotlib's codes."""


class Stroke(NamedTuple):
    """How a line is drawn."""

    colour: Colour = CLEAR
    width: float = 0
    pattern: Literal["-", "--", ":", "-."] = "-"


class Curve(NamedTuple):
    """A line through points. One that is not finite leaves a gap."""

    x: np.ndarray
    y: np.ndarray
    stroke: Stroke
    name: str = ""


class Dots(NamedTuple):
    """Points that share a symbol, which is one of matplotlib's markers."""

    x: np.ndarray
    y: np.ndarray
    sizes: np.ndarray
    fills: np.ndarray
    outlines: np.ndarray
    symbol: str = "o"
    name: str = ""


class Rule(NamedTuple):
    """A line across the whole plot, through a point. The angle is 0 for a horizontal one."""

    x: float
    y: float
    angle: float
    stroke: Stroke
    name: str = ""


class Band(NamedTuple):
    """A shaded range of one axis, across the whole plot."""

    low: float
    high: float
    is_upright: bool
    fill: Colour


class Shape(NamedTuple):
    """Any outline, with a code for each of its vertices."""

    vertices: np.ndarray
    codes: np.ndarray
    fill: Colour
    stroke: Stroke = Stroke()
    name: str = ""


class Words(NamedTuple):
    """One line of text. The point is the start of its baseline, unless it is centred."""

    text: str
    x: float
    y: float
    size: float
    colour: Colour
    angle: float = 0
    family: str = ""
    is_bold: bool = False
    is_centred: bool = False


class Pixels(NamedTuple):
    """An RGBA image, with the x of its left and right sides, and the y of its bottom and top."""

    rgba: np.ndarray
    extent: tuple[float, float, float, float]


Mark = Curve | Dots | Rule | Band | Shape | Words | Pixels


@dataclass(frozen=True)
class Scale:
    """An axis. On a logarithmic one, all positions are exponents of 10."""

    label: str
    limits: tuple[float, float]
    """The values at the left and the right, or at the bottom and the top."""
    is_log: bool = False
    ticks: dict[float, str] | None = None
    """Its named places, if it does not simply count."""
    far_ticks: dict[float, str] = field(default_factory=dict)
    """Texts for the side opposite a vertical axis, such as each bar's value."""
    integers_only: bool = False
    lowest: float = -np.inf
    """Ticks below this have no meaning."""


@dataclass(frozen=True)
class PlotSnapshot:
    """Marks within two axes, from the back to the front. Those with a name are in the legend."""

    x: Scale
    y: Scale
    marks: list[Mark]
    has_equal_scales: bool = False


@dataclass(frozen=True)
class DrawingSnapshot:
    """Marks without axes, such as a model's graph. `y` runs downwards."""

    width: float
    height: float
    marks: list[Mark]
