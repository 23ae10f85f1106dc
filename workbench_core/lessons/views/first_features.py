"""What each arm's network makes of the data before it has trained on any of it."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from matplotlib.lines import Line2D

from workbench_core.errors import InputError
from workbench_core.lessons.rounds import Round
from workbench_core.lessons.views.arms import arm_label, legend_below, said
from workbench_core.lessons.views.base import Scene, View
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.layer_views import FirstFeatures, FirstFeaturesRequest
from workbench_core.studies.figures.style import shortened

_CLASS_COLOURS = ("#009e73", "#cc79a7", "#8c8c8c", "#d55e00", "#7b68ee")
"""They differ from the colours of the arms."""
_CLASS_MARKERS = ("o", "s", "^", "D")
_MOST_NAMED_CLASSES = 6


class FirstFeaturesView(View):
    """For each arm, the first layer's filters, and a map of the features that the last one gets."""

    words: ClassVar[Mapping[str, str]] = {
        "first_features_title": "{arm}, before step 1",
        "first_features_filters": "First layer's\nfilters",
        "first_features_agreement": "Features: {share} lie next\nto one of their class",
    }

    def request(
        self, round: Round, experiment: Experiment, run: Path
    ) -> FirstFeaturesRequest | None:
        return None if experiment.is_distributed else FirstFeaturesRequest(experiment)

    def draw(self, figure: FigureBase, scene: Scene) -> None:
        replies: list[FirstFeatures] = [arm.reply for arm in scene.arms if arm.reply]
        if scene.figures and not replies:
            raise InputError(
                "This view needs a classifier that ends in a linear layer and trains in one "
                "process, and a validation split. Choose another view."
            )
        style = scene.style
        for side, half in enumerate(figure.subfigures(1, 2, squeeze=False, facecolor="none").flat):
            arm = scene.arms[side]
            title = said(scene, "first_features_title").replace("{arm}", arm_label(scene, side))
            half.suptitle(title, color=arm.colour, fontsize=style.font_size, fontweight="bold")
            if arm.reply is None:
                continue
            if arm.reply.filters is None:
                map_axes = half.subplots()
            else:
                filter_axes, map_axes = half.subplots(1, 2, width_ratios=(2, 3))
                _draw_filters(filter_axes, scene, arm.reply.filters.to_array())
            _draw_map(map_axes, scene, arm.reply)
        classes = {tuple(reply.classes) for reply in replies}
        if len(classes) == 1 and len(replies[0].classes) <= _MOST_NAMED_CLASSES:
            named = {
                shortened(name, 14): Line2D([], [], **_look_of(label))
                for label, name in enumerate(replies[0].classes)
            }
            legend_below(figure, scene, named)


def _look_of(label: int) -> dict[str, Any]:
    return {
        "color": _CLASS_COLOURS[label % len(_CLASS_COLOURS)],
        "marker": _CLASS_MARKERS[label % len(_CLASS_MARKERS)],
        "linestyle": "none",
        "markeredgewidth": 0,
    }


def _draw_filters(axes: Axes, scene: Scene, filters: np.ndarray) -> None:
    """Lays them out in a square, with a clear line of pixels between neighbours."""
    count, height, width, _ = filters.shape
    columns = math.ceil(math.sqrt(count))
    rows = math.ceil(count / columns)
    sheet = np.zeros((rows * (height + 1) - 1, columns * (width + 1) - 1, 4), np.uint8)
    for index, pixels in enumerate(filters):
        top, left = index // columns * (height + 1), index % columns * (width + 1)
        tile = sheet[top : top + height, left : left + width]
        tile[..., :3] = pixels
        tile[..., 3] = 255
    axes.imshow(sheet, interpolation="nearest")
    axes.set_anchor("S")
    axes.set_frame_on(False)
    _caption(axes, scene, said(scene, "first_features_filters"))


def _draw_map(axes: Axes, scene: Scene, features: FirstFeatures) -> None:
    places, labels = np.array(features.places), np.array(features.labels)
    for label in np.unique(labels):
        axes.plot(*places[labels == label].T, markersize=3.5, alpha=0.8, **_look_of(label))
    axes.spines[:].set_color(scene.style.line)
    share = f"{features.agreement:.0%}"
    _caption(axes, scene, said(scene, "first_features_agreement", share=share))


def _caption(axes: Axes, scene: Scene, text: str) -> None:
    axes.set(xticks=[], yticks=[], facecolor="none")
    axes.set_xlabel(text, color=scene.style.text, fontsize=scene.style.small_size)
