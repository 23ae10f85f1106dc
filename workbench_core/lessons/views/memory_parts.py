"""What each arm's memory holds in a training step, as the trick memory_summary measured it."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
from matplotlib.figure import FigureBase
from matplotlib.patches import Patch

from workbench_core.errors import InputError
from workbench_core.lessons.views.arms import arm_label, dressed_axes, legend_below, said, set_title
from workbench_core.lessons.views.base import Scene, View
from workbench_core.spec.experiment.formatting import describe_bytes
from workbench_core.store.contents import RunContents

_PARTS = ("weights", "gradients", "optimizer", "activations")
_SHIFTS = (-0.2, 0.2)


def bytes_by_part(run: RunContents) -> list[float]:
    """The size of each part. It is empty if no trick of the run has measured them."""
    for status in run.facts.get("tricks", {}).values():
        if all(f"{part}_bytes" in status["evidence"] for part in _PARTS):
            return [status["evidence"][f"{part}_bytes"] for part in _PARTS]
    return []


class MemoryParts(View):
    """A pair of bars for each part."""

    words: ClassVar[Mapping[str, str]] = {
        "memory_parts_title": "What the memory holds in one training step",
        "memory_parts_weights": "Weights",
        "memory_parts_gradients": "Gradients",
        "memory_parts_optimizer": "Optimizer's state",
        "memory_parts_activations": "Activations",
    }
    stands_alone = True

    def draw(self, figure: FigureBase, scene: Scene) -> None:
        sizes = [bytes_by_part(arm.run) for arm in scene.arms]
        if not any(sizes):
            raise InputError("This view needs the memory_summary trick. Switch it on.")
        (axes,) = dressed_axes(figure, scene)
        set_title(axes, scene, said(scene, "memory_parts_title"))
        for arm, shift, parts in zip(scene.arms, _SHIFTS, sizes, strict=True):
            bars = axes.bar(np.arange(len(parts)) + shift, parts, 0.38, color=arm.colour)
            labels = [describe_bytes(size) for size in parts]
            axes.bar_label(bars, labels, color=scene.style.text, size=scene.style.small_size)
        axes.set_xticks(
            range(len(_PARTS)), [said(scene, f"memory_parts_{each}") for each in _PARTS]
        )
        axes.set_yticks([])
        axes.spines["left"].set_visible(False)
        axes.margins(y=0.1)
        named = {arm_label(scene, side): Patch(color=scene.arms[side].colour) for side in (0, 1)}
        legend_below(figure, scene, named)
