"""The sizes, colours and type of figures.

Nothing here uses matplotlib's global settings, since the window draws on a background thread.
"""

import re
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from workbench_core.spec.experiment.formatting import metric_title
from workbench_core.spec.protocol.verdicts import Direction
from workbench_core.studies.numbers import quality_scale

SINGLE_COLUMN = 3.4
"""The width of a paper's column, in inches."""
DOUBLE_COLUMN = 7.0
SERIES_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
LEGEND_SPACING: dict[str, Any] = {
    "frameon": False,
    "borderaxespad": 0.2,
    "handlelength": 1.8,
    "handletextpad": 0.5,
    "columnspacing": 1,
    "labelspacing": 0.35,
}
_UNDRAWABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Style:
    """A figure's colours, and the size of its type in points."""

    background: str
    text: str
    muted: str
    line: str
    old: str
    new: str
    better: str
    worse: str
    font_size: float = 8

    @property
    def small_size(self) -> float:
        return self.font_size - 1

    def colour_of(self, verdict: Direction) -> str:
        return {"better": self.better, "worse": self.worse}.get(verdict, self.muted)


PAPER = Style(
    background="#ffffff",
    text="#000000",
    muted="#5d6873",
    line="#b4bac0",
    old="#e69f00",
    new="#0072b2",
    better="#009e73",
    worse="#d55e00",
)


def new_figure(size: tuple[float, float], style: Style) -> Figure:
    return Figure(size, layout="constrained", facecolor=style.background)


def dress(axes: Axes, style: Style) -> None:
    """Gives the axes the style's colours and type. Call it before drawing on them."""
    axes.set_facecolor(style.background)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[:].set_color(style.muted)
    axes.spines[:].set_linewidth(0.6)
    axes.tick_params(
        which="both", color=style.muted, labelcolor=style.text, labelsize=style.small_size
    )
    axes.tick_params(length=2.5, width=0.6, pad=2)
    for axis in (axes.xaxis, axes.yaxis):
        axis.labelpad = 2
        axis.label.set(color=style.text, fontsize=style.font_size)
        axis.get_offset_text().set(color=style.text, fontsize=style.small_size)


def legend_above(axes: Axes, style: Style, named: Mapping[str, Artist] | None = None) -> None:
    """Puts the legend above the axes, where it cannot cover data. By default it has all labels."""
    entries = () if named is None else (list(named.values()), list(named))
    axes.legend(
        *entries,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=4,
        fontsize=style.small_size,
        labelcolor=style.text,
        **LEGEND_SPACING,
    )


def escaped(text: str) -> str:
    """matplotlib reads text between dollars as mathematics, and hides labels that start with _.

    Neither fonts nor SVG take control characters, or the bytes of a file name that is not UTF-8.
    """
    text = _UNDRAWABLE.sub("\N{REPLACEMENT CHARACTER}", text.replace("\t", " "))
    text = text.replace("$", r"\$")
    if text.startswith("_"):
        return f"\N{ZERO WIDTH SPACE}{text}"
    return text


def wrapped(text: str, width: int) -> str:
    """A user's text as a label of at most two lines."""
    return escaped(textwrap.fill(text, width, max_lines=2, placeholder="…"))


def shortened(text: str, length: int) -> str:
    """A user's text as a label of one line. It keeps both ends, where names tend to differ."""
    text = " ".join(text.split())
    if len(text) > length:
        text = f"{text[: length // 2]}…{text[-((length - 1) // 2) :]}"
    return escaped(text)


def score_axis(metric: str) -> tuple[int, str]:
    """The factor that a metric's scores are drawn with, and the title of their axis."""
    scale, _ = quality_scale(metric)
    title = metric_title(metric)
    return scale, f"{title} (%)" if scale == 100 else title
