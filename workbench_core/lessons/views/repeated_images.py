"""What the model was shown each time that it met the same training image, above its curves."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase

from workbench_core.errors import InputError
from workbench_core.lessons.views.arms import arm_label, dressed_axes, legend_below, said, set_title
from workbench_core.lessons.views.base import Scene, View
from workbench_core.lessons.views.split_curves import SPLIT_WORDS, draw_split_curves, line_handle
from workbench_core.spec.protocol.origins import BATCH_SAMPLES
from workbench_core.store.contents import RunContents

_IMAGES = "images/batch"
_ROWS, _COLUMNS = 3, 5
_GAP = 2


class RepeatedImages(View):
    """For any task on images. The pictures are those that the run recorded of its batches."""

    words: ClassVar[Mapping[str, str]] = {
        **SPLIT_WORDS,
        "repeated_images_visits": "The same image, in later epochs →",
    }
    is_live = True
    stands_alone = True

    def draw(self, figure: FigureBase, scene: Scene) -> None:
        all_axes = dressed_axes(figure, scene, nrows=2, ncols=2, height_ratios=(1.15, 1))
        for side, arm in enumerate(scene.arms):
            axes = all_axes[side]
            set_title(axes, scene, arm_label(scene, side), arm.colour)
            axes.set(xticks=[], yticks=[])
            axes.spines[:].set_visible(False)
            if visits := most_seen_images(arm.run):
                _draw_grid(axes, visits)
                axes.set_xlabel(said(scene, "repeated_images_visits"), size=scene.style.small_size)
            elif arm.run.facts.get("status") == "finished":
                raise InputError(
                    "The view 'repeated_images' needs a task that trains on images. Choose "
                    "another view."
                )
        draw_split_curves(all_axes[2:], scene, "loss")
        lines = {
            said(scene, "split_training"): line_handle(scene, is_training=True),
            said(scene, "split_validation"): line_handle(scene, is_training=False),
        }
        legend_below(figure, scene, lines)


def most_seen_images(run: RunContents) -> list[np.ndarray]:
    """For each of the samples that were recorded most often, its first few pictures in order."""
    images, origins = run.tables.get(_IMAGES), run.tables.get(BATCH_SAMPLES)
    if images is None or origins is None or len(images) != len(origins):
        return []
    samples, counts = np.unique(origins["sample"], return_counts=True)
    most_seen = samples[np.argsort(-counts, kind="stable")[:_ROWS]]
    return [images["pixels"][origins["sample"] == sample][:_COLUMNS] for sample in most_seen]


def _draw_grid(axes: Axes, visits: list[np.ndarray]) -> None:
    height, width = visits[0].shape[1:3]
    grid = np.zeros((_ROWS * (height + _GAP) - _GAP, _COLUMNS * (width + _GAP) - _GAP, 4), np.uint8)
    for row, pictures in enumerate(visits):
        for column, picture in enumerate(pictures):
            top, left = row * (height + _GAP), column * (width + _GAP)
            cell = grid[top : top + height, left : left + width]
            cell[..., :3] = picture
            cell[..., 3] = 255
    axes.imshow(grid, interpolation="nearest")
