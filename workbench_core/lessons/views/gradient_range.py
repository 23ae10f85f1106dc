"""The sizes of the first step's gradients, against the range that their type of number can hold."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from matplotlib.ticker import FuncFormatter, MaxNLocator

from workbench_core.lessons.rounds import Round
from workbench_core.lessons.views.arms import dressed_axes, replies_by_side, said, set_title
from workbench_core.lessons.views.base import Scene, View
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.step_traces import GradientRange, GradientRangeRequest

_DECADES_SHOWN = (-12, 8)
"""The axis always covers these powers of ten, so that both ends of fp16's range are in sight."""


class GradientRangeView(View):
    """A histogram for each arm, on a logarithmic axis whose unreachable parts are shaded."""

    words: ClassVar[Mapping[str, str]] = {
        "gradient_range_title": "{arm}: {lost} of the gradients become 0",
        "gradient_range_axis": "True size of each weight's gradient in step 1, after any scaling",
        "gradient_range_small": "Too small for {format}",
        "gradient_range_fits": "Fits in {format}",
        "gradient_range_large": "Too large",
        "gradient_range_scale": "× {scale}",
    }

    def request(self, round: Round, experiment: Experiment, run: Path) -> GradientRangeRequest:
        return GradientRangeRequest(experiment)

    def draw(self, figure: FigureBase, scene: Scene) -> None:
        replies: dict[int, GradientRange] = replies_by_side(scene)
        all_axes = dressed_axes(figure, scene, nrows=len(replies), sharex=True)
        edges = [edge for reply in replies.values() for edge in reply.edges]
        all_axes[0].set_xlim(min([_DECADES_SHOWN[0], *edges]), max([_DECADES_SHOWN[1], *edges]))
        for axes, (side, reply) in zip(all_axes, replies.items(), strict=True):
            colour = scene.arms[side].colour
            lost = f"{reply.lost:.0%}"
            title = said(scene, "gradient_range_title", arm=scene.arms[side].name, lost=lost)
            set_title(axes, scene, title, colour)
            _shade_range(axes, scene, reply)
            if reply.shares:
                _draw_histogram(axes, scene, reply, colour)
            axes.set_yticks([])
            axes.spines["left"].set_visible(False)
        axis = all_axes[-1].xaxis
        axis.set_major_locator(MaxNLocator(7, integer=True, steps=[1, 2, 4, 5, 10]))
        axis.set_major_formatter(FuncFormatter(lambda power, _: f"$10^{{{power:.0f}}}$"))
        axis.set_label_text(said(scene, "gradient_range_axis"))


def _shade_range(axes: Axes, scene: Scene, reply: GradientRange) -> None:
    style = scene.style
    left, right = axes.get_xlim()
    # Rounding goes to the nearest number, so 0 begins at half of the smallest one.
    low = max(math.log10(reply.smallest / 2), left)
    high = min(math.log10(reply.largest), right)
    zones = (
        (left, low, "gradient_range_small", style.worse),
        (low, high, "gradient_range_fits", style.better),
        (high, right, "gradient_range_large", style.worse),
    )
    for start, end, key, colour in zones:
        if start < end:
            axes.axvspan(start, end, color=colour, alpha=0.13, linewidth=0)
            axes.text(
                (start + end) / 2,
                0.96,
                said(scene, key, format=reply.number_format),
                transform=axes.get_xaxis_transform(),
                ha="center",
                va="top",
                color=style.text,
                fontsize=style.small_size,
                in_layout=False,
            )


def _draw_histogram(axes: Axes, scene: Scene, reply: GradientRange, colour: str) -> None:
    tallest = max(reply.shares)
    axes.stairs(reply.shares, reply.edges, fill=True, color=colour)
    axes.set_ylim(0, 1.55 * tallest)
    if reply.scale == 1:
        return
    peak = reply.edges[reply.shares.index(tallest)]
    unscaled_peak = peak - math.log10(reply.scale)
    style = scene.style
    axes.annotate(
        said(scene, "gradient_range_scale", scale=f"{reply.scale:,.0f}"),
        (peak, 0.6 * tallest),
        (unscaled_peak, 0.6 * tallest),
        ha="right",
        va="center",
        color=style.text,
        fontsize=style.small_size,
        arrowprops={"arrowstyle": "->", "color": style.text, "relpos": (1, 0.5)},
    )
