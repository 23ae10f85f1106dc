"""The timed curve of `train.curve_points`, which must only watch."""

import numpy as np
import pytest

from tests.support.runs import WITH_DROPOUT, assert_same_run, assert_same_weights
from tests.support.tasks import OTHER_TASKS, tiny
from workbench_core import InputError, open_run
from workbench_core.backend.engine import training_clock
from workbench_core.backend.engine.checkpoints import Checkpointer
from workbench_core.backend.engine.session import Session
from workbench_core.backend.tasks.classification import Classification
from workbench_core.backend.tricks.schedule import Schedule
from workbench_core.spec.experiment.user_code import trust
from workbench_core.store.run import read_contents
from workbench_core.store.sample_scores import read_sample_scores
from workbench_core.store.timed_curve import read_timed_curve, read_training_clock

CURVE = {"train.curve_points": 4}
STEPS = [1, 4, 8, 14]
"""The points of `CURVE` in a run of 14 steps."""
MLP = {"model.source": "mlp"}
RESTLESS_MODEL = """\
import random, numpy, torch
class Restless(torch.nn.Linear):
    def __init__(self):
        super().__init__(784, 10)
        self.register_buffer("calls", torch.zeros(()))
    def forward(self, images):
        self.calls += 1
        noise = random.random() + numpy.random.rand() + torch.rand(()) + self.calls
        return super().forward(images.flatten(1) + noise / 100)
"""
WATCHING_TRICK = """\
class Watcher:
    seen = 0
    def metric(self, outputs, targets):
        self.seen += len(targets)
        return outputs[:, 0]
    def after_step(self, model, step):
        next(model.parameters()).add_(self.seen * 1e-6)
"""


def curve_of(run, part="all"):
    return read_timed_curve(read_contents(run.path), part)


@pytest.fixture
def counted_clock(monkeypatch):
    """A clock on which a step takes 1 s, and a validation batch, preview or checkpoint 100 s."""
    now = [0.0]

    def takes(owner, method, seconds):
        original = getattr(owner, method)

        def slowed(*arguments, **keywords):
            now[0] += seconds
            return original(*arguments, **keywords)

        monkeypatch.setattr(owner, method, slowed)

    takes(Schedule, "start", 20)
    takes(Classification, "loss", 1)
    takes(Classification, "validation_step", 100)
    takes(Classification, "preview", 100)
    takes(Checkpointer, "save", 100)
    monkeypatch.setattr(training_clock.time, "perf_counter", lambda: now[0])


def test_no_trick_sees_the_curve_and_the_weights_stay_the_same(fit):
    settings = {
        "model.nodes": WITH_DROPOUT,
        "tricks.best_weights": True,
        "tricks.early_stopping.patience": 2,
        "tricks.schedule": {"kind": "plateau", "patience": 0},
        "tricks.inference_mode": True,
    }
    plain, watched = fit(settings), fit(settings | CURVE)
    assert_same_weights(watched, plain)
    assert watched.tricks == plain.tricks
    for name in plain.metrics:
        np.testing.assert_array_equal(watched.curve(name), plain.curve(name))
    assert curve_of(plain) is None
    assert watched.curve("curve/accuracy")[0].tolist() == STEPS


def test_each_point_has_the_scores_of_a_run_that_ends_there(fit):
    run = fit(MLP | CURVE)
    shorter = read_contents(fit(MLP | {"train.steps": STEPS[2]}).path)
    for part in ("all", "held_back"):
        expected = read_sample_scores(shorter, part)
        np.testing.assert_array_equal(curve_of(run, part).values[2], expected.values)
        np.testing.assert_array_equal(curve_of(run, part).groups, expected.groups)


def test_the_clock_counts_preparing_and_steps_and_nothing_else(fit, counted_clock):
    run = fit(MLP | CURVE | {"tricks.schedule": True, "train.checkpoint_seconds": 0})
    steps, seconds = read_training_clock(read_contents(run.path))
    assert steps.tolist() == STEPS
    assert seconds.tolist() == [20 + step for step in STEPS]


def test_the_curve_and_its_clock_survive_resuming(fit, counted_clock):
    settings = MLP | CURVE | {"tricks.schedule": True}
    uninterrupted, stopped = fit(settings), fit(settings, stop_at=4)
    Session(stopped.path).resume()
    assert_same_run(open_run(stopped.path), uninterrupted)
    np.testing.assert_array_equal(curve_of(stopped).values, curve_of(uninterrupted).values)
    # The step that warms up for a second time is not counted.
    assert curve_of(stopped).seconds.tolist() == [21, 24, 27, 33]


@pytest.mark.slow
def test_a_model_that_changes_whenever_it_runs_is_left_as_it_was(fit, tmp_path):
    (tmp_path / "restless.py").write_text(RESTLESS_MODEL)
    trust([tmp_path / "restless.py"])
    settings = {"model.source": f"{tmp_path / 'restless.py'}:Restless"}
    assert_same_weights(fit(settings | CURVE), fit(settings))


@pytest.mark.slow
def test_a_dataloader_that_repeats_one_batch_is_not_disturbed(fit):
    settings = MLP | {"data.loader": "dataloader", "data.workers": 0, "tricks.overfit_batch": True}
    assert_same_weights(fit(settings | CURVE), fit(settings))


@pytest.mark.slow
def test_a_run_that_stops_early_has_a_point_at_its_last_step(fit):
    run = fit(MLP | CURVE | {"train.epochs": 9, "train.lr": 0, "tricks.early_stopping.patience": 1})
    assert run.curve("curve/accuracy")[0].tolist() == [1, 4, 14]


@pytest.mark.slow
def test_two_ranks_score_each_sample_once_and_reach_the_same_weights(fit):
    settings = {"model.nodes": WITH_DROPOUT, "tricks.ddp.ranks": 2, "train.epochs": 1}
    watched = fit(settings | CURVE)
    assert_same_weights(watched, fit(settings))
    curve = curve_of(watched)
    assert curve.values.shape == (3, 50)
    assert curve.scores[-1] == watched.metrics["val/accuracy"]
    assert (np.diff(curve.seconds) > 0).all()


@pytest.mark.slow
@pytest.mark.parametrize("task", OTHER_TASKS)
def test_every_task_has_a_curve_that_ends_at_its_score(task, task_data, fit):
    run = fit({"train.steps": 2, "train.curve_points": 1}, tiny(task, task_data))
    final = read_sample_scores(read_contents(run.path), "all")
    assert curve_of(run).values.shape == (2, len(final.samples))
    assert curve_of(run).scores[-1] == pytest.approx(final.score, rel=1e-5)


def test_a_curve_needs_validation_samples(fit):
    with pytest.raises(InputError, match=r"train\.curve_points needs a validation split"):
        fit(CURVE | {"data.source": "friedman", "task": "regression", "data.validation": 0})


def test_a_users_trick_does_not_see_the_curve_through_its_metric(fit, tmp_path):
    """The curve scores held-back samples too, which such a trick must not get to act on."""
    (tmp_path / "watcher.py").write_text(WATCHING_TRICK)
    trust([tmp_path / "watcher.py"])
    settings = MLP | {"plugins": [str(tmp_path / "watcher.py")], "tricks.watcher": True}
    assert_same_weights(fit(settings | CURVE), fit(settings))
