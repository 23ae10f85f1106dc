"""How far each layer's weights moved, and what a step's time was spent on."""

from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from workbench_core.lessons.rounds import Round
from workbench_core.lessons.views.arms import arm_label, dressed_axes, legend_below, said, set_title
from workbench_core.lessons.views.base import Scene, View
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.layer_views import WeightChange, WeightChangesRequest
from workbench_core.store.contents import RunContents

_PARTS = ("forward", "backward", "update")
_SHIFTS = (-0.2, 0.2)
_MOST_LABELLED_LAYERS = 8
_MOST_LAYERS_WITH_FIGURES = 5


def step_milliseconds(run: RunContents) -> list[float]:
    """The median time of each part of a step. It is empty if the run timed none."""
    if "timing" not in run.tables:
        return []
    return [1000 * float(np.median(run.tables["timing"][part])) for part in _PARTS]


class WeightChanges(View):
    """The times appear only in a timed round, whose arms do not slow each other."""

    words: ClassVar[Mapping[str, str]] = {
        "weight_changes_title": "How far the weights moved",
        "weight_changes_axis": "% of their first size",
        "weight_changes_layers": "Layer, from the input to the output",
        "weight_changes_frozen": "frozen",
        "weight_changes_time": "Time in one step",
        "weight_changes_milliseconds": "Milliseconds",
        "weight_changes_forward": "Forward",
        "weight_changes_backward": "Backward",
        "weight_changes_update": "Update",
    }

    def request(
        self, round: Round, experiment: Experiment, run: Path
    ) -> WeightChangesRequest | None:
        return None if experiment.is_distributed else WeightChangesRequest(experiment, run)

    def draw(self, figure: FigureBase, scene: Scene) -> None:
        if scene.round.timed:
            moves, times = dressed_axes(figure, scene, ncols=2, width_ratios=(6, 5))
            _draw_times(times, scene)
        else:
            (moves,) = dressed_axes(figure, scene)
        _draw_moves(moves, scene)
        named = {arm_label(scene, side): Patch(color=scene.arms[side].colour) for side in (0, 1)}
        legend_below(figure, scene, named)


def _draw_moves(axes: Axes, scene: Scene) -> None:
    set_title(axes, scene, said(scene, "weight_changes_title"))
    axes.set_ylabel(said(scene, "weight_changes_axis"))
    axes.set_xlabel(said(scene, "weight_changes_layers"))
    count = max(len(arm.reply or ()) for arm in scene.arms)
    has_room_for_figures = count <= _MOST_LAYERS_WITH_FIGURES and not scene.round.timed
    for arm, shift in zip(scene.arms, _SHIFTS, strict=True):
        changes: list[WeightChange] = arm.reply or []
        places = np.arange(1, len(changes) + 1) + shift
        bars = axes.bar(places, [100 * each.distance for each in changes], 0.38, color=arm.colour)
        if has_room_for_figures:
            labels = [f"{each.distance:,.0%}" if each.distance > 0 else "" for each in changes]
            axes.bar_label(bars, labels, color=scene.style.text, size=0.8 * scene.style.font_size)
        for place, change in zip(places, changes, strict=True):
            if change.is_frozen and count <= _MOST_LABELLED_LAYERS:
                axes.annotate(
                    said(scene, "weight_changes_frozen"),
                    (place, 0),
                    (0, 3),
                    textcoords="offset points",
                    rotation=90,
                    ha="center",
                    va="bottom",
                    color=arm.colour,
                    fontsize=scene.style.small_size,
                )
            elif change.is_frozen:
                axes.plot(place, 0, "x", color=arm.colour, markersize=4, clip_on=False)
    axes.set_xlim(0.4, max(count, 1) + 0.6)
    axes.margins(y=0.15)
    axes.set_ylim(bottom=0)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def _draw_times(axes: Axes, scene: Scene) -> None:
    set_title(axes, scene, said(scene, "weight_changes_time"))
    axes.set_ylabel(said(scene, "weight_changes_milliseconds"))
    for arm, shift in zip(scene.arms, _SHIFTS, strict=True):
        times = step_milliseconds(arm.run)
        axes.bar(np.arange(len(times)) + shift, times, 0.38, color=arm.colour)
    axes.set_xticks(range(len(_PARTS)), [said(scene, f"weight_changes_{part}") for part in _PARTS])
