"""The learning rate over the run, and whether the loss has come to rest by its end."""

from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

from matplotlib.figure import FigureBase
from matplotlib.ticker import MaxNLocator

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
from workbench_core.spec.protocol.replays import LastLossesRequest


class Settling(View):
    """The loss is taken on the same samples each time, so only the weights make it jump."""

    words: ClassVar[Mapping[str, str]] = {
        "settling_rate": "Learning rate",
        "settling_loss": "Last steps: loss on fixed samples",
    }

    def request(self, round: Round, experiment: Experiment, run: Path) -> LastLossesRequest:
        return LastLossesRequest(experiment, self.options.steps)

    def draw(self, figure: FigureBase, scene: Scene) -> None:
        replies = replies_by_side(scene)
        rates, losses = dressed_axes(figure, scene, ncols=2, width_ratios=(2, 3))
        for arm in scene.arms:
            if table := arm.run.tables.get("metrics/train/lr"):
                rates.plot(table["step"], table["value"], color=arm.colour, linewidth=2.5)
        for side, reply in replies.items():
            losses.plot(reply.steps, reply.losses, color=scene.arms[side].colour, linewidth=2)
        rates.set_ylim(bottom=0)
        set_title(rates, scene, said(scene, "settling_rate"))
        set_title(losses, scene, said(scene, "settling_loss"))
        for axes in (rates, losses):
            axes.set_xlabel(said(scene, "step"))
            axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
        legend_below(figure, scene, arm_handles(scene))
