"""The time that each arm takes to start against the time that it saves in every later step."""

from collections.abc import Mapping
from typing import ClassVar, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from workbench_core.errors import InputError
from workbench_core.lessons.views.arms import dressed_axes, legend_below, said, set_title
from workbench_core.lessons.views.base import Scene, View
from workbench_core.spec.experiment.records import STEP_PARTS
from workbench_core.store.contents import RunContents

_FURTHEST_STEP = 10**6


class Cost(NamedTuple):
    """What a run's time went into."""

    steps: int
    seconds: float
    """The time of the whole run."""
    compiling: float
    """The part of that which went into steps that had to compile."""
    pace: float
    """The seconds of an ordinary step."""

    def seconds_at(self, step: float) -> float:
        """When the run would have reached a later step, had it gone on at its pace."""
        return self.seconds + (step - self.steps) * self.pace


def cost_of(run: RunContents) -> Cost | None:
    """None unless the run has finished, and has timed an ordinary step."""
    timing = run.tables.get("timing")
    if timing is None or run.facts.get("status") != "finished":
        return None
    progress = run.facts["progress"]
    pace = float(np.median(np.sum([timing[part] for part in STEP_PARTS], axis=0)))
    return Cost(progress["step"], progress["seconds"], progress.get("compiling_seconds", 0), pace)


def crossing_of(first: Cost, second: Cost) -> float | None:
    """The step, after both runs' ends, at which the one that is behind would catch up."""
    if first.pace == second.pace:
        return None
    step = (second.seconds_at(0) - first.seconds_at(0)) / (first.pace - second.pace)
    return step if max(first.steps, second.steps) < step < _FURTHEST_STEP else None


class BreakEven(View):
    """Bars of the time that was measured, above lines that continue it at the measured pace."""

    words: ClassVar[Mapping[str, str]] = {
        "break_even_measured": "This race",
        "break_even_continued": "If the race went on at the same pace",
        "break_even_compiling": "Compiling: {seconds} s",
        "break_even_pace": "{arm}: {time} milliseconds a step",
        "break_even_crossing": "Level after about\n{steps} steps",
    }
    stands_alone = True

    def draw(self, figure: FigureBase, scene: Scene) -> None:
        first, second = (cost_of(arm.run) for arm in scene.arms)
        if first is None or second is None:
            raise InputError("This view needs two finished runs of at least two steps.")
        bars, lines = dressed_axes(figure, scene, nrows=2, height_ratios=(1, 2.6))
        _draw_bars(bars, scene, (first, second))
        _draw_lines(lines, scene, (first, second))
        named = {}
        for arm, cost in zip(scene.arms, (first, second), strict=True):
            name = said(scene, "break_even_pace", arm=arm.name, time=f"{1000 * cost.pace:,.1f}")
            named[name] = Line2D([], [], color=arm.colour, linewidth=3)
        legend_below(figure, scene, named)


def _draw_bars(axes: Axes, scene: Scene, costs: tuple[Cost, Cost]) -> None:
    style = scene.style
    for side, (arm, cost) in enumerate(zip(scene.arms, costs, strict=True)):
        axes.barh(side, cost.seconds - cost.compiling, left=cost.compiling, color=arm.colour)
        if cost.compiling:
            axes.barh(side, cost.compiling, color=arm.colour, alpha=0.3)
            text = said(scene, "break_even_compiling", seconds=f"{cost.compiling:.1f}")
            axes.annotate(
                text,
                (0, side),
                (6, 0),
                textcoords="offset points",
                va="center",
                color=style.text,
                size=style.small_size,
            )
    set_title(axes, scene, said(scene, "break_even_measured"))
    axes.set(yticks=[], xlabel=said(scene, "seconds"))
    axes.invert_yaxis()


def _draw_lines(axes: Axes, scene: Scene, costs: tuple[Cost, Cost]) -> None:
    style = scene.style
    crossing = crossing_of(*costs)
    last = 1.7 * crossing if crossing else 3 * max(cost.steps for cost in costs)
    for arm, cost in zip(scene.arms, costs, strict=True):
        axes.plot([0, 0, cost.steps], [0, cost.compiling, cost.seconds], color=arm.colour, lw=3)
        axes.plot(cost.steps, cost.seconds, "o", color=arm.colour)
        ends = [cost.seconds, cost.seconds_at(last)]
        axes.plot([cost.steps, last], ends, color=arm.colour, linewidth=2, linestyle="--")
    if crossing:
        point = crossing, costs[0].seconds_at(crossing)
        axes.plot(*point, "o", color=style.text)
        axes.annotate(
            said(scene, "break_even_crossing", steps=f"{float(f'{crossing:.2g}'):,.0f}"),
            point,
            (8, -8),
            textcoords="offset points",
            va="top",
            color=style.text,
            size=style.font_size,
        )
    set_title(axes, scene, said(scene, "break_even_continued"))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.set(xlabel=said(scene, "step"), ylabel=said(scene, "seconds"), ylim=(0, None))
