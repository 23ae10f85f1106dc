"""`train.validate_every` leaves validations out, and changes nothing else."""

import numpy as np
import pytest

from tests.support.runs import assert_same_run, assert_same_weights
from tests.support.scripts import export_script, run_script, run_short_script
from tests.support.tasks import tiny
from workbench_core import open_run
from workbench_core.backend.engine.session import Session

QUICK = {"model.source": "mlp", "train.batch_size": 100, "train.epochs": 5}
"""Two steps an epoch."""


def test_only_the_chosen_epochs_and_the_last_step_are_validated(fit):
    always = fit(QUICK)
    losses = dict(zip(*always.curve("val/loss"), strict=True))
    for every, steps in ((2, [4, 8, 10]), (0, [10])):
        run = fit(QUICK | {"train.validate_every": every})
        assert dict(zip(*run.curve("val/loss"), strict=True)) == {at: losses[at] for at in steps}
        assert_same_weights(run, always)


def test_tricks_that_follow_validations_say_that_there_are_none(fit):
    tricks = {"early_stopping": True, "best_weights": True, "schedule": {"kind": "plateau"}}
    settings = {f"tricks.{name}": value for name, value in tricks.items()}
    run = fit(QUICK | settings | {"train.validate_every": 0, "train.epochs": 1})
    for name in tricks:
        assert not run.tricks[name]["effective"]
        assert "train.validate_every" in run.tricks[name]["evidence"]["reason"]


@pytest.mark.parametrize("length", [{"train.epochs": 2}, {"train.steps": 4}])
def test_tricks_warn_if_they_get_too_few_validations_to_act(fit, length):
    tricks = {"early_stopping": True, "best_weights": True, "schedule": {"kind": "plateau"}}
    run = fit(QUICK | length | {"tricks": tricks, "train.validate_every": 2})
    for name in tricks:
        assert any(f"tricks.{name} can never act" in warning for warning in run.warnings)


@pytest.mark.slow
def test_the_curve_to_a_target_does_not_depend_on_the_validations(fit):
    settings = QUICK | {"train.epochs": 2, "train.curve_points": 3}
    always, never = (fit(settings | {"train.validate_every": every}) for every in (1, 0))
    np.testing.assert_array_equal(never.curve("curve/accuracy"), always.curve("curve/accuracy"))


def test_a_plateau_counts_validations_and_not_epochs(fit):
    """The rate is too low to lower the loss, so each validation but the first is a plateau."""
    plateau = {"kind": "plateau", "patience": 0}
    run = fit(QUICK | {"train.validate_every": 2, "train.lr": 1e-9, "tricks.schedule": plateau})
    steps, rates = run.curve("train/lr")
    assert steps[1:][np.diff(rates) < 0].tolist() == [9]
    assert not any("never act" in warning for warning in run.warnings)


def test_patience_counts_validations_in_a_resumed_run_and_in_both_scripts(fit, tmp_path):
    never_gains = {"min_gain": 9.0, "patience": 1}
    settings = QUICK | {"train.validate_every": 2, "tricks.early_stopping": never_gains}
    run = fit(settings)
    assert run.steps == 8

    stopped = fit(settings, stop_at=5)
    Session(stopped.path).resume()
    assert_same_run(open_run(stopped.path), run)

    script, _ = export_script(run, tmp_path / "exact")
    np.testing.assert_allclose(run_script(script)[0], run.curve("train/loss")[1], atol=1e-5)
    short_script, _ = export_script(run, tmp_path / "short", "short-script")
    assert run_short_script(short_script)[1]["epochs"] == 4


@pytest.mark.slow
@pytest.mark.parametrize(("task", "score"), [("regression", "mae"), ("gan", "feature_distance")])
def test_scripts_run_with_one_validation_at_the_end(fit, task_data, tmp_path, task, score):
    run = fit({"train.validate_every": 0, "train.steps": 9}, tiny(task, task_data))
    assert len(run.curve(f"val/{score}")[0]) == 1
    script, _ = export_script(run, tmp_path / "exact")
    assert len(run_script(script)[0]) == 9
    short_script, _ = export_script(run, tmp_path / "short", "short-script")
    assert score in run_short_script(short_script)[0]
