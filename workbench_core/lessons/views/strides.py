"""Tensors above the flat memory that holds them, with each cell coloured by its place there."""

from collections.abc import Mapping
from typing import ClassVar, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from matplotlib.patches import Rectangle

from workbench_core.errors import InputError
from workbench_core.lessons.views.arms import said
from workbench_core.lessons.views.base import Scene, View
from workbench_core.studies.figures.style import escaped

_WIDTH = 13.0
_TEXT_HEIGHT = 0.62
"""All lengths are in cells."""


class TensorLayout(NamedTuple):
    """One tensor of a page of the demonstration `strides`."""

    expression: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    places: np.ndarray
    """Each cell's place in memory, by row and column."""
    own_memory: list[float] | None
    """None for a view, whose numbers lie in the memory of x."""


def layouts_in(values: Mapping[str, list[float]]) -> list[TensorLayout]:
    layouts = []
    for expression in (key.removeprefix("shape ") for key in values if key.startswith("shape ")):
        shape = tuple(map(int, values[f"shape {expression}"]))
        strides = tuple(map(int, values[f"strides {expression}"]))
        places = np.array(values[f"places {expression}"], int).reshape(-1, shape[-1])
        memory = values.get(f"memory {expression}")
        layouts.append(TensorLayout(expression, shape, strides, places, memory))
    return layouts


class Strides(View):
    """The memory of x is in greens and blues. A copy's new memory is in oranges."""

    words: ClassVar[Mapping[str, str]] = {
        "strides_memory": "The memory of x",
        "strides_new_memory": "New memory, filled by {tensor}",
        "strides_layout": "shape {shape}, strides {strides}",
        "strides_view": "{tensor}: a view",
        "strides_copy": "{tensor}: a copy",
    }
    stands_alone = True

    def draw(self, figure: FigureBase, scene: Scene) -> None:
        values = scene.frame.values if scene.frame else {}
        layouts = layouts_in(values)
        if scene.frame is None or not layouts:
            raise InputError("This view draws only the pages of the demonstration 'strides'.")
        axes = figure.add_subplot(aspect="equal", anchor="N")
        axes.set_axis_off()
        board = _Board(axes, scene, values.get("written", []))
        bottom = board.code(scene.frame.code)
        bottom = board.memory(said(scene, "strides_memory"), values["memory"], False, bottom)
        fit_side_by_side = all(layout.places.shape[1] <= _WIDTH / 2 for layout in layouts)
        top = bottom
        for number, layout in enumerate(layouts):
            left = number * _WIDTH / 2 if fit_side_by_side else 0
            start = top if fit_side_by_side else bottom
            bottom = max(bottom, board.tensor(layout, values["memory"], left, start))
        for layout in layouts:
            if layout.own_memory is not None:
                title = said(scene, "strides_new_memory", tensor=layout.expression)
                bottom = board.memory(title, layout.own_memory, True, bottom)
        axes.set(xlim=(-0.1, _WIDTH), ylim=(bottom, 0))


class _Board(NamedTuple):
    """Each method that draws a whole item returns the height at which the next may begin."""

    axes: Axes
    scene: Scene
    written: list[float]

    def code(self, code: str) -> float:
        style = self.scene.style
        self.axes.text(
            0,
            0.1,
            escaped(code),
            va="top",
            color=style.text,
            size=style.font_size,
            family="monospace",
        )
        return 0.4 * len(code.splitlines()) + 0.4

    def memory(self, title: str, numbers: list[float], is_new: bool, top: float) -> float:
        self._write(title, 0, top, self.scene.style.font_size)
        for place in range(len(numbers)):
            self._cell(numbers, place, is_new, place, top + _TEXT_HEIGHT)
        return top + _TEXT_HEIGHT + 1.4

    def tensor(self, layout: TensorLayout, shared: list[float], left: float, top: float) -> float:
        scene = self.scene
        is_copy = layout.own_memory is not None
        title = said(scene, "strides_copy" if is_copy else "strides_view", tensor=layout.expression)
        if layout.expression.isidentifier():
            title = escaped(layout.expression)
        self._write(title, left, top, scene.style.font_size)
        sizes = said(scene, "strides_layout", shape=layout.shape, strides=layout.strides)
        self._write(sizes, left, top + _TEXT_HEIGHT, scene.style.small_size)
        top += 2 * _TEXT_HEIGHT
        for (row, column), place in np.ndenumerate(layout.places):
            self._cell(layout.own_memory or shared, int(place), is_copy, left + column, top + row)
        return top + len(layout.places) + 0.4

    def _write(self, text: str, left: float, top: float, size: float) -> None:
        middle = top + _TEXT_HEIGHT / 2
        self.axes.text(left, middle, text, va="center", color=self.scene.style.text, size=size)

    def _cell(self, numbers: list[float], place: int, is_new: bool, x: float, y: float) -> None:
        style = self.scene.style
        depth = place / max(len(numbers) - 1, 1)
        colour = colormaps["Oranges" if is_new else "GnBu"](0.12 + 0.72 * depth)
        is_written = numbers[place] in self.written
        self.axes.add_patch(
            Rectangle(
                (x + 0.03, y + 0.03),
                0.94,
                0.94,
                facecolor=colour,
                edgecolor=style.worse if is_written else "none",
                linewidth=3,
                zorder=2 if is_written else 1,
            )
        )
        self.axes.text(
            x + 0.5,
            y + 0.53,
            f"{numbers[place]:g}",
            ha="center",
            va="center",
            color="white" if depth > 0.8 else "black",
            size=style.font_size,
            weight="bold" if is_written else "normal",
        )
