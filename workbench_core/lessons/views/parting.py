"""Where two runs part: their first samples, and the distance between their weights over time."""

from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase

from workbench_core.errors import InputError
from workbench_core.lessons.rounds import Round
from workbench_core.lessons.views.arms import (
    arm_label,
    dressed_axes,
    replies_by_side,
    said,
    set_title,
)
from workbench_core.lessons.views.base import Scene, View
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.replays import WeightTrail, WeightTrailRequest

_LINEAR_BELOW = 1e-10
"""The axis of the distance is logarithmic above this, and so has a place for exactly 0."""


class Parting(View):
    """Compares the same sample of the weights in both arms, so they need the same model."""

    words: ClassVar[Mapping[str, str]] = {
        "parting_samples": "{arm}: first samples",
        "parting_weights": "First weights: {values}, …",
        "parting_distance": "Distance between the weights",
    }

    def request(self, round: Round, experiment: Experiment, run: Path) -> WeightTrailRequest:
        return WeightTrailRequest(experiment)

    def draw(self, figure: FigureBase, scene: Scene) -> None:
        replies = replies_by_side(scene)
        if len(replies) < 2 or replies[0].weight_count != replies[1].weight_count:
            raise InputError("This view needs both arms to train, and with the same model.")
        left, right = figure.subfigures(1, 2, squeeze=False, facecolor=scene.style.background).flat
        for side, axes in enumerate(dressed_axes(left, scene, nrows=2)):
            _draw_start(axes, scene, side, replies[side])
        (axes,) = dressed_axes(right, scene)
        steps, distances = distances_between(replies[0], replies[1])
        axes.plot(steps, distances, color=scene.style.text, linewidth=2.5)
        axes.set_yscale("symlog", linthresh=_LINEAR_BELOW)
        axes.set_ylim(-_LINEAR_BELOW / 2, max(1, 2 * np.nan_to_num(distances, posinf=0).max()))
        axes.set_yticks([0, 1e-8, 1e-6, 1e-4, 1e-2, 1])
        axes.set_xlabel(said(scene, "step"))
        set_title(axes, scene, said(scene, "parting_distance"))


def distances_between(first: WeightTrail, second: WeightTrail) -> tuple[np.ndarray, np.ndarray]:
    """The steps that both trails have, and the root mean square of the differences at each."""
    steps, in_first, in_second = np.intersect1d(first.steps, second.steps, return_indices=True)
    differences = np.array(first.weights)[in_first] - np.array(second.weights)[in_second]
    return steps, np.sqrt(np.mean(differences**2, axis=1))


def _draw_start(axes: Axes, scene: Scene, side: int, trail: WeightTrail) -> None:
    style = scene.style
    title = said(scene, "parting_samples").replace("{arm}", arm_label(scene, side))
    set_title(axes, scene, title, scene.arms[side].colour)
    if trail.first_images:
        axes.imshow(np.hstack(trail.first_images), cmap="gray", interpolation="nearest")
    else:
        numbers = ", ".join(f"#{sample}" for sample in trail.first_samples)
        axes.text(0.5, 0.5, numbers, ha="center", color=style.text, size=style.small_size)
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set_visible(False)
    values = ", ".join(f"{weight:.3f}" for weight in trail.weights[0][:2])
    axes.set_xlabel(said(scene, "parting_weights", values=values), size=style.small_size)
