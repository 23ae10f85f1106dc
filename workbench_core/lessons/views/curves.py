"""The curves of a race: both arms' training loss, and their score on the validation data."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from matplotlib.lines import Line2D

from workbench_core.lessons.authoring import loss_curve
from workbench_core.lessons.lesson import Round
from workbench_core.lessons.measures import measure
from workbench_core.lessons.views.arms import (
    LINE_WIDTHS,
    arm_handles,
    dressed_axes,
    legend_below,
    said,
)
from workbench_core.lessons.views.base import Scene, View
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.studies.figures.style import escaped

_MOST_DOTS = 30


class Curves(View):
    """The same curves as the player draws during a race."""

    words: ClassVar[Mapping[str, str]] = {"curves_recorded": "Recorded elsewhere"}
    is_live = True
    stands_alone = True

    def draw(self, figure: FigureBase, scene: Scene) -> None:
        metric = _validation_metric(scene.round)
        has_scores = any(f"metrics/{metric}" in arm.run.tables for arm in scene.arms)
        all_axes = dressed_axes(figure, scene, ncols=2 if has_scores else 1)
        _draw_losses(all_axes[0], scene)
        if has_scores:
            _draw_scores(all_axes[1], scene, metric)
        for axes in all_axes:
            axes.set_xlabel(said(scene, "seconds" if scene.round.timed else "step"))
        named = arm_handles(scene)
        if any(arm.recorded for arm in scene.round.arms):
            dashes = Line2D([], [], color=scene.style.muted, linestyle="--")
            named[said(scene, "curves_recorded")] = dashes
        legend_below(figure, scene, named)


def _validation_metric(round: Round) -> str:
    if round.options.measure.startswith("val/"):
        return round.options.measure
    return TASKS.get(round.arms[0].experiment.task).main_metric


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


def _draw_scores(axes: Axes, scene: Scene, metric: str) -> None:
    is_percent = metric.endswith("accuracy")
    for side, arm in enumerate(scene.arms):
        table = arm.run.tables.get(f"metrics/{metric}")
        if table is None:
            continue
        x = table["step"]
        steps, seconds, _ = loss_curve(arm.run)
        if scene.round.timed and len(steps):
            x = np.interp(x, steps, seconds)
        axes.plot(
            x,
            table["value"] * (100 if is_percent else 1),
            color=arm.colour,
            linewidth=LINE_WIDTHS[side],
            marker="o" if len(x) < _MOST_DOTS else "",
            markersize=2 * LINE_WIDTHS[side],
        )
    title = escaped(scene.words.own.get(metric) or measure(metric).capitalised_title)
    axes.set_ylabel(f"{title} (%)" if is_percent else title)
