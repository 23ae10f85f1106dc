"""The weights of each arm's first layer, laid over the image that they read."""

from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import ClassVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from matplotlib.patches import Rectangle

from workbench_core.lessons.rounds import Round
from workbench_core.lessons.views.arms import arm_label, dressed_axes, replies_by_side, said
from workbench_core.lessons.views.base import Scene, View
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.replays import FirstLayerRequest


class FirstLayer(View):
    """A linear unit's weights cover the image once. A filter is repeated all over it."""

    words: ClassVar[Mapping[str, str]] = {
        "first_layer_linear": "each unit has {weights} weights, one for each input value",
        "first_layer_shared": "each filter has {weights} weights, reused at {places} places",
        "first_layer_key": "A square is the whole image. Red weights are positive, blue negative.",
    }

    def request(self, round: Round, experiment: Experiment, run: Path) -> FirstLayerRequest:
        return FirstLayerRequest(run)

    def draw(self, figure: FigureBase, scene: Scene) -> None:
        replies = replies_by_side(scene)
        style = scene.style
        rows = figure.subfigures(len(replies), squeeze=False, facecolor=style.background).flat
        for row, (side, reply) in zip(rows, replies.items(), strict=True):
            key = "first_layer_shared" if reply.places > 1 else "first_layer_linear"
            facts = said(scene, key, weights=f"{reply.weights_per_unit:,}", places=reply.places)
            title = f"{arm_label(scene, side)}: {facts}"
            row.suptitle(title, color=scene.arms[side].colour, fontsize=style.font_size)
            all_axes = dressed_axes(row, scene, ncols=len(reply.units))
            for axes, unit in zip(all_axes, reply.units, strict=True):
                _draw_unit(axes, np.nan_to_num(unit), reply.image_size, scene)
        figure.supxlabel(said(scene, "first_layer_key"), color=style.text, size=style.small_size)


def _draw_unit(axes: Axes, unit: np.ndarray, size: tuple[int, int], scene: Scene) -> None:
    """Draws as many copies as fit without touching. The first copy of a filter is framed."""
    height, width = unit.shape
    canvas = np.full((max(size[0], height), max(size[1], width)), np.nan)
    tops = _starts_of_copies(height, canvas.shape[0])
    lefts = _starts_of_copies(width, canvas.shape[1])
    for top, left in product(tops, lefts):
        canvas[top : top + height, left : left + width] = unit
    limit = np.abs(unit).max() or 1
    axes.imshow(canvas, cmap="RdBu_r", vmin=-limit, vmax=limit, interpolation="nearest")
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set_visible(True)
    if unit.shape != canvas.shape:
        frame = Rectangle((lefts[0] - 0.5, tops[0] - 0.5), width, height, fill=False, linewidth=2)
        frame.set_edgecolor(scene.style.text)
        axes.add_patch(frame)


def _starts_of_copies(length: int, room: int) -> range:
    """The copies lie one pixel apart, and are centred."""
    spare = (room + 1) % (length + 1)
    return range(spare // 2, room - length + 1, length + 1)
