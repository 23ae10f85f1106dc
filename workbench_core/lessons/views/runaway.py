"""The sizes of the gradients and the weights as they run away, and the layer that overflows."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from matplotlib.ticker import FuncFormatter, MaxNLocator

from workbench_core.errors import InputError
from workbench_core.lessons.views.arms import (
    LINE_WIDTHS,
    arm_handles,
    dressed_axes,
    legend_below,
    said,
    set_title,
)
from workbench_core.lessons.views.base import Scene, View
from workbench_core.store.contents import RunContents
from workbench_core.store.parameters import PARAMETERS
from workbench_core.studies.figures.style import shortened

_LARGEST_FP32 = math.log10(np.finfo(np.float32).max)
_STEPS_BY_LAYER = 4
_MOST_NAMED_LAYERS = 12
_NEEDS_HISTOGRAMS = "This view needs the histograms trick in both arms, best with every = 1."


class Sizes(NamedTuple):
    """The norms of the whole model's gradient and weights at each probe, as powers of ten."""

    steps: np.ndarray
    gradient: np.ndarray
    weights: np.ndarray


def first_bad_step(run: RunContents) -> int | None:
    """The first step whose loss was not finite, or at which anomaly detection ended the run."""
    losses = run.tables.get("metrics/train/loss")
    if losses is None:
        return None
    bad = losses["step"][~np.isfinite(losses["value"])]
    if len(bad):
        return int(bad[0])
    tricks = run.facts.get("tricks", {}).values()
    if any("first_not_finite" in trick["evidence"] for trick in tricks):
        return int(losses["step"][-1]) + 1
    return None


def sizes_of(run: RunContents) -> Sizes:
    """It ends before the first bad step, since a run goes on for a moment before it notices."""
    table = run.tables.get(PARAMETERS)
    if table is None:
        return Sizes(np.empty(0), np.empty(0), np.empty(0))
    steps, probe_of_row = np.unique(table["step"], return_inverse=True)
    kept = steps < (first_bad_step(run) or math.inf)

    def joined(norms: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            squares = np.bincount(probe_of_row, np.where(np.isnan(norms), 0, norms**2))
            powers = np.log10(squares[kept]) / 2
        return np.where(np.isfinite(powers), powers, np.nan)

    return Sizes(steps[kept], joined(table["gradient"]), joined(table["norm"]))


def largest_outputs(run: RunContents, last_step: int) -> dict[int, np.ndarray]:
    """For the probes up to that step, each layer's largest output. It is infinite if one was."""
    tables = [run.tables[f"histograms/activations/{name}"] for name in run.facts["layers"]]
    by_step: dict[int, list[float]] = {}
    for table in tables:
        largest = np.maximum(np.abs(table["low"]), np.abs(table["high"]))
        largest = np.where(table["nonfinite"] > 0, np.inf, largest)
        for step, value in zip(table["step"].tolist(), largest.tolist(), strict=True):
            by_step.setdefault(step, []).append(value)
    return {
        step: np.array(values)
        for step, values in by_step.items()
        if step <= last_step and len(values) == len(tables)
    }


class Runaway(View):
    """Both sizes by step, on logarithmic axes. A cross marks where a run met its NaN."""

    words: ClassVar[Mapping[str, str]] = {
        "runaway_gradient": "Size of the gradient",
        "runaway_weights": "Size of the weights",
        "runaway_nan": "NaN",
    }
    is_live = True

    def draw(self, figure: FigureBase, scene: Scene) -> None:
        gradient_axes, weight_axes = dressed_axes(figure, scene, ncols=2, sharex=True)
        _draw_sizes(gradient_axes, weight_axes, scene)
        legend_below(figure, scene, arm_handles(scene))


class FirstOverflow(View):
    """The sizes by step, above each layer's largest output in the last steps before the NaN."""

    words: ClassVar[Mapping[str, str]] = {
        **Runaway.words,
        "first_overflow_title": "Largest output of each layer, in the last steps",
        "first_overflow_limit": "Largest fp32 number",
        "first_overflow_layer": "Step {step}: {layer} overflows",
        "first_overflow_step": "Step {step}",
    }
    stands_alone = True

    def draw(self, figure: FigureBase, scene: Scene) -> None:
        top, bottom = figure.subfigures(2, squeeze=False, height_ratios=(1, 1.25)).flat
        for part in (top, bottom):
            part.set_facecolor(scene.style.background)
        gradient_axes, weight_axes = dressed_axes(top, scene, ncols=2, sharex=True)
        _draw_sizes(gradient_axes, weight_axes, scene)
        legend_below(top, scene, arm_handles(scene))
        probed = [side for side, arm in enumerate(scene.arms) if arm.run.facts.get("layers")]
        if not probed:
            raise InputError(_NEEDS_HISTOGRAMS)
        failed = [side for side in probed if first_bad_step(scene.arms[side].run)]
        (axes,) = dressed_axes(bottom, scene)
        _draw_layers(axes, scene, (failed or probed)[-1])


def _count_in_powers(axes: Axes) -> None:
    low, high = axes.get_ylim()
    axes.set_ylim(math.floor(low), math.ceil(high))
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda power, _: f"$10^{{{power:.0f}}}$"))


