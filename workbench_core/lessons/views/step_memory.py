"""The memory of all tensors through one training step, for both arms."""

from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import ClassVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase

from workbench_core.errors import InputError
from workbench_core.lessons.rounds import Round
from workbench_core.lessons.views.arms import (
    arm_handles,
    dressed_axes,
    legend_below,
    replies_by_side,
    said,
)
from workbench_core.lessons.views.base import Scene, View
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.formatting import describe_bytes
from workbench_core.spec.protocol.step_traces import MemoryStretch, StepMemoryRequest

_MEBIBYTE = 2**20
_WIDTHS = {"forward": 3.0, "backward": 4.0, "update": 1.0}
"""The room that each part of a step gets. The axis gives the order of events, not their times."""


class StepMemory(View):
    """Each arm's curve rises with every allocation, and falls with every release."""

    words: ClassVar[Mapping[str, str]] = {
        "step_memory_axis": "Memory held by tensors (MiB)",
        "step_memory_order": "One training step, from start to end",
        "step_memory_forward": "Forward pass",
        "step_memory_backward": "Backward pass",
        "step_memory_update": "Update",
        "step_memory_peak": "Peak: {size}",
    }
    stands_alone = True

    def request(self, round: Round, experiment: Experiment, run: Path) -> StepMemoryRequest:
        return StepMemoryRequest(experiment)

    def draw(self, figure: FigureBase, scene: Scene) -> None:
        replies: dict[int, list[MemoryStretch]] = replies_by_side(scene)
        if all(len(each.held) == 1 for reply in replies.values() for each in reply):
            raise InputError("PyTorch does not report the allocations of this device.")
        # Arms whose steps have different parts, as with accumulation, cannot share an axis.
        layouts = {tuple(each.part for each in reply) for reply in replies.values()}
        all_axes = dressed_axes(figure, scene, nrows=len(layouts), sharey=True)
        highest = max(max(each.held) for reply in replies.values() for each in reply)
        for number, (side, reply) in enumerate(replies.items()):
            axes = all_axes[number % len(all_axes)]
            widths = np.array([_WIDTHS[each.part] for each in reply])
            bounds = np.r_[0, widths.cumsum()] / widths.sum()
            _draw_memory(axes, scene, side, reply, bounds)
            if number < len(all_axes):
                _name_parts(axes, scene, reply, bounds)
            axes.set(xlim=(0, 1), ylim=(0, 1.12 * highest / _MEBIBYTE))
        figure.supylabel(
            said(scene, "step_memory_axis"), fontsize=scene.style.font_size, color=scene.style.text
        )
        all_axes[-1].set_xlabel(said(scene, "step_memory_order"))
        legend_below(figure, scene, arm_handles(scene))


def _draw_memory(
    axes: Axes, scene: Scene, side: int, stretches: list[MemoryStretch], bounds: np.ndarray
) -> None:
    colour = scene.arms[side].colour
    spans = zip(pairwise(bounds), stretches, strict=True)
    x = np.concatenate([np.linspace(start, end, len(each.held)) for (start, end), each in spans])
    held = np.concatenate([each.held for each in stretches])
    y = held / _MEBIBYTE
    axes.fill_between(x, y, step="post", color=colour, alpha=0.2, linewidth=0)
    axes.step(x, y, where="post", color=colour, linewidth=1.8)
    peak = int(held.argmax())
    axes.plot(x[peak], y[peak], "o", color=colour)
    axes.annotate(
        said(scene, "step_memory_peak", size=describe_bytes(held[peak])),
        (x[peak], y[peak]),
        (0, 7),
        textcoords="offset points",
        ha="center",
        color=scene.style.text,
        fontsize=scene.style.font_size,
    )


def _name_parts(
    axes: Axes, scene: Scene, stretches: list[MemoryStretch], bounds: np.ndarray
) -> None:
    for bound in bounds[1:-1]:
        axes.axvline(bound, color=scene.style.muted, linewidth=0.8, linestyle=":")
    has_room = len(stretches) <= 5
    names = [said(scene, f"step_memory_{each.part}") if has_room else "" for each in stretches]
    axes.set_xticks((bounds[:-1] + bounds[1:]) / 2, names)
    axes.tick_params(axis="x", length=0)
