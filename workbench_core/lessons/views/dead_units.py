"""A block of squares for each layer, in which the dead units are marked."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import FigureBase

from workbench_core.errors import InputError
from workbench_core.lessons.layer_records import outputs_of, stages_of
from workbench_core.lessons.views.arms import said
from workbench_core.lessons.views.base import ArmScene, Scene, View
from workbench_core.lessons.views.by_layer import require_histograms
from workbench_core.store.contents import RunContents
from workbench_core.store.parameters import PARAMETERS
from workbench_core.studies.figures.style import wrapped

_MOST_SQUARES = 144
_MOST_LAYERS = 6
_SQUARE = np.array([(0, 0), (0.84, 0), (0.84, 0.84), (0, 0.84)])


@dataclass(frozen=True)
class DeadLayer:
    """How many of one layer's units put out 0 for every sample of the latest probe."""

    number: int
    units: int | None
    share: float


def dead_layers(run: RunContents) -> list[DeadLayer]:
    """The layers that have an activation like ReLU, whose lowest output is exactly 0."""
    layers = []
    for number, stage in enumerate(stages_of(run), 1):
        for before, name in pairwise(stage.modules):
            if _is_rectifier(run, name, before):
                share = float(outputs_of(run, name)["dead"][-1])
                layers.append(DeadLayer(number, stage.units, share))
                break
    return layers


def _is_rectifier(run: RunContents, name: str, before: str) -> bool:
    """A normalisation whose scale starts at 0 puts out zeros too, and so does what follows it."""
    outputs = outputs_of(run, name)
    has_weights = name.encode() in run.tables[PARAMETERS]["layer"]
    if has_weights or not (outputs["low"] == 0).any():
        return False
    was_active = ((outputs["low"] == 0) & (outputs["high"] > 0)).any()
    cut_negatives = ((outputs["low"] == 0) & (outputs_of(run, before)["low"][0] < 0)).any()
    return bool(was_active or cut_negatives)


class DeadUnits(View):
    """One row of blocks for each arm. The records count the dead units, so they are drawn last."""

    is_live = True
    words: ClassVar[Mapping[str, str]] = {
        "dead_units_title": "Each square is a unit. The hollow ones are dead.",
        "dead_units_title_in_shares": "Each square is 1% of a layer. The hollow ones are dead.",
        "dead_units_layer": "Layer {number}",
        "dead_units_share": "{share} dead",
        "dead_units_no_relu": "No layer of this network has a ReLU.",
    }

    def draw(self, figure: FigureBase, scene: Scene) -> None:
        require_histograms(scene)
        by_arm = [dead_layers(arm.run) for arm in scene.arms]
        layers = [layer for own in by_arm for layer in own]
        if not layers and all(stages_of(arm.run) for arm in scene.arms):
            raise InputError("Neither network has a ReLU, so no unit can die. Choose another view.")
        numbers = sorted({layer.number for layer in layers})
        if len(numbers) > _MOST_LAYERS:
            kept = np.linspace(0, len(numbers) - 1, _MOST_LAYERS).round().astype(int)
            numbers = [numbers[index] for index in kept]
        in_shares = any(not layer.units or layer.units > _MOST_SQUARES for layer in layers)
        style = scene.style
        title = said(scene, "dead_units_title_in_shares" if in_shares else "dead_units_title")
        figure.suptitle(title, color=style.text, fontsize=style.font_size, fontweight="bold")
        columns = max(len(numbers), 1)
        grid = figure.add_gridspec(2, columns + 1, width_ratios=[columns / 4, *[1] * columns])
        for row, (arm, own) in enumerate(zip(scene.arms, by_arm, strict=True)):
            name = wrapped(arm.name, 14)
            _write(figure.add_subplot(grid[row, 0]), name, arm.colour, style.font_size)
            if not own and stages_of(arm.run):
                axes = figure.add_subplot(grid[row, 1:])
                _write(axes, said(scene, "dead_units_no_relu"), style.text, style.font_size)
            for layer in own:
                if layer.number in numbers:
                    axes = figure.add_subplot(grid[row, 1 + numbers.index(layer.number)])
                    _draw_block(axes, scene, arm, layer, 100 if in_shares else layer.units or 0)
                    if row == 0 or not by_arm[0]:
                        heading = said(scene, "dead_units_layer", number=layer.number)
                        axes.set_title(heading, color=style.muted, fontsize=style.small_size, pad=3)


def _write(axes: Axes, text: str, colour: str, size: float) -> None:
    axes.set_axis_off()
    axes.text(0.5, 0.5, text, ha="center", va="center", color=colour, fontsize=size, weight="bold")


def _draw_block(axes: Axes, scene: Scene, arm: ArmScene, layer: DeadLayer, squares: int) -> None:
    style = scene.style
    side = math.ceil(math.sqrt(squares))
    corners = [np.add(_SQUARE, (index % side, index // side)) for index in range(squares)]
    alive = squares - round(layer.share * squares)
    axes.add_collection(PolyCollection(corners[:alive], fc=arm.colour, lw=0, gid="alive"))
    axes.add_collection(PolyCollection(corners[alive:], fc="none", ec=style.muted, lw=0.4))
    axes.set(xlim=(-0.1, side), ylim=(-0.1, side), aspect="equal", xticks=[], yticks=[])
    axes.set_frame_on(False)
    share = said(scene, "dead_units_share", share=f"{layer.share:.0%}")
    axes.set_xlabel(share, color=style.text, fontsize=style.small_size, labelpad=2)
