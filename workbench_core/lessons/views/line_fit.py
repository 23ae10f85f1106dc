"""The demonstration of one step of SGD: the line among its points, and the map of its loss."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from matplotlib.lines import Line2D

from workbench_core.errors import InputError
from workbench_core.lessons.views.arms import arm_label, dressed_axes, legend_below, said, set_title
from workbench_core.lessons.views.base import Scene, View

Values = Mapping[str, list[float]]
_STAGES = ("before", "after")
"""The names under which a frame has the weights of each arm."""


class LineFit(View):
    """Draws only what the statements up to the page on show have computed."""

    words: ClassVar[Mapping[str, str]] = {
        "line_fit_points": "The points, the line and its errors",
        "line_fit_map": "Contours of the loss",
        "line_fit_slope": "Slope w[0]",
        "line_fit_intercept": "Intercept w[1]",
        "line_fit_gradient": "Gradient's direction",
    }

    def draw(self, figure: FigureBase, scene: Scene) -> None:
        if scene.frame is None or "x" not in scene.frame.values:
            raise InputError("The view 'line_fit' belongs to the demonstration 'sgd_step'.")
        values = scene.frame.values
        points, contours = dressed_axes(figure, scene, ncols=2)
        _draw_lines(points, scene, values)
        if "loss" in values:
            _draw_map(contours, scene, values)
        else:
            contours.set_axis_off()
        named: dict[str, Artist] = {}
        for side, stage in enumerate(_STAGES):
            if stage in values:
                named[arm_label(scene, side)] = Line2D([], [], color=scene.arms[side].colour, lw=3)
        if "gradient" in values:
            named[said(scene, "line_fit_gradient")] = Line2D([], [], color=scene.style.text, lw=2)
        if named:
            legend_below(figure, scene, named)


def _draw_lines(axes: Axes, scene: Scene, values: Values) -> None:
    x, y = np.array(values["x"]), np.array(values["y"])
    for side, stage in enumerate(_STAGES):
        if stage not in values:
            continue
        slope, intercept = values[stage]
        colour = scene.arms[side].colour
        axes.plot(x, slope * x + intercept, color=colour, linewidth=3)
        if "predictions" in values:  # The errors stand side by side, so that both can be seen.
            beside = x + (0.06 * side - 0.03 if "after" in values else 0)
            axes.vlines(beside, slope * x + intercept, y, color=colour, linewidth=1.5, ls=":")
    axes.plot(x, y, "o", color=scene.style.text, markersize=8)
    axes.update_datalim([(0, 0)])
    axes.set(xlabel="x", ylabel="y", xticks=x)
    set_title(axes, scene, said(scene, "line_fit_points"))


def _draw_map(axes: Axes, scene: Scene, values: Values) -> None:
    style = scene.style
    x, y = np.array(values["x"]), np.array(values["y"])
    before = np.array(values["before"])
    after = np.array(values.get("after", before))
    best = np.polyfit(x, y, 1)
    corners = np.array([before, after, best])
    low, high = corners.min(axis=0) - (1.3, 0.7), corners.max(axis=0) + 0.7
    slopes, intercepts = np.meshgrid(*np.linspace(low, high, 60).T)
    losses = np.mean((slopes[..., None] * x + intercepts[..., None] - y) ** 2, axis=-1)
    levels = np.linspace(0, np.sqrt(losses.max()), 12)[1:] ** 2
    axes.contour(slopes, intercepts, losses, levels, colors=style.muted, linewidths=0.7)
    axes.plot(*best, "*", color=style.text, markersize=13)
    axes.set_aspect("equal")  # Only then does the gradient cross the contours at right angles.
    arrow = {"arrowstyle": "-|>", "lw": 2, "shrinkA": 0, "shrinkB": 0}
    if length := np.linalg.norm(values.get("gradient", 0)):
        tip = before + np.array(values["gradient"]) / length
        axes.annotate("", tuple(tip), tuple(before), arrowprops=arrow | {"color": style.text})
    if "after" in values:
        axes.plot(*corners[:2].T, color=scene.arms[1].colour, linewidth=2.5)
        axes.plot(*after, "o", color=scene.arms[1].colour, markersize=10)
    axes.plot(*before, "o", color=scene.arms[0].colour, markersize=10)
    axes.set_xlabel(said(scene, "line_fit_slope"))
    axes.set_ylabel(said(scene, "line_fit_intercept"))
    set_title(axes, scene, said(scene, "line_fit_map"))
