"""The gradient that each step hands to the optimizer: its length, and how far it is off course."""

from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

from matplotlib.figure import FigureBase
from matplotlib.ticker import StrMethodFormatter

from workbench_core.lessons.rounds import Round
from workbench_core.lessons.views.arms import (
    arm_handles,
    dressed_axes,
    label_plainly,
    legend_below,
    replies_by_side,
    said,
    set_title,
)
from workbench_core.lessons.views.base import Scene, View
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.replays import UsedGradientsRequest


class UsedGradients(View):
    """Shows what tricks such as clipping, or a forgotten `zero_grad`, do to the gradient."""

    words: ClassVar[Mapping[str, str]] = {
        "used_gradients_length": "Length of the gradient used",
        "used_gradients_angle": "Its angle to the batch's own",
    }

    def request(self, round: Round, experiment: Experiment, run: Path) -> UsedGradientsRequest:
        return UsedGradientsRequest(experiment)

    def draw(self, figure: FigureBase, scene: Scene) -> None:
        replies = replies_by_side(scene)
        lengths, angles = dressed_axes(figure, scene, ncols=2)
        for side, reply in replies.items():
            colour = scene.arms[side].colour
            lengths.plot(reply.steps, reply.lengths, color=colour, linewidth=1.8)
            angles.plot(reply.steps, reply.angles, color=colour, linewidth=1.8)
        if any(reply.steps for reply in replies.values()):
            lengths.set_yscale("log")
            label_plainly(lengths.yaxis)
        angles.axhline(90, color=scene.style.muted, linestyle=":", linewidth=1)
        angles.set(ylim=(-8, 180), yticks=[0, 45, 90, 135, 180])
        angles.yaxis.set_major_formatter(StrMethodFormatter("{x:.0f}°"))
        set_title(lengths, scene, said(scene, "used_gradients_length"))
        set_title(angles, scene, said(scene, "used_gradients_angle"))
        for axes in (lengths, angles):
            axes.set_xlabel(said(scene, "step"))
        legend_below(figure, scene, arm_handles(scene))
