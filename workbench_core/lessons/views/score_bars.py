"""An arm's validation accuracy and its test accuracy, as two bars."""

from collections.abc import Sequence

from matplotlib.axes import Axes

from workbench_core.lessons.views.arms import said
from workbench_core.lessons.views.base import Scene

SCORE_WORDS = {"scores_validation": "Validation", "scores_test": "Test"}
_METRICS = {"scores_validation": "metrics/val/accuracy", "scores_test": "metrics/test/accuracy"}


def draw_score_bars(pair: Sequence[Axes], scene: Scene) -> None:
    """Each arm gets its own axes. A score that has not been recorded has no bar."""
    style = scene.style
    for axes, arm in zip(pair, scene.arms, strict=True):
        for row, name in enumerate(_METRICS.values()):
            if table := arm.run.tables.get(name):
                accuracy = float(table["value"][-1])
                bars = axes.barh(row, 100 * accuracy, 0.7, color=arm.colour)
                axes.bar_label(
                    bars, [f"{accuracy:.0%}"], padding=3, color=style.text, size=style.font_size
                )
        axes.set_yticks([0, 1], [said(scene, key) for key in _METRICS])
        axes.set(xlim=(0, 125), ylim=(1.6, -0.6), xticks=[0, 50, 100])
        axes.spines["bottom"].set_bounds(0, 100)
        axes.set_xlabel(said(scene, "split_accuracy"))
