"""The figures of what a model goes by: a heat map on its image, and a table's importances."""

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from workbench_core.spec.protocol.explaining import HeatMap, Importances
from workbench_core.studies.explaining.colours import DEFAULT_OPACITY, scale_of
from workbench_core.studies.explaining.wording import describe_heat_map, importance_axis
from workbench_core.studies.figures.style import (
    DOUBLE_COLUMN,
    PAPER,
    SINGLE_COLUMN,
    dress,
    escaped,
    new_figure,
    wrapped,
)

_MOST_COLUMNS = 30
_TITLE_WIDTH = 50
_NAME_WIDTH = 24


def heat_map_figure(heat_map: HeatMap) -> Figure:
    """The image, and beside it the map over a grey copy. The map must hold its picture."""
    assert heat_map.picture is not None
    original = heat_map.picture.original
    pixels = original.image.to_array()
    height, width = pixels.shape[:2]
    inches = float(np.clip(3 * height / width, 1.2, 4.5)) + 0.4
    figure = new_figure((DOUBLE_COLUMN, inches), PAPER)
    plain, overlaid = figure.subplots(1, 2)
    whole = (0, width, height, 0)
    plain.imshow(pixels, cmap="gray", vmin=0, vmax=255, extent=whole)
    overlaid.imshow(pixels.mean(axis=2), cmap="gray", vmin=0, vmax=255, extent=whole)
    scale, frame = scale_of(heat_map), original.frame
    heat = overlaid.imshow(
        heat_map.heat.to_array(),
        cmap=LinearSegmentedColormap.from_list("heat", np.array(scale.stops) / 255),
        vmin=scale.low,
        vmax=scale.high,
        alpha=DEFAULT_OPACITY,
        interpolation="bilinear",
        extent=(frame.left * width, frame.right * width, frame.bottom * height, frame.top * height),
    )
    titles = (f"The model's answer: {heat_map.prediction}", describe_heat_map(heat_map))
    for axes, title in zip((plain, overlaid), titles, strict=True):
        axes.set(xlim=(0, width), ylim=(height, 0), xticks=[], yticks=[], frame_on=False)
        axes.set_title(wrapped(title.rstrip("."), _TITLE_WIDTH), fontsize=PAPER.font_size)
    bar = figure.colorbar(heat, ax=overlaid, shrink=0.8)
    bar.ax.tick_params(labelsize=PAPER.small_size)
    bar.set_label(escaped(scale.title), fontsize=PAPER.small_size)
    return figure


def importance_figure(importances: Importances) -> Figure:
    """A bar for each of the most important columns, with one standard deviation to each side."""
    columns = importances.columns[:_MOST_COLUMNS]
    scale, title = importance_axis(importances)
    figure = new_figure((SINGLE_COLUMN, 0.6 + 0.2 * max(len(columns), 3)), PAPER)
    axes = figure.add_subplot()
    dress(axes, PAPER)
    axes.barh(
        range(len(columns)),
        [each.mean * scale for each in columns],
        xerr=[each.std * scale for each in columns],
        color=PAPER.new,
        error_kw={"ecolor": PAPER.text, "linewidth": 0.8},
    )
    axes.axvline(0, color=PAPER.muted, linewidth=0.6)
    axes.set_yticks(range(len(columns)), [wrapped(each.name, _NAME_WIDTH) for each in columns])
    axes.set(xlabel=escaped(title), ylim=(len(columns) - 0.5, -0.5))
    if len(importances.columns) > len(columns):
        axes.set_ylabel(f"The first {len(columns)} of {len(importances.columns):,} columns")
    return figure