def _draw_sizes(gradient_axes: Axes, weight_axes: Axes, scene: Scene) -> None:
    finished = [arm.run for arm in scene.arms if arm.run.facts.get("status") == "finished"]
    if any(PARAMETERS not in run.tables for run in finished):
        raise InputError(_NEEDS_HISTOGRAMS)
    style = scene.style
    for side, arm in enumerate(scene.arms):
        sizes = sizes_of(arm.run)
        bad_step = first_bad_step(arm.run)
        for axes, powers in ((gradient_axes, sizes.gradient), (weight_axes, sizes.weights)):
            axes.plot(sizes.steps, powers, color=arm.colour, linewidth=LINE_WIDTHS[side])
            if bad_step and np.isfinite(powers).any():
                last = np.flatnonzero(np.isfinite(powers))[-1]
                axes.plot(sizes.steps[last], powers[last], "X", color=style.worse, markersize=9)
    for axes, key in ((gradient_axes, "runaway_gradient"), (weight_axes, "runaway_weights")):
        set_title(axes, scene, said(scene, key))
        axes.set_xlabel(said(scene, "step"))
        axes.margins(y=0.1)
        _count_in_powers(axes)
        _name_last_cross(axes, scene)


def _name_last_cross(axes: Axes, scene: Scene) -> None:
    """Crosses may coincide, so only one gets the label."""
    crosses = [line for line in axes.lines if line.get_marker() == "X"]
    if crosses:
        x, y = np.asarray(crosses[-1].get_xydata())[0]
        axes.annotate(
            said(scene, "runaway_nan"),
            (x, y),
            (-8, 0),
            textcoords="offset points",
            ha="right",
            va="center",
            color=scene.style.worse,
            size=scene.style.small_size,
        )


def _draw_layers(axes: Axes, scene: Scene, side: int) -> None:
    style, arm = scene.style, scene.arms[side]
    layers = arm.run.facts["layers"]
    last_step = first_bad_step(arm.run) or arm.run.facts["progress"]["step"]
    probes = list(largest_outputs(arm.run, last_step).items())[-_STEPS_BY_LAYER:]
    axes.axhline(_LARGEST_FP32, color=style.worse, linewidth=1.2, linestyle="--")
    label: dict[str, Any] = {"textcoords": "offset points", "size": style.small_size}
    limit = said(scene, "first_overflow_limit")
    axes.annotate(limit, (0, _LARGEST_FP32), (0, -4), va="top", color=style.worse, **label)
    highest_label = -math.inf
    for number, (step, largest) in enumerate(probes, 1):
        overflowed = np.flatnonzero(np.isinf(largest))
        shown = largest[: overflowed[0] + 1] if len(overflowed) else largest
        powers = np.log10(shown.clip(1e-3)).clip(max=_LARGEST_FP32)
        axes.plot(powers, "o-", color=arm.colour, alpha=0.3 + 0.7 * number / len(probes), ms=4)
        end = len(powers) - 1, powers[-1]
        if len(overflowed):
            axes.plot(*end, "X", color=style.worse, markersize=11)
            text = said(scene, "first_overflow_layer", step=step, layer=layers[end[0]])
            alignment = "right" if end[0] > len(layers) / 2 else "left"
            axes.annotate(text, end, (0, 8), ha=alignment, color=style.text, **label)
        elif powers[-1] > highest_label + 4:  # Or it would cover the label below it.
            highest_label = powers[-1]
            text = said(scene, "first_overflow_step", step=step)
            axes.annotate(text, end, (6, 0), va="center", color=style.text, **label)
    every = math.ceil(len(layers) / _MOST_NAMED_LAYERS)
    names = [shortened(name, 12) for name in layers[::every]]
    axes.set_xticks(range(0, len(layers), every), names, rotation=30, ha="right")
    axes.set(xlim=(-0.3, 1.15 * len(layers) - 1), ylim=(-3, _LARGEST_FP32 + 9))
    set_title(axes, scene, said(scene, "first_overflow_title"))
    _count_in_powers(axes)
