"""The figure of runs' curves."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from workbench_core.studies.figures.style import (
    PAPER,
    SERIES_COLOURS,
    dress,
    escaped,
    legend_above,
    new_figure,
)
from workbench_core.studies.overlay import Line

_LINE_STYLES = ("-", "--", ":", "-.")
_MOST_MARKED_POINTS = 29


def curves_figure(lines: Sequence[Line], x_name: str, y_name: str) -> Figure:
    figure = new_figure((5.5, 3.4), PAPER)
    axes = figure.subplots()
    dress(axes, PAPER)
    for number, line in enumerate(lines):
        colour = SERIES_COLOURS[number % len(SERIES_COLOURS)]
        style = _LINE_STYLES[number // len(SERIES_COLOURS) % len(_LINE_STYLES)]
        axes.plot(
            line.x,
            line.y,
            style,
            color=colour,
            linewidth=1.2,
            marker="." if len(line.x) <= _MOST_MARKED_POINTS else "",
            label=escaped(line.name),
        )
        if line.band is not None:
            axes.fill_between(line.x, *line.band, color=colour, alpha=0.2, linewidth=0)
    axes.set(xlabel=x_name, ylabel=escaped(y_name))
    legend_above(axes, PAPER)
    return figure
