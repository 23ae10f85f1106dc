"""The time of each tensor operation of the demonstration `views`, beside that of its loop."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
from matplotlib.figure import FigureBase
from matplotlib.ticker import FuncFormatter

from workbench_core.errors import InputError
from workbench_core.lessons.views.arms import arm_handles, dressed_axes, legend_below, said
from workbench_core.lessons.views.base import Scene, View
from workbench_core.studies.figures.style import escaped


class OperationTimes(View):
    """A pair of dots for each operation so far, on a logarithmic axis."""

    words: ClassVar[Mapping[str, str]] = {
        "operation_times_axis": "Milliseconds (each gridline is 10 times the last)",
        "operation_times_copy": "{operation} (new memory)",
        "operation_times_shared": "{operation} (same memory)",
    }

    def draw(self, figure: FigureBase, scene: Scene) -> None:
        if scene.round.options.demonstration != "views" or scene.frame is None:
            raise InputError("This view draws only the pages of the demonstration 'views'.")
        loops, operations, new_bytes = np.array(list(scene.frame.values.values())).T
        (axes,) = dressed_axes(figure, scene)
        rows = np.arange(len(loops))
        axes.hlines(rows, 1000 * operations, 1000 * loops, color=scene.style.line, linewidth=2)
        for arm, seconds in zip(scene.arms, (loops, operations), strict=True):
            axes.plot(1000 * seconds, rows, "o", color=arm.colour, markersize=9)
        names = []
        for name, size in zip(scene.frame.values, new_bytes, strict=True):
            key = "operation_times_copy" if size else "operation_times_shared"
            names.append(said(scene, key, operation=escaped(name)))
        axes.set_yticks(rows, names)
        axes.set(xscale="log", ylim=(len(rows) - 0.5, -0.5))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axes.minorticks_off()
        axes.grid(axis="x", color=scene.style.line, linewidth=0.5)
        axes.set_xlabel(said(scene, "operation_times_axis"), loc="right")
        legend_below(figure, scene, arm_handles(scene))
