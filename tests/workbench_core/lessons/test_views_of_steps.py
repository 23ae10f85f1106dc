"""The views of the lessons on number types, memory, speed, wiring and NaN."""

from dataclasses import replace

import numpy as np
import pytest

from workbench_core.backend.demonstrations import strides
from workbench_core.backend.engine.session import Session
from workbench_core.backend.service.dispatch import handle
from workbench_core.errors import InputError, RunFailed
from workbench_core.lessons.files import load_lesson
from workbench_core.lessons.lesson import Lesson
from workbench_core.lessons.views.base import view_of
from workbench_core.lessons.views.break_even import Cost, crossing_of
from workbench_core.lessons.views.drawing import live_scene, view_figure
from workbench_core.lessons.views.runaway import first_bad_step, largest_outputs, sizes_of
from workbench_core.lessons.words import Words
from workbench_core.store.contents import RunContents
from workbench_core.store.run import open_run, read_contents
from workbench_core.studies.figures.style import PAPER

ASKING = ["gradient_range", "step_memory", "step_operations", "loader_timeline", "connections"]
OTHERS = ["break_even", "runaway", "first_overflow", "strides", "operation_times"]


def round_with(view, experiment):
    names = {"a": {"name": r"$\frac$"}, "b": {"name": "_b"}}
    table = {"experiment": experiment.to_table(), "rounds": [{"view": view, **names}]}
    return Lesson.from_table(table).rounds[0]


def texts_drawn(round, runs, replies=(None, None), frame=None):
    scene = replace(live_scene(round, runs, PAPER, Words(), replies=replies), frame=frame)
    figure = view_figure(view_of(round), scene, (7.2, 5.6))
    figure.draw_without_rendering()
    return " ".join(each.get_text() for each in figure.findobj(lambda x: hasattr(x, "get_text")))


@pytest.fixture(scope="module")
def diverged(tmp_path_factory):
    """The first round of the lesson on NaN, with the paths of its runs."""
    round = load_lesson("nan").rounds[0]
    paths = [tmp_path_factory.mktemp("nan") / "run.h5" for _ in round.arms]
    for arm, path in zip(round.arms, paths, strict=True):
        with pytest.raises(RunFailed):
            Session(path).start(arm.experiment.with_values({"train.device": "cpu", "train.lr": 3}))
    return round, paths


@pytest.mark.slow
@pytest.mark.parametrize("view", ASKING)
def test_a_view_draws_a_teachers_model_though_one_arm_has_no_reply(small, view):
    round = round_with(view, small.with_values({"train.steps": 2}))
    reply = handle(view_of(round).request(round, round.arms[1].experiment, None))
    assert "_b" in texts_drawn(round, [RunContents(), RunContents()], (None, reply))


@pytest.mark.parametrize("view", [each for each in ASKING + OTHERS if each != "runaway"])
def test_a_view_with_nothing_to_draw_says_why(small, view):
    with pytest.raises(InputError, match="This view"):
        texts_drawn(round_with(view, small), [RunContents(), RunContents()])


def test_the_layer_that_overflows_is_the_one_that_anomaly_detection_names(diverged):
    round, paths = diverged
    plain, detected = runs = [read_contents(path) for path in paths]
    step = first_bad_step(plain)
    assert first_bad_step(detected) == step
    assert f"at step {step}:" in plain.facts["error"]
    largest = largest_outputs(plain, step)
    layer = plain.facts["layers"][np.isinf(largest[step]).argmax()]
    assert f"'{layer}'" in detected.facts["error"]
    assert f"Step {step}: {layer} overflows" in texts_drawn(round, runs)


def test_the_sizes_are_the_norms_of_all_the_weights_and_of_the_clipped_gradient(fit):
    tricks = {"tricks.histograms.every": 1, "tricks.clipping.limit": 0.01, "model.source": "mlp"}
    before = fit(tricks | {"train.steps": 2})
    sizes = sizes_of(read_contents(fit(tricks | {"train.steps": 3}).path))
    weights = np.concatenate([each.flatten() for each in open_run(before.path).weights().values()])
    assert 10 ** sizes.weights[-1] == pytest.approx(np.linalg.norm(weights), rel=1e-4)
    assert 10**sizes.gradient == pytest.approx([0.01] * 3, rel=1e-3)


def test_the_lines_cross_where_the_saving_has_paid_for_compiling():
    eager = Cost(steps=10, seconds=0.3, compiling=0, pace=0.03)
    compiled = Cost(steps=10, seconds=4.1, compiling=4, pace=0.01)
    assert crossing_of(eager, compiled) == pytest.approx(4 / 0.02)
    assert crossing_of(eager, compiled._replace(pace=0.04)) is None


@pytest.mark.slow
def test_every_page_on_strides_is_drawn_and_the_last_tells_the_copy_from_the_view():
    round = load_lesson("views").rounds[0]
    for frame in strides.demonstrate(0).frames:
        texts = texts_drawn(round, [RunContents(), RunContents()], frame=frame)
        assert ("99" in texts) == ("99" in frame.code)
    assert "x.T.reshape(12): a copy" in texts and "x.reshape(12): a view" in texts
