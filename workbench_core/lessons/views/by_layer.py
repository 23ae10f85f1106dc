"""Views with one place for each layer: the size of gradients, and the size and spread of outputs.

They draw what the histograms trick records, so they can follow a race as it runs.
"""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from workbench_core.errors import InputError
from workbench_core.lessons.layer_records import (
    Stage,
    output_quantiles,
    stages_of,
    typical_gradient,
    typical_output,
)
from workbench_core.lessons.views.arms import arm_label, dressed_axes, said
from workbench_core.lessons.views.base import Scene, View
from workbench_core.spec.catalog.trick_queries import has_trait
from workbench_core.spec.catalog.trick_traits import Trait
from workbench_core.store.contents import RunContents
from workbench_core.studies.figures.style import legend_above

_SHARED_WORDS = {
    "by_layer_axis": "Layer, from the input (left) to the output (right)",
    "by_layer_times": "{factor} times",
}
_SMALLEST_MARKED_GAP = 5
_MARKERS = ("o", "s")


def require_histograms(scene: Scene) -> None:
    """Raises `InputError` if an arm will never have the records that these views draw."""
    for arm in scene.arms:
        if not has_trait(arm.experiment.tricks, Trait.RECORDS_HISTOGRAMS):
            raise InputError(
                "This view needs the layers' histograms. Switch the histograms trick on in both "
                "arms."
            )


def _layer_axes(figure: FigureBase, scene: Scene, layers: int, title: str) -> Axes:
    """Axes with a place for each layer, and the names of the arms above them."""
    style = scene.style
    (axes,) = dressed_axes(figure, scene)
    figure.suptitle(title, color=style.text, fontsize=style.font_size, fontweight="bold")
    axes.set_xlabel(said(scene, "by_layer_axis"))
    axes.set_xlim(0.5, max(layers, 1) + 0.5)
    if layers <= 12:
        axes.set_xticks(range(1, layers + 1))
    else:
        ticks = MaxNLocator(8, steps=[1, 2, 5, 10], integer=True).tick_values(1, layers)
        axes.set_xticks([1, *(tick for tick in ticks if 2 < tick <= layers)])
    axes.grid(axis="y", color=style.line, linewidth=0.5, alpha=0.5)
    axes.set_axisbelow(True)
    named = {arm_label(scene, side): Patch(color=scene.arms[side].colour) for side in (0, 1)}
    legend_above(axes, style, named)
    return axes


class _SizeByLayer(View):
    """Draws one size for each layer. Both arms share a logarithmic axis."""

    is_live = True
    name: ClassVar[str]
    """What the keys of the view's words start with."""
    compared_layer: ClassVar[int]
    """The index of the layer at which the gap between the arms is marked."""

    @abstractmethod
    def size_of(self, run: RunContents, stage: Stage) -> float: ...

    def draw(self, figure: FigureBase, scene: Scene) -> None:
        require_histograms(scene)
        sizes = [
            np.array([self.size_of(arm.run, stage) for stage in stages_of(arm.run)])
            for arm in scene.arms
        ]
        title = said(scene, f"{self.name}_at_{self.options.at}")
        axes = _layer_axes(figure, scene, max(map(len, sizes)), title)
        axes.set_ylabel(said(scene, f"{self.name}_axis"))
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(numticks=6))
        axes.yaxis.set_minor_locator(NullLocator())
        axes.set_ylim(_logarithmic_range(np.concatenate(sizes)))
        for side, (arm, values) in enumerate(zip(scene.arms, sizes, strict=True)):
            layers = np.arange(1, len(values) + 1)
            shown = np.where(_fits_log_axis(values), values, np.nan)
            axes.plot(layers, shown, color=arm.colour, marker=_MARKERS[side], markersize=5, lw=2)
            _mark_off_scale(axes, scene, side, values)
        self._mark_gap(axes, scene, sizes)

    def _mark_gap(self, axes: Axes, scene: Scene, sizes: Sequence[np.ndarray]) -> None:
        """Draws an arrow between the arms, and says how many times larger one is."""
        if not all(map(len, sizes)):
            return
        index = range(min(map(len, sizes)))[self.compared_layer]
        pair = np.sort([values[index] for values in sizes])
        if not _fits_log_axis(pair).all() or pair[1] / pair[0] < _SMALLEST_MARKED_GAP:
            return
        style, layer = scene.style, index + 1
        arrow = {"arrowstyle": "<->", "color": style.text, "shrinkA": 4, "shrinkB": 4}
        axes.annotate("", (layer, pair[0]), (layer, pair[1]), arrowprops=arrow)
        axes.annotate(
            said(scene, "by_layer_times").replace("{factor}", _rounded(pair[1] / pair[0])),
            (layer, np.sqrt(pair[0] * pair[1])),
            (8 if index == 0 else -8, 0),
            textcoords="offset points",
            ha="left" if index == 0 else "right",
            va="center",
            color=style.text,
            fontsize=style.font_size,
            fontweight="bold",
        )


