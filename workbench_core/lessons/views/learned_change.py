"""What each arm added to its largest layer, and how many trained numbers that took."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from matplotlib.patches import Rectangle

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
from workbench_core.spec.protocol.layer_views import LearnedChange, LearnedChangeRequest

_WIDTH = 2.0
"""The width of the whole matrix, whose height is 1."""
_GAP = 0.06
_THINNEST, _THICKEST = 0.06, 0.6
"""A thin matrix is drawn thicker than it is, so that its frame does not hide it."""


class LearnedChangeView(View):
    """An adapter's matrices lie along the two edges of their product. Trained ones are framed."""

    words: ClassVar[Mapping[str, str]] = {
        "learned_change_count": "{count} numbers trained ({arm})",
        "learned_change_whole": "The change",
        "learned_change_product": "The change is B times A",
        "learned_change_key": "What each arm added to the {rows} by {columns} weights of {layer}."
        "\nRed is positive, and blue negative. Only what is framed was trained.",
    }

    def request(
        self, round: Round, experiment: Experiment, run: Path
    ) -> LearnedChangeRequest | None:
        return None if experiment.is_distributed else LearnedChangeRequest(experiment, run)

    def draw(self, figure: FigureBase, scene: Scene) -> None:
        replies: dict[int, LearnedChange] = replies_by_side(scene)
        all_axes = dressed_axes(figure, scene, ncols=len(replies))
        margin = max(map(_thickness, replies.values())) + 2 * _GAP
        for axes, (side, reply) in zip(all_axes, replies.items(), strict=True):
            _draw_arm(axes, scene, side, reply)
            axes.set(xlim=(-margin - 0.15, _WIDTH + 0.2), ylim=(-_GAP, 1 + margin))
            axes.set_axis_off()
        rows, columns = reply.shape
        key = said(scene, "learned_change_key", rows=rows, columns=columns, layer=reply.layer)
        figure.supxlabel(key, color=scene.style.text, size=scene.style.small_size)


def trained_numbers(reply: LearnedChange) -> int:
    rows, columns = reply.shape
    if reply.down is not None:
        return len(reply.down) * (rows + columns)
    return rows * columns if np.any(reply.change) else 0


def _thickness(reply: LearnedChange) -> float:
    if reply.down is None:
        return 0
    return float(np.clip(len(reply.down) / reply.shape[0] + _THINNEST, 0, _THICKEST))


def _draw_arm(axes: Axes, scene: Scene, side: int, reply: LearnedChange) -> None:
    colour, style = scene.arms[side].colour, scene.style
    count = trained_numbers(reply)
    title = scene.words.say("learned_change_count", arm=arm_label(scene, side), count=f"{count:,}")
    set_title(axes, scene, title, colour)
    is_trained_whole = reply.down is None and count > 0
    _draw_matrix(axes, reply.change, (0, 0, _WIDTH, 1), colour if is_trained_whole else None)
    name = "learned_change_whole" if reply.down is None else "learned_change_product"
    plate = {"facecolor": style.background, "edgecolor": "none", "alpha": 0.9}
    text: dict[str, Any] = {
        "color": style.text,
        "size": style.font_size,
        "ha": "center",
        "va": "center",
    }
    axes.annotate(said(scene, name), (_WIDTH / 2, 0.5), bbox=plate, **text)
    if reply.up is not None and reply.down is not None:
        thickness = _thickness(reply)
        _draw_matrix(axes, reply.up, (-_GAP - thickness, 0, thickness, 1), colour)
        _draw_matrix(axes, reply.down, (0, 1 + _GAP, _WIDTH, thickness), colour)
        axes.annotate("B", (-_GAP - thickness - 0.1, 0.5), **text)
        axes.annotate("A", (_WIDTH + 0.1, 1 + _GAP + thickness / 2), **text)


def _draw_matrix(
    axes: Axes, values: list[list[float]], box: tuple[float, float, float, float], frame: str | None
) -> None:
    left, bottom, width, height = box
    limit = float(np.percentile(np.abs(values), 98)) or 1
    extent = (left, left + width, bottom, bottom + height)
    axes.imshow(
        values,
        "RdBu_r",
        vmin=-limit,
        vmax=limit,
        extent=extent,
        aspect="auto",
        interpolation="none",
    )
    if frame is not None:
        axes.add_patch(
            Rectangle((left, bottom), width, height, fill=False, lw=1.5, edgecolor=frame)
        )
