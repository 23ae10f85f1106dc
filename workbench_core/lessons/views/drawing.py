"""Gathers what a round has produced into a scene, and has its view draw that."""

from collections.abc import Sequence
from dataclasses import replace

from matplotlib.figure import Figure

from workbench_core.lessons.result import Result
from workbench_core.lessons.rounds import Round
from workbench_core.lessons.views.base import ArmScene, Scene, View
from workbench_core.lessons.words import Words
from workbench_core.store.contents import RunContents
from workbench_core.store.run import read_contents
from workbench_core.studies.figures.style import SERIES_COLOURS, Style, new_figure


def live_scene(
    round: Round,
    runs: Sequence[RunContents],
    style: Style,
    words: Words,
    colours: Sequence[str] = SERIES_COLOURS,
    replies: Sequence[object] = (None, None),
) -> Scene:
    """The scene of a race that may still be running."""
    a, b = (
        ArmScene(arm.name, colours[side], arm.experiment, runs[side], replies[side])
        for side, arm in enumerate(round.arms)
    )
    return Scene(round, (a, b), style, words)


def final_scene(
    result: Result,
    style: Style,
    words: Words,
    colours: Sequence[str] = SERIES_COLOURS,
    frame_index: int = -1,
) -> Scene:
    """The scene of a race that has ended, or of one page of a demonstration."""
    runs = [read_contents(path) for path in result.paths] or [RunContents(), RunContents()]
    scene = live_scene(result.round, runs, style, words, colours, result.replies)
    frame = result.frames[frame_index] if result.frames else None
    return replace(scene, figures=result.figures, frame=frame)


def view_figure(view: View, scene: Scene, size: tuple[float, float]) -> Figure:
    """The view as a figure of `size` inches."""
    figure = new_figure(size, scene.style)
    view.draw(figure, replace(scene, words=scene.words.with_english(view.words)))
    return figure
