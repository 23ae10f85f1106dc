"""The figure of one run's curves, with a panel for each metric and a line for each split."""

import math
from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from workbench_core.client.series import envelope
from workbench_core.studies.figures.style import (
    PAPER,
    SINGLE_COLUMN,
    dress,
    escaped,
    legend_above,
    new_figure,
    score_axis,
)

_MOST_COLUMNS = 2
_ROW_INCHES = 2.2
_BUCKETS = 400
_MOST_MARKED_POINTS = 29
_COLOURS = {"train": PAPER.old, "val": PAPER.new}


def training_figure(curves: Mapping[str, tuple[np.ndarray, np.ndarray]], x_title: str) -> Figure:
    """`curves` has the x and y values of metrics such as `train/loss` and `val/loss`."""
    panels: dict[str, list[str]] = {}
    for metric in curves:
        panels.setdefault(metric.split("/", 1)[-1], []).append(metric)
    columns = min(len(panels), _MOST_COLUMNS)
    rows = math.ceil(len(panels) / columns)
    figure = new_figure((SINGLE_COLUMN * columns, _ROW_INCHES * rows), PAPER)
    for number, (name, metrics) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(rows, columns, number)
        dress(axes, PAPER)
        scale, title = score_axis(name)
        for metric in metrics:
            x, y = envelope(*curves[metric], _BUCKETS)
            split = metric.partition("/")[0]
            axes.plot(
                x,
                scale * y,
                color=_COLOURS.get(split, PAPER.better),
                linewidth=1,
                marker="." if len(x) <= _MOST_MARKED_POINTS else "",
                label=escaped(split),
            )
            if x.dtype.kind in "iu":
                axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
        axes.set(xlabel=x_title, ylabel=escaped(title))
        legend_above(axes, PAPER)
    return figure
