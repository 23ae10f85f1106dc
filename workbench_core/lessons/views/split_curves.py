"""One arm's training and validation curves in one plot, where the gap between them shows."""

from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from workbench_core.lessons.views.arms import said
from workbench_core.lessons.views.base import Scene
from workbench_core.store.contents import Table

SPLIT_WORDS = {
    "split_training": "Training",
    "split_validation": "Validation",
    "split_accuracy": "Accuracy (%)",
    "split_loss": "Loss",
}
_MOST_POINTS = 40


def draw_split_curves(pair: Sequence[Axes], scene: Scene, metric: str) -> None:
    """Draws "accuracy" or "loss" for each arm on its own axes, which get the same limits."""
    scale = 100 if metric == "accuracy" else 1
    pair[1].sharex(pair[0])
    pair[1].sharey(pair[0])
    for axes, arm in zip(pair, scene.arms, strict=True):
        if training := arm.run.tables.get(f"metrics/train/{metric}"):
            steps, means = _block_means(training)
            axes.plot(steps, scale * means, color=arm.colour, linewidth=1.6, linestyle="--")
        if validation := arm.run.tables.get(f"metrics/val/{metric}"):
            axes.plot(
                validation["step"],
                scale * validation["value"],
                color=arm.colour,
                linewidth=2.4,
                marker="o" if len(validation) == 1 else "",
            )
        axes.set_xlabel(said(scene, "step"))
        axes.locator_params(nbins=4)
    pair[0].set_ylabel(said(scene, f"split_{metric}"))
    if metric == "loss":
        pair[0].set_ylim(bottom=0)


def line_handle(scene: Scene, is_training: bool) -> Artist:
    if is_training:
        return Line2D([], [], color=scene.style.text, linewidth=1.6, linestyle="--")
    return Line2D([], [], color=scene.style.text, linewidth=2.4)


def _block_means(table: Table) -> tuple[np.ndarray, np.ndarray]:
    """Each value is of one batch, so neighbouring steps are averaged."""
    blocks = np.array_split(np.arange(len(table)), min(len(table), _MOST_POINTS))
    steps = np.array([table["step"][block].mean() for block in blocks])
    return steps, np.array([table["value"][block].mean() for block in blocks])
