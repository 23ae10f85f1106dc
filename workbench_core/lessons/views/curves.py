"""The curves of a race: both arms' training loss, and the round's measure."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from matplotlib.lines import Line2D

from workbench_core.lessons.authoring import loss_curve
from workbench_core.lessons.measure_curves import Curve, axis_title, measure_curve, plotted_measure
from workbench_core.lessons.views.arms import (
    LINE_WIDTHS,
    arm_handles,
    dressed_axes,
    legend_below,
    said,
)
from workbench_core.lessons.views.base import Scene, View
from workbench_core.studies.figures.style import wrapped

_MOST_DOTS = 30
_LONGEST_TITLE = 28


class Curves(View):
    """The same curves as the player draws during a race."""

    words: ClassVar[Mapping[str, str]] = {"curves_recorded": "Recorded elsewhere"}
    is_live = True
    stands_alone = True

    def draw(self, figure: FigureBase, scene: Scene) -> None:
        name = plotted_measure(scene.round)
        curves = [measure_curve(name, arm.run, scene.round.options.layer) for arm in scene.arms]
        has_scores = any(curves)
        all_axes = dressed_axes(figure, scene, ncols=2 if has_scores else 1)
        _draw_losses(all_axes[0], scene)
        if has_scores:
            _draw_scores(all_axes[1], scene, curves)
            all_axes[1].set_ylabel(wrapped(axis_title(name, scene.words), _LONGEST_TITLE))
        for axes in all_axes:
            axes.set_xlabel(said(scene, "seconds" if scene.round.timed else "step"))
        named = arm_handles(scene)
        if any(arm.recorded for arm in scene.round.arms):
            dashes = Line2D([], [], color=scene.style.muted, linestyle="--")
            named[said(scene, "curves_recorded")] = dashes
        legend_below(figure, scene, named)


def _draw_losses(axes: Axes, scene: Scene) -> None:
    timed = scene.round.timed
    finite_losses = []
    for side, arm in enumerate(scene.arms):
        steps, seconds, losses = loss_curve(arm.run)
        axes.plot(seconds if timed else steps, losses, color=arm.colour, lw=LINE_WIDTHS[side])
        if np.isfinite(losses).any():
            finite_losses.append(losses[np.isfinite(losses)])
        if recording := scene.round.arms[side].recorded:
            x = recording.seconds if timed else recording.steps
            axes.plot(x, recording.losses, color=arm.colour, linestyle="--", linewidth=1.2)
    axes.set_ylabel(said(scene, "training_loss"))
    if finite_losses:  # A loss that explodes must not flatten the other arm's curve.
        ceiling = 3 * max(abs(losses[0]) for losses in finite_losses)
        values = np.concatenate(finite_losses)
        if 0 < ceiling < values.max():
            axes.set_ylim(min(values.min(), 0), ceiling)


def _draw_scores(axes: Axes, scene: Scene, curves: Sequence[Curve | None]) -> None:
    for side, (arm, curve) in enumerate(zip(scene.arms, curves, strict=True)):
        if curve is None:
            continue
        x = curve.steps
        steps, seconds, _ = loss_curve(arm.run)
        if scene.round.timed and len(steps):
            x = np.interp(x, steps, seconds)
        axes.plot(
            x,
            curve.values,
            color=arm.colour,
            linewidth=LINE_WIDTHS[side],
            marker="o" if len(x) < _MOST_DOTS else "",
            markersize=2 * LINE_WIDTHS[side],
        )
