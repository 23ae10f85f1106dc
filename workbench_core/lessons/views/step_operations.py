"""The operations of one step on a timeline, for both arms."""

from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from matplotlib.patches import Patch

from workbench_core.errors import InputError
from workbench_core.lessons.rounds import Round
from workbench_core.lessons.views.arms import (
    dressed_axes,
    legend_below,
    replies_by_side,
    said,
    set_title,
)
from workbench_core.lessons.views.base import Scene, View
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.step_traces import (
    OperationKind,
    StepOperations,
    StepOperationsRequest,
)

_COLOURS: dict[OperationKind, str] = {
    "matrix": "#8a949e",
    "other": "#009e73",
    "pooling": "#d55e00",
    "fused": "#cc79a7",
    "recomputed": "#9467bd",
}
"""None is an arm's colour, and each shows on a light and on a dark background."""


class StepOperationsView(View):
    """Each operation is a block as wide as the time that it took, coloured by its kind."""

    words: ClassVar[Mapping[str, str]] = {
        "step_operations_title": "{arm}: {count} operations in {time} ms",
        "step_operations_axis": "Milliseconds (ms) into one step. Each block is one operation.",
        "step_operations_forward": "Forward pass",
        "step_operations_backward": "Backward pass",
        "step_operations_update": "Update",
        "step_operations_matrix": "Linear layer or convolution",
        "step_operations_other": "Activation, sum, normalisation…",
        "step_operations_pooling": "Pooling",
        "step_operations_fused": "Fused by the compiler",
        "step_operations_recomputed": "Forward operation, done again",
    }
    stands_alone = True

    def request(self, round: Round, experiment: Experiment, run: Path) -> StepOperationsRequest:
        return StepOperationsRequest(experiment)

    def draw(self, figure: FigureBase, scene: Scene) -> None:
        replies: dict[int, StepOperations] = replies_by_side(scene)
        devices = {arm.run.facts.get("environment", {}).get("device", "cpu") for arm in scene.arms}
        if devices != {"cpu"}:
            raise InputError(
                "A GPU works on after an operation has returned, so this timeline would mislead. "
                "Set train.device to cpu."
            )
        all_axes = dressed_axes(figure, scene, nrows=len(replies), sharex=True)
        longest = max(reply.parts[-1].end for reply in replies.values())
        for axes, (side, reply) in zip(all_axes, replies.items(), strict=True):
            arm = scene.arms[side]
            title = said(
                scene,
                "step_operations_title",
                arm=arm.name,
                count=len(reply.operations),
                time=f"{1000 * reply.parts[-1].end:,.1f}",
            )
            set_title(axes, scene, title, arm.colour)
            _draw_operations(axes, scene, reply)
            _name_parts(axes, scene, reply, longest)
            axes.set(xlim=(0, 1010 * longest), ylim=(-0.45, 1.05), yticks=[])
            axes.spines["left"].set_visible(False)
        all_axes[-1].set_xlabel(said(scene, "step_operations_axis"))
        kinds = {each.kind for reply in replies.values() for each in reply.operations}
        named = {
            said(scene, f"step_operations_{kind}"): Patch(color=colour)
            for kind, colour in _COLOURS.items()
            if kind in kinds
        }
        if named:
            legend_below(figure, scene, named)


def _draw_operations(axes: Axes, scene: Scene, reply: StepOperations) -> None:
    axes.broken_barh(
        [(1000 * each.start, 1000 * (each.end - each.start)) for each in reply.operations],
        (0, 1),
        facecolors=[_COLOURS[each.kind] for each in reply.operations],
        edgecolor=scene.style.background,
        linewidth=0.7 if len(reply.operations) < 200 else 0,
    )


def _name_parts(axes: Axes, scene: Scene, reply: StepOperations, longest: float) -> None:
    style = scene.style
    for part in reply.parts:
        start, end = 1000 * part.start, 1000 * part.end
        bracket = [-0.03, -0.1, -0.1, -0.03]
        axes.plot([start, start, end, end], bracket, color=style.muted, linewidth=1)
        name = said(scene, f"step_operations_{part.part}")
        share = (part.end - part.start) / longest
        if share < 0.013 * len(name):
            name = name.split()[0]
        if share >= 0.012 * len(name):
            middle = (start + end) / 2
            axes.text(
                middle, -0.14, name, ha="center", va="top", color=style.text, size=style.small_size
            )
