"""How far an optimizer moves each weight, against the size of that weight's gradient."""

from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

import numpy as np
from matplotlib.figure import FigureBase

from workbench_core.errors import InputError
from workbench_core.lessons.rounds import Round
from workbench_core.lessons.views.arms import (
    arm_handles,
    dressed_axes,
    legend_below,
    replies_by_side,
    said,
    set_title,
)
from workbench_core.lessons.views.base import Scene, View
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.replays import WeightStepsRequest


class WeightSteps(View):
    """Plain SGD puts its dots on a diagonal, and an adaptive optimizer in a level band."""

    words: ClassVar[Mapping[str, str]] = {
        "weight_steps_title": "Each dot is one weight, in the first steps",
        "weight_steps_gradient": "Typical size of its gradient",
        "weight_steps_update": "Typical step",
    }

    def request(self, round: Round, experiment: Experiment, run: Path) -> WeightStepsRequest:
        return WeightStepsRequest(experiment, self.options.steps)

    def draw(self, figure: FigureBase, scene: Scene) -> None:
        replies = replies_by_side(scene)
        (axes,) = dressed_axes(figure, scene)
        dots = 0
        for side, reply in replies.items():
            sizes = np.array([reply.gradients, reply.updates])
            sizes = sizes[:, ((sizes > 0) & np.isfinite(sizes)).all(axis=0)]
            axes.scatter(
                sizes[0], sizes[1], s=14, color=scene.arms[side].colour, alpha=0.6, linewidths=0
            )
            dots += sizes.shape[1]
        if not dots:
            raise InputError("No weight has moved, so there are no steps to show.")
        axes.set(xscale="log", yscale="log")
        axes.minorticks_off()
        axes.set_xlabel(said(scene, "weight_steps_gradient"))
        axes.set_ylabel(said(scene, "weight_steps_update"))
        set_title(axes, scene, said(scene, "weight_steps_title"))
        legend_below(figure, scene, arm_handles(scene))
