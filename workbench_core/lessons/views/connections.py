"""Which channels a convolution connects, and how the next convolution mixes them again."""

from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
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
from workbench_core.spec.protocol.connections import Connections, ConnectionsRequest
from workbench_core.studies.figures.style import shortened

_MOST_LINES = 20_000


class ConnectionsView(View):
    """Columns of channels, with a line wherever one depends on another. `layer` names the first."""

    words: ClassVar[Mapping[str, str]] = {
        "connections_weights": "{count} weights",
        "connections_caption": "Each dot is a channel. Strong lines show what one channel reads.",
    }

    def request(self, round: Round, experiment: Experiment, run: Path) -> ConnectionsRequest:
        return ConnectionsRequest(experiment, round.options.layer)

    def draw(self, figure: FigureBase, scene: Scene) -> None:
        replies: dict[int, list[Connections]] = replies_by_side(scene)
        if not all(replies.values()):
            raise InputError("This view needs a convolution. Name one as the round's layer.")
        layers = [layer for reply in replies.values() for layer in reply]
        if max(sum(map(len, layer.sources)) for layer in layers) > _MOST_LINES:
            raise InputError("This convolution has too many channels to draw. Name a smaller one.")
        all_axes = dressed_axes(figure, scene, ncols=len(replies))
        for axes, (side, reply) in zip(all_axes, replies.items(), strict=True):
            colour = scene.arms[side].colour
            set_title(axes, scene, arm_label(scene, side), colour)
            for column, layer in enumerate(reply):
                _draw_layer(axes, scene, layer, column, colour)
            names = [
                f"{shortened(layer.layer, 16)}\n"
                f"{said(scene, 'connections_weights', count=f'{layer.weights:,}')}"
                for layer in reply
            ]
            axes.set_xticks(np.arange(len(reply)) + 0.5, names)
            axes.set(xlim=(-0.08, len(reply) + 0.08), ylim=(1, 0), yticks=[])
            axes.tick_params(length=0)
            axes.spines[:].set_visible(False)
        style = scene.style
        figure.supxlabel(
            said(scene, "connections_caption"), fontsize=style.small_size, color=style.text
        )


def _heights(channels: int) -> np.ndarray:
    return (np.arange(channels) + 0.5) / channels


def _draw_layer(axes: Axes, scene: Scene, layer: Connections, column: int, colour: str) -> None:
    inputs, outputs = _heights(layer.inputs), _heights(len(layer.sources))
    lines_by_output = [
        [((column, inputs[source]), (column + 1, height)) for source in sources]
        for height, sources in zip(outputs, layer.sources, strict=True)
    ]
    lines = [line for each in lines_by_output for line in each]
    faintness = min(0.6, 6 / len(lines) ** 0.5)
    axes.add_collection(LineCollection(lines, colors=colour, linewidths=0.6, alpha=faintness))
    chosen = lines_by_output[len(outputs) // 2]
    axes.add_collection(LineCollection(chosen, colors=scene.style.text, linewidths=0.8))
    for x, heights in ((column, inputs), (column + 1, outputs)):
        size = min(5, 100 / len(heights))
        axes.plot(np.full(len(heights), x), heights, "o", color=scene.style.text, markersize=size)
