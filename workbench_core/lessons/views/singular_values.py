"""How one update of a weight matrix is shared out among its directions."""

from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

import numpy as np
from matplotlib.figure import FigureBase
from matplotlib.ticker import PercentFormatter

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
from workbench_core.spec.protocol.replays import SpectrumRequest


class SingularValues(View):
    """Each arm's values are shares of its own largest, so the learning rates do not matter."""

    words: ClassVar[Mapping[str, str]] = {
        "singular_values_title": "Singular values of the update of {layer} in step {step}",
        "singular_values_rank": "Direction, from the strongest to the weakest",
        "singular_values_share": "Share of the largest",
    }

    def request(self, round: Round, experiment: Experiment, run: Path) -> SpectrumRequest:
        return SpectrumRequest(experiment, self.options.layer, self.options.step)

    def draw(self, figure: FigureBase, scene: Scene) -> None:
        replies = replies_by_side(scene)
        (axes,) = dressed_axes(figure, scene)
        for side, reply in replies.items():
            shares = np.array(reply.values) / (reply.values[0] or 1)
            ranks = np.arange(1, len(shares) + 1)
            axes.fill_between(ranks, shares, color=scene.arms[side].colour, alpha=0.2, linewidth=0)
            axes.plot(ranks, shares, color=scene.arms[side].colour, linewidth=2.5)
        axes.set_ylim(0, 1.05)
        axes.margins(x=0.01)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.set_xlabel(said(scene, "singular_values_rank"))
        axes.set_ylabel(said(scene, "singular_values_share"))
        layers = " / ".join(dict.fromkeys(reply.layer for reply in replies.values()))
        steps = " / ".join(dict.fromkeys(str(reply.step) for reply in replies.values()))
        set_title(axes, scene, said(scene, "singular_values_title", layer=layers, step=steps))
        legend_below(figure, scene, arm_handles(scene))
