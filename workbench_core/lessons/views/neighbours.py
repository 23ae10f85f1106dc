"""Each validation sample beside the training sample that is nearest to it, and the scores."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import FigureBase
from matplotlib.lines import Line2D

from workbench_core.errors import InputError
from workbench_core.lessons.views.arms import arm_label, dressed_axes, said, set_title
from workbench_core.lessons.views.base import Scene, View
from workbench_core.lessons.views.boundary import BoundaryView, boundaries_of, draw_legend
from workbench_core.lessons.views.score_bars import draw_score_bars
from workbench_core.store.boundary import Boundary
from workbench_core.studies.boundary_picture import class_colour
from workbench_core.studies.figures.style import shortened

_VALIDATION_POINTS = 40


class Neighbours(View):
    """For any classifier of two numeric features. A leak shows as rings that sit on dots."""

    words: ClassVar[Mapping[str, str]] = {
        **BoundaryView.words,
        "neighbours_distance": "Typical line length {distance}",
        "neighbours_nearest": "To the nearest training point",
    }
    is_live = True
    stands_alone = True

    def draw(self, figure: FigureBase, scene: Scene) -> None:
        boundaries = boundaries_of(scene)
        all_axes = dressed_axes(figure, scene, nrows=2, ncols=2, height_ratios=(3.4, 1))
        for side, boundary in enumerate(boundaries):
            axes, second_line = all_axes[side], ""
            if boundary is None:
                axes.set(xticks=[], yticks=[])
            else:
                nearest, distances = nearest_training_points(boundary)
                _draw_pairs(axes, scene, boundary, nearest)
                typical = f"{np.median(distances):.2g}"
                second_line = said(scene, "neighbours_distance", distance=typical)
            title = f"{arm_label(scene, side)}\n{second_line}"
            set_title(axes, scene, title, scene.arms[side].colour)
        draw_score_bars(all_axes[2:], scene)
        classes = next((each.classes for each in boundaries if each is not None), [])
        link = {said(scene, "neighbours_nearest"): Line2D([], [], color=scene.style.text)}
        draw_legend(figure, scene, classes, with_lines=False, further=link)


def nearest_training_points(boundary: Boundary) -> tuple[np.ndarray, np.ndarray]:
    """For each validation point, the index of the nearest training point, and its distance.

    Distances are in standard deviations of the training points, as the model sees its inputs.
    """
    training, validation = boundary.training.positions, boundary.validation.positions
    if len(training) < boundary.plane.samples[0] or not len(validation):
        raise InputError(
            "The view 'neighbours' needs a validation split, and a run that has recorded all its "
            f"training samples. This one has {len(training):,} of {boundary.plane.samples[0]:,}. "
            "Lower data.share, or choose another view."
        )
    spread = training.std(axis=0)
    differences = (validation[:, None] - training) / np.where(spread > 0, spread, 1)
    distances = np.linalg.norm(differences, axis=2)
    return distances.argmin(axis=1), distances.min(axis=1)


def _draw_pairs(axes: Axes, scene: Scene, boundary: Boundary, nearest: np.ndarray) -> None:
    style, plane, training = scene.style, boundary.plane, boundary.training
    shown = boundary.validation.first(_VALIDATION_POINTS)
    partners = training.positions[nearest[: len(shown.labels)]]
    links = list(np.stack([shown.positions, partners], axis=1))
    axes.add_collection(LineCollection(links, colors=style.text, linewidths=1.3))
    axes.scatter(
        training.positions[:, 0],
        training.positions[:, 1],
        s=(0.3 * style.font_size) ** 2,
        color=[class_colour(label) for label in training.labels],
        linewidths=0,
        zorder=3,
    )
    axes.scatter(
        shown.positions[:, 0],
        shown.positions[:, 1],
        s=(0.95 * style.font_size) ** 2,
        facecolors="none",
        edgecolors=[class_colour(label) for label in shown.labels],
        linewidths=1.3,
        zorder=4,
    )
    axes.set(xlim=(plane.low[0], plane.high[0]), ylim=(plane.low[1], plane.high[1]))
    axes.set_xlabel(shortened(plane.names[0], 36))
    axes.set_ylabel(shortened(plane.names[1], 36))
    axes.locator_params(nbins=4)
