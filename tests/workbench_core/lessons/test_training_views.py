"""The views of training draw what was measured, and cope with an arm that has nothing."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support.lessons import lesson_with
from workbench_core.backend.engine.session import Session
from workbench_core.backend.service.dispatch import handle
from workbench_core.errors import InputError
from workbench_core.lessons.lesson import Lesson
from workbench_core.lessons.views.base import view_of
from workbench_core.lessons.views.drawing import live_scene, view_figure
from workbench_core.lessons.words import Words
from workbench_core.spec.catalog.training_views import TRAINING_VIEWS
from workbench_core.spec.protocol.demonstrations import DemonstrationRequest
from workbench_core.store.contents import RunContents
from workbench_core.store.run import read_contents
from workbench_core.studies.figures.style import PAPER

SIZE = (7.2, 3)
REPLAYING_VIEWS = [entry.name for entry in TRAINING_VIEWS if entry.name != "line_fit"]


@pytest.fixture(scope="module")
def race(small_data, tmp_path_factory):
    """Gives a view and its scene, for one pair of runs whose names are awkward to draw."""
    experiment = {
        "data": {"source": str(small_data)},
        "model": {"source": "mlp"},
        "train": {"steps": 3, "batch_size": 32, "optimizer": "sgd", "lr": 0.1, "device": "cpu"},
    }
    arms = {"a": {"name": r"$\oops$"}, "b": {"name": "_{x}", "set": {"train.lr": 0.01}}}
    folder = tmp_path_factory.mktemp("race")
    paths = folder / "a.h5", folder / "b.h5"

    def race(name, **options):
        table = {**arms, "view": name, "view_options": options}
        (round,) = Lesson.from_table({"experiment": experiment, "rounds": [table]}).rounds
        view = view_of(round)
        replies = []
        for arm, path in zip(round.arms, paths, strict=True):
            if not path.exists():
                Session(path).start(arm.experiment)
            request = view.request(round, arm.experiment, path)
            replies.append(handle(request) if request else None)
        runs = [read_contents(path) for path in paths]
        return view, live_scene(round, runs, PAPER, Words(), replies=replies)

    return race


def without_arm(scene, side):
    arms = list(scene.arms)
    arms[side] = replace(arms[side], run=RunContents(), reply=None)
    return replace(scene, arms=tuple(arms))


@pytest.mark.slow
@pytest.mark.parametrize("name", REPLAYING_VIEWS)
def test_a_view_draws_one_arm_or_both_and_declines_none(race, name):
    view, scene = race(name, count=2) if name == "seeds" else race(name)
    view_figure(view, scene, SIZE).draw_without_rendering()
    if name == "parting":
        with pytest.raises(InputError, match="both arms"):
            view_figure(view, without_arm(scene, 1), SIZE)
    else:
        assert view_figure(view, without_arm(scene, 1), SIZE).axes
    with pytest.raises(InputError, match="neither arm"):
        view_figure(view, without_arm(without_arm(scene, 0), 1), SIZE)


def test_the_curves_are_the_runs_own_and_need_no_records(race):
    view, scene = race("curves")
    losses, scores = view_figure(view, scene, SIZE).axes
    for arm, loss, score in zip(scene.arms, losses.lines, scores.lines, strict=True):
        assert loss.get_ydata()[0] == pytest.approx(
            arm.run.tables["metrics/train/loss"]["value"][0]
        )
        assert score.get_ydata() == 100 * arm.run.tables["metrics/val/accuracy"]["value"]
    assert len(view_figure(view, without_arm(without_arm(scene, 0), 1), SIZE).axes) == 1


def test_each_arm_lands_on_the_curve_at_its_own_rate(race):
    view, scene = race("landings")
    (axes,) = view_figure(view, scene, SIZE).axes
    curve = dict(axes.lines[0].get_xydata())
    dots = [tuple(line.get_xydata()[0]) for line in axes.lines if line.get_marker() == "o"]
    assert dots == [(0.1, curve[0.1]), (0.01, curve[0.01])]


def test_the_ring_marks_the_seed_that_was_raced(race):
    view, scene = race("seeds", count=2)
    (axes,) = view_figure(view, scene, SIZE).axes
    rings = [line.get_xdata()[0] for line in axes.lines if line.get_markerfacecolor() == "none"]
    assert rings == [
        100 * arm.run.tables["metrics/val/accuracy"]["value"][-1] for arm in scene.arms
    ]


def test_each_page_of_the_line_fit_draws_only_the_lines_computed_so_far(race):
    view, scene = race("line_fit")
    frames = handle(DemonstrationRequest("sgd_step", 0)).frames
    for page, stages in ((0, []), (4, ["before"]), (6, ["before", "after"])):
        figure = view_figure(view, replace(scene, frame=frames[page]), SIZE)
        *lines, points = figure.axes[0].lines
        assert points.get_ydata().tolist() == [1, 3, 5, 7]
        for line, stage in zip(lines, stages, strict=True):
            assert np.polyfit(*line.get_data(), 1) == pytest.approx(frames[page].values[stage])
    with pytest.raises(InputError, match="sgd_step"):
        view_figure(view, scene, SIZE)


def test_a_measure_over_seeds_is_refused_without_the_view_that_trains_them():
    with pytest.raises(InputError, match='Set view = "seeds"'):
        Lesson.from_table({"rounds": [{"measure": "mean_accuracy"}]})


def test_long_names_that_differ_only_in_the_middle_both_stay_in_the_legend(small):
    a, b = ({"name": f"A learning rate of {rate} with a cosine schedule"} for rate in (0.1, 0.3))
    (round,) = lesson_with(small, a=a, b=b, view="curves").rounds
    scene = live_scene(round, [RunContents(), RunContents()], PAPER, Words())
    (legend,) = view_figure(view_of(round), scene, SIZE).legends
    assert [text.get_text()[-3:] for text in legend.get_texts()] == ["(A)", "(B)"]
