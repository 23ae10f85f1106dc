"""Both arms' decision boundaries side by side, above the curves that go with them."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from matplotlib.legend_handler import HandlerTuple

from workbench_core.errors import InputError
from workbench_core.lessons.views.arms import arm_label, dressed_axes, said, set_title
from workbench_core.lessons.views.base import Scene, View
from workbench_core.lessons.views.score_bars import SCORE_WORDS, draw_score_bars
from workbench_core.lessons.views.split_curves import SPLIT_WORDS, draw_split_curves, line_handle
from workbench_core.store.boundary import Boundary, latest_boundary
from workbench_core.store.contents import RunContents
from workbench_core.store.parameters import PARAMETERS
from workbench_core.studies.figures.boundary import class_handles, draw_boundary, point_handle
from workbench_core.studies.figures.style import LEGEND_SPACING, shortened

_MOST_VALIDATION_POINTS = 200
_MOST_CLASSES_IN_LEGEND = 4


class BoundaryView(View):
    """For any classifier of two numeric features."""

    words: ClassVar[Mapping[str, str]] = {
        **SPLIT_WORDS,
        **SCORE_WORDS,
        "boundary_class": "Class {name}",
        "boundary_score": "Validation accuracy {accuracy}",
        "boundary_weights": "Size of the\nweights",
    }
    is_live = True
    stands_alone = True

    def draw(self, figure: FigureBase, scene: Scene) -> None:
        boundaries = boundaries_of(scene)
        below = self.options.below
        if below == "nothing":
            all_axes = dressed_axes(figure, scene, ncols=2)
        else:
            all_axes = dressed_axes(figure, scene, nrows=2, ncols=2, height_ratios=(2.7, 1))
        for side, boundary in enumerate(boundaries):
            axes = all_axes[side]
            set_title(axes, scene, _title(scene, side), scene.arms[side].colour)
            if boundary is None:
                axes.set(xticks=[], yticks=[])
            else:
                self.draw_arm(axes, scene, side, boundary)
                axes.locator_params(nbins=4)
        if below == "scores":
            draw_score_bars(all_axes[2:], scene)
        elif below == "weights":
            _draw_weight_sizes(all_axes[2:], scene)
        elif below != "nothing":
            draw_split_curves(all_axes[2:], scene, below)
        classes = next((each.classes for each in boundaries if each is not None), [])
        with_lines = below in ("accuracy", "loss")
        draw_legend(figure, scene, classes, with_lines, self.further_entries(scene))

    def further_entries(self, scene: Scene) -> dict[str, Artist]:
        """The legend's entries for what a subclass adds in `draw_arm`."""
        return {}

    def draw_arm(self, axes: Axes, scene: Scene, side: int, boundary: Boundary) -> None:
        draw_boundary(axes, boundary, scene.style, _MOST_VALIDATION_POINTS)


def boundaries_of(scene: Scene) -> list[Boundary | None]:
    """Each arm's newest frame. Raises `InputError` if the arms' data has no boundary."""
    boundaries = [latest_boundary(arm.run) for arm in scene.arms]
    for arm, boundary in zip(scene.arms, boundaries, strict=True):
        if boundary is None and arm.run.facts.get("status") == "finished":
            raise InputError(
                f"The view '{scene.round.options.view}' needs a classifier of exactly two numeric "
                "features. Use a source such as 2d-moons, or choose another view."
            )
    return boundaries


def draw_legend(
    figure: FigureBase,
    scene: Scene,
    classes: list[str],
    with_lines: bool,
    further: Mapping[str, Artist],
) -> None:
    """`with_lines` adds the line of each split's curve to its dot or ring."""
    names: list[str] = []
    handles: list[Any] = []  # matplotlib takes tuples of artists too, though its types do not.
    if len(classes) <= _MOST_CLASSES_IN_LEGEND:
        for name, handle in class_handles(classes).items():
            text = scene.words.say("boundary_class", name=name) if len(name) < 3 else name
            names.append(shortened(text, 14))
            handles.append(handle)
    for key, is_training in (("split_training", True), ("split_validation", False)):
        names.append(said(scene, key))
        point = point_handle(scene.style, is_training)
        handles.append((point, line_handle(scene, is_training)) if with_lines else point)
    names.extend(further)
    handles.extend(further.values())
    figure.legend(
        handles,
        names,
        loc="outside lower center",
        ncols=len(names) if len(names) <= 4 else 3,
        fontsize=scene.style.small_size,
        labelcolor=scene.style.text,
        handler_map={tuple: HandlerTuple(ndivide=None, pad=0)},
        **(LEGEND_SPACING | {"handlelength": 2.6 if with_lines else 1.4}),
    )


def _title(scene: Scene, side: int) -> str:
    scores = scene.arms[side].run.tables.get("metrics/val/accuracy")
    if scores is None:
        return f"{arm_label(scene, side)}\n"
    score = said(scene, "boundary_score", accuracy=f"{scores['value'][-1]:.1%}")
    return f"{arm_label(scene, side)}\n{score}"


def weight_sizes(run: RunContents) -> tuple[np.ndarray, np.ndarray]:
    """The steps of the run's probes, and at each the norm of all its parameters together."""
    table = run.tables.get(PARAMETERS)
    if table is None:
        return np.empty(0), np.empty(0)
    steps, probes = np.unique(table["step"], return_inverse=True)
    return steps, np.sqrt(np.bincount(probes, table["norm"].astype(float) ** 2))


def _draw_weight_sizes(pair: Sequence[Axes], scene: Scene) -> None:
    pair[1].sharex(pair[0])
    pair[1].sharey(pair[0])
    for axes, arm in zip(pair, scene.arms, strict=True):
        steps, sizes = weight_sizes(arm.run)
        if not len(steps) and arm.run.facts.get("status") == "finished":
            raise InputError(
                "The weights' sizes come from the histograms trick. Switch it on in both arms."
            )
        axes.plot(steps, sizes, color=arm.colour, linewidth=2.4)
        axes.fill_between(steps, sizes, color=arm.colour, alpha=0.2, linewidth=0)
        axes.set_xlabel(said(scene, "step"))
        axes.locator_params(nbins=4)
    pair[0].set_ylabel(said(scene, "boundary_weights"))
    pair[0].set_ylim(bottom=0)
