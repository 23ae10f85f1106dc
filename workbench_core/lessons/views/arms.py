"""What views share when they draw both arms of a round: replies, axes, names and lines."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, NullFormatter

from workbench_core.errors import InputError
from workbench_core.lessons.views.base import Scene
from workbench_core.studies.figures.style import LEGEND_SPACING, dress, escaped, shortened

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.figure import FigureBase

LINE_WIDTHS = 3.2, 1.8
"""The first arm's line is wider, so that it still shows where the second covers it."""
_LONGEST_NAME = 30


def replies_by_side(scene: Scene) -> dict[int, Any]:
    """The replies that have come. Raises `InputError` if neither arm has one."""
    replies = {side: arm.reply for side, arm in enumerate(scene.arms) if arm.reply is not None}
    if not replies:
        raise InputError("This view is measured after the race, and neither arm could be measured.")
    return replies


def dressed_axes(figure: "FigureBase", scene: Scene, **grid: Any) -> list[Axes]:
    """A flat list of axes in the scene's style. `grid` is passed to `subplots`."""
    all_axes = list(figure.subplots(squeeze=False, **grid).flat)
    for axes in all_axes:
        dress(axes, scene.style)
    return all_axes


def label_plainly(axis: Axis) -> None:
    """Labels a logarithmic axis with numbers such as 0.01, in place of powers of ten."""
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())


def arm_label(scene: Scene, side: int) -> str:
    """An arm's name, ready to draw. Names that would read the same are told apart by a letter."""
    labels = [shortened(arm.name, _LONGEST_NAME) for arm in scene.arms]
    if labels[0] == labels[1]:
        return f"{labels[side]} ({'AB'[side]})"
    return labels[side]


def said(scene: Scene, key: str, **values: object) -> str:
    """One of the lesson's words, ready to draw."""
    return escaped(scene.words.say(key, **values))


def set_title(axes: Axes, scene: Scene, text: str, colour: str | None = None) -> None:
    style = scene.style
    axes.set_title(text, loc="left", fontsize=style.font_size, color=colour or style.text)


def arm_handles(scene: Scene) -> dict[str, "Artist"]:
    """A line in each arm's colour, by the arm's name."""
    return {
        arm_label(scene, side): Line2D([], [], color=arm.colour, linewidth=LINE_WIDTHS[0])
        for side, arm in enumerate(scene.arms)
    }


def legend_below(figure: "FigureBase", scene: Scene, named: Mapping[str, "Artist"]) -> None:
    """Puts one legend under all the axes, where it cannot cover data."""
    fits_one_row = sum(len(name) + 6 for name in named) <= 80
    figure.legend(
        list(named.values()),
        list(named),
        loc="outside lower center",
        ncols=len(named) if fits_one_row else 2,
        fontsize=scene.style.small_size,
        labelcolor=scene.style.text,
        **LEGEND_SPACING,
    )
