"""The gradients of single batches as arrows, beside the gradient over all the data."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from matplotlib.lines import Line2D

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
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.replays import Arrow, BatchGradientsRequest


class BatchGradients(View):
    """Each arrow has its true length, and its true angle to the full gradient.

    A gradient has too many dimensions for a left and a right, so the arrows take sides in turn.
    """

    words: ClassVar[Mapping[str, str]] = {
        "batch_gradients_title": "{arm}: {updates} updates",
        "batch_gradients_full": "Gradient of all the data",
        "batch_gradients_step": "Of one update",
        "batch_gradients_part": "Of one part",
        "batch_gradients_note": "Lengths and angles are true. Left and right have no meaning.",
    }

    def request(self, round: Round, experiment: Experiment, run: Path) -> BatchGradientsRequest:
        return BatchGradientsRequest(experiment, self.options.steps)

    def draw(self, figure: FigureBase, scene: Scene) -> None:
        replies = replies_by_side(scene)
        style = scene.style
        arrows = [arrow for reply in replies.values() for arrow in (*reply.steps, *reply.parts)]
        reach = 1.1 * max(1, *(arrow.across for arrow in arrows))
        heights = [0, 1, *(arrow.along for arrow in arrows)]
        for side, axes in enumerate(dressed_axes(figure, scene, ncols=2)):
            arm = scene.arms[side]
            updates = f"{arm.run.facts.get('progress', {}).get('step', 0):,}"
            title = said(scene, "batch_gradients_title", arm="{arm}", updates=updates)
            set_title(axes, scene, title.replace("{arm}", arm_label(scene, side)), arm.colour)
            axes.set_axis_off()
            axes.set(xlim=(-reach, reach), ylim=(min(heights) - 0.05, 1.05 * max(heights)))
            axes.set_aspect("equal")
            if reply := replies.get(side):
                _draw_arrows(axes, reply.parts, style.muted, 1.2, "--")
                _draw_arrows(axes, reply.steps, arm.colour, 1.5 if len(reply.steps) > 4 else 3)
                _draw_arrows(axes, [Arrow(along=1, across=0)], style.text, 3)
        figure.suptitle(
            said(scene, "batch_gradients_note"), color=style.text, size=style.small_size
        )
        named: dict[str, Artist] = {
            said(scene, "batch_gradients_full"): Line2D([], [], color=style.text, linewidth=3),
            said(scene, "batch_gradients_step"): Line2D(
                [], [], color=scene.arms[0].colour, gapcolor=scene.arms[1].colour, dashes=(5, 5)
            ),
        }
        if any(reply.parts for reply in replies.values()):
            dashes = Line2D([], [], color=style.muted, linewidth=1.2, linestyle="--")
            named[said(scene, "batch_gradients_part")] = dashes
        legend_below(figure, scene, named)


def _draw_arrows(
    axes: Axes, arrows: Sequence[Arrow], colour: str, width: float, dashes: str = "-"
) -> None:
    look = {"arrowstyle": "-|>", "color": colour, "lw": width, "ls": dashes}
    for index, arrow in enumerate(arrows):
        tip = (-arrow.across if index % 2 else arrow.across, arrow.along)
        axes.annotate("", tip, (0, 0), arrowprops=look | {"shrinkA": 0, "shrinkB": 0})
