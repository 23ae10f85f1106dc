"""Each decoder's output, enlarged, beside the way in which its weights make neighbouring pixels."""

from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import FigureBase

from workbench_core.errors import InputError
from workbench_core.lessons.rounds import Round
from workbench_core.lessons.views.arms import arm_label, said
from workbench_core.lessons.views.base import Scene, View
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.layer_views import Upsampling, UpsamplingRequest

_SET_COLOURS = to_rgba_array(
    ["#bfe3d0", "#f3c6de", "#fbf0a8", "#c9c3f2", "#f6c9a8", "#b9dcf2", "#dddddd", "#d5e8a0"]
)
"""They are pale, so that black digits can be read on them in either theme."""
_COLUMNS = ("upsampling_original", "upsampling_output", "upsampling_patch")


class UpsamplingView(View):
    """One row for each arm: an image, its reconstruction, and a patch of pixels."""

    stands_alone = True
    words: ClassVar[Mapping[str, str]] = {
        "upsampling_original": "The image",
        "upsampling_output": "The network's copy",
        "upsampling_patch": "How its pixels are made",
        "upsampling_key": (
            "Number: how many weights of a kernel add to the pixel.\n"
            "Colour: pixels of one colour are made by the same weights."
        ),
        "upsampling_missing": "This network left no image to show.",
    }

    def request(self, round: Round, experiment: Experiment, run: Path) -> UpsamplingRequest | None:
        return None if experiment.is_distributed else UpsamplingRequest(experiment, run)

    def draw(self, figure: FigureBase, scene: Scene) -> None:
        have_finished = all(arm.run.facts.get("status") == "finished" for arm in scene.arms)
        if scene.figures and have_finished and not any(arm.reply for arm in scene.arms):
            raise InputError(
                "This view needs an autoencoder of images that enlarges them with a convolution, "
                "and trains in one process. Choose another view."
            )
        style = scene.style
        grid = figure.subplots(2, len(_COLUMNS), squeeze=False)
        for axes in grid.flat:
            axes.set(xticks=[], yticks=[], frame_on=False)
        for axes, key in zip(grid[0], _COLUMNS, strict=True):
            axes.set_title(said(scene, key), color=style.text, fontsize=style.font_size)
        for side, (arm, row) in enumerate(zip(scene.arms, grid, strict=True)):
            name = arm_label(scene, side)
            row[0].set_ylabel(name, color=arm.colour, fontsize=style.font_size, fontweight="bold")
            if arm.reply is not None:
                _draw_image(row[0], arm.reply.original.to_array())
                _draw_image(row[1], arm.reply.output.to_array())
                _draw_patch(row[2], scene, arm.reply)
            elif scene.figures:
                missing = said(scene, "upsampling_missing")
                row[1].text(0.5, 0.5, missing, ha="center", color=style.text, size=style.font_size)
        figure.supxlabel(said(scene, "upsampling_key"), color=style.text, fontsize=style.font_size)


def _draw_image(axes: Axes, pixels: np.ndarray) -> None:
    axes.imshow(pixels, cmap="gray", vmin=0, vmax=255, interpolation="nearest")


def _draw_patch(axes: Axes, scene: Scene, upsampling: Upsampling) -> None:
    weight_sets = np.array(upsampling.weight_sets)
    axes.imshow(_SET_COLOURS[weight_sets % len(_SET_COLOURS)], interpolation="nearest")
    edges = np.arange(len(weight_sets) + 1) - 0.5
    axes.hlines(edges, edges[0], edges[-1], colors=scene.style.background)
    axes.vlines(edges, edges[0], edges[-1], colors=scene.style.background)
    for (row, column), count in np.ndenumerate(upsampling.overlaps):
        axes.text(
            column, row, str(count), ha="center", va="center", c="black", size=scene.style.font_size
        )