class GradientSizes(_SizeByLayer):
    """The typical gradient of each layer's weights."""

    name = "gradient_sizes"
    compared_layer = 0
    words = _SHARED_WORDS | {
        "gradient_sizes_at_start": "The gradient that reaches each layer, in the first step",
        "gradient_sizes_at_end": "The gradient that reaches each layer, after training",
        "gradient_sizes_axis": "Typical gradient\n(log scale)",
    }

    def size_of(self, run: RunContents, stage: Stage) -> float:
        return typical_gradient(run, stage.modules[0], self.options.at)


class ActivationSizes(_SizeByLayer):
    """The typical value that each layer hands on to the next."""

    name = "activation_sizes"
    compared_layer = -1
    words = _SHARED_WORDS | {
        "activation_sizes_at_start": "The size of each layer's outputs, before any training",
        "activation_sizes_at_end": "The size of each layer's outputs, after training",
        "activation_sizes_axis": "Typical output\n(log scale)",
    }

    def size_of(self, run: RunContents, stage: Stage) -> float:
        return typical_output(run, stage.modules[-1], self.options.at)


class ActivationSpreads(View):
    """A bar for each layer and arm, over the range of the values that the layer hands on."""

    is_live = True
    words = _SHARED_WORDS | {
        "activation_spreads_at_start": "What each layer hands on, before any training",
        "activation_spreads_at_end": "What each layer hands on, after training",
        "activation_spreads_axis": "Range of 90%\nof the values",
    }

    def draw(self, figure: FigureBase, scene: Scene) -> None:
        require_histograms(scene)
        stages = [stages_of(arm.run) for arm in scene.arms]
        title = said(scene, f"activation_spreads_at_{self.options.at}")
        axes = _layer_axes(figure, scene, max(map(len, stages)), title)
        axes.set_ylabel(said(scene, "activation_spreads_axis"))
        axes.use_sticky_edges = False
        axes.axhline(0, color=scene.style.muted, linewidth=0.8)
        for arm, own_stages, shift in zip(scene.arms, stages, (-0.18, 0.18), strict=True):
            for layer, stage in enumerate(own_stages, 1):
                low, high = output_quantiles(
                    arm.run, stage.modules[-1], (0.05, 0.95), self.options.at
                )
                if np.isfinite(high):
                    axes.bar(layer + shift, high - low, 0.32, low, color=arm.colour, ec=arm.colour)


def _fits_log_axis(values: np.ndarray) -> np.ndarray:
    return np.isfinite(values) & (values > 0)


def _logarithmic_range(values: np.ndarray) -> tuple[float, float]:
    """It spans at least two powers of ten, so that a level line looks level."""
    exponents = np.log10(values[_fits_log_axis(values)])
    if not len(exponents):
        return 0.1, 10
    middle = (exponents.min() + exponents.max()) / 2
    half = max(0.6 * np.ptp(exponents), 1.1)
    return 10 ** (middle - half), 10 ** (middle + half)


def _mark_off_scale(axes: Axes, scene: Scene, side: int, values: np.ndarray) -> None:
    """A logarithmic axis has no place for 0 or infinity, so they are written at its ends."""
    for index in np.flatnonzero((values == 0) | np.isinf(values)).tolist():
        is_zero = values[index] == 0
        from_edge = 0.05 + 0.1 * side
        axes.text(
            index + 1,
            from_edge if is_zero else 1 - from_edge,
            "0" if is_zero else "\N{INFINITY}",
            transform=axes.get_xaxis_transform(),
            ha="center",
            va="center",
            color=scene.arms[side].colour,
            fontsize=scene.style.small_size,
        )


def _rounded(factor: float) -> str:
    """The factor to two digits, written out while it is short enough to read."""
    if factor < 1e12:
        return f"{float(f'{factor:.2g}'):,.0f}"
    return f"$10^{{{np.log10(factor):.0f}}}$"
