"""The valley of the loss along a step's direction, and where each arm's learning rate lands."""

from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

import numpy as np
from matplotlib.figure import FigureBase
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator

from workbench_core.errors import InputError
from workbench_core.lessons.lesson_options import SIDES
from workbench_core.lessons.rounds import Round
from workbench_core.lessons.views.arms import (
    arm_label,
    dressed_axes,
    label_plainly,
    legend_below,
    replies_by_side,
    said,
    set_title,
)
from workbench_core.lessons.views.base import Scene, View
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.replays import LandingsRequest

_RATES_TRIED = 40
_REACH = 6
"""The rates that are tried reach this many times beyond the measured arm's, at the least."""


class Landings(View):
    """Both rates are tried from the weights of one arm, so that they share a single curve."""

    words: ClassVar[Mapping[str, str]] = {
        "landings_title": "One step from the same weights, tried at every rate",
        "landings_rate": "Learning rate",
        "landings_loss": "Loss after the step",
        "landings_before": "Loss before the step",
    }

    def request(self, round: Round, experiment: Experiment, run: Path) -> LandingsRequest | None:
        own_rate = round.arms[SIDES.index(self.options.arm)].experiment.train.lr
        if experiment.train.lr != own_rate or own_rate == 0:
            return None
        arm_rates = [arm.experiment.train.lr for arm in round.arms if arm.experiment.train.lr > 0]
        lowest = min(min(arm_rates) / 1.5, own_rate / _REACH)
        highest = max(max(arm_rates) * 1.2, own_rate * _REACH)
        rates = {*np.geomspace(lowest, highest, _RATES_TRIED).tolist(), *arm_rates}
        return LandingsRequest(experiment, self.options.step, tuple(sorted(rates)))

    def draw(self, figure: FigureBase, scene: Scene) -> None:
        reply = replies_by_side(scene).get(SIDES.index(self.options.arm))
        if reply is None:
            raise InputError("The arm whose steps this view tries could not be measured.")
        style = scene.style
        (axes,) = dressed_axes(figure, scene)
        axes.plot(reply.rates, reply.losses, color=style.text, linewidth=2)
        before = axes.axhline(reply.loss_before, color=style.muted, linestyle="--", linewidth=1.2)
        named = {}
        shown_losses = [1.15 * reply.loss_before]
        for side, arm in enumerate(scene.arms):
            rate = arm.experiment.train.lr
            if rate in reply.rates and np.isfinite(loss := reply.losses[reply.rates.index(rate)]):
                shown_losses.append(loss)
                axes.plot([rate, rate], [reply.loss_before, loss], color=arm.colour, linewidth=2.5)
                axes.plot(rate, loss, "o", color=arm.colour, markersize=12)
            dot = Line2D([], [], color=arm.colour, marker="o", markersize=10, linestyle="")
            named[arm_label(scene, side)] = dot
        named[said(scene, "landings_before")] = before
        axes.set_xscale("log")
        label_plainly(axes.xaxis)
        lowest = min(loss for loss in (reply.loss_before, *reply.losses) if np.isfinite(loss))
        highest = max(shown_losses)
        if 0 < 3 * lowest < highest:  # On a linear axis, the valley would look flat.
            axes.set_yscale("log")
            axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5), numticks=6))
            label_plainly(axes.yaxis)
            axes.set_ylim(0.8 * lowest, 1.4 * highest)
        elif (height := highest - lowest) > 0:
            axes.set_ylim(lowest - 0.15 * height, lowest + 1.15 * height)
        axes.set_xlabel(said(scene, "landings_rate"))
        axes.set_ylabel(said(scene, "landings_loss"))
        set_title(axes, scene, said(scene, "landings_title"))
        legend_below(figure, scene, named)
