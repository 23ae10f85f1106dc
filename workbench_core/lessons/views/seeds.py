"""The final scores of several seeds of each arm, with the pair that was raced marked."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from matplotlib.figure import FigureBase
from matplotlib.lines import Line2D

from workbench_core.errors import InputError
from workbench_core.lessons.measure_curves import axis_title
from workbench_core.lessons.rounds import Round
from workbench_core.lessons.views.arms import (
    arm_label,
    dressed_axes,
    legend_below,
    replies_by_side,
    said,
    set_title,
)
from workbench_core.lessons.views.base import Scene, View
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.replays import SeedScoresRequest
from workbench_core.studies.figures.style import escaped


class Seeds(View):
    """Each arm has a row of dots, on a band that reaches from its worst seed to its best."""

    words: ClassVar[Mapping[str, str]] = {
        "seeds_title": "Each dot is a whole run with a seed of its own",
        "seeds_raced": "The run in the race",
        "seeds_mean": "Mean",
        "seeds_diverged": "{count} diverged",
    }
    stands_alone = True

    def request(self, round: Round, experiment: Experiment, run: Path) -> SeedScoresRequest:
        return SeedScoresRequest(experiment, self.options.count)

    def draw(self, figure: FigureBase, scene: Scene) -> None:
        replies = replies_by_side(scene)
        metric = scene.round.options.measure
        if not metric.startswith("val/"):
            metric = TASKS.get(scene.arms[0].experiment.task).main_metric
        if not any(reply.of(metric) for reply in replies.values()):
            raise InputError(f"No seed of either arm ended with a score for '{metric}'.")
        style = scene.style
        scale = 100 if metric.endswith("accuracy") else 1
        ring: dict[str, Any] = {
            "marker": "o",
            "mfc": "none",
            "mec": style.text,
            "mew": 2,
            "ls": "",
        }
        bar: dict[str, Any] = {"marker": "|", "mec": style.text, "mew": 2.5, "ls": ""}
        (axes,) = dressed_axes(figure, scene)
        labels = [arm_label(scene, side) for side in range(2)]
        for side, reply in replies.items():
            colour = scene.arms[side].colour
            scores = scale * np.array(reply.of(metric))
            if diverged := len(reply.seeds) - len(scores):
                labels[side] += "\n" + said(scene, "seeds_diverged", count=diverged)
            if not len(scores):
                continue
            heights = np.empty(len(scores))  # Neighbours alternate, so that none hides another.
            heights[np.argsort(scores)] = side + np.resize([-0.13, 0.13], len(scores))
            axes.barh(side, np.ptp(scores), 0.66, scores.min(), color=colour, alpha=0.18)
            axes.plot(scores, heights, "o", color=colour, markersize=9)
            axes.plot(scores.mean(), side, ms=44, **bar)
            if metric in reply.scores[0]:
                axes.plot(scores[0], heights[0], ms=17, **ring)
        axes.use_sticky_edges = False
        axes.set_yticks([0, 1], labels)
        axes.set_ylim(1.5, -0.5)
        axes.set_xlabel(escaped(axis_title(metric, scene.words)))
        set_title(axes, scene, said(scene, "seeds_title"))
        named = {
            said(scene, "seeds_raced"): Line2D([], [], ms=12, **ring),
            said(scene, "seeds_mean"): Line2D([], [], ms=14, **bar),
        }
        legend_below(figure, scene, named)
