"""Optimizers in whole runs: resuming, branching, evaluation weights, imported classes, scripts."""

import inspect

import numpy as np
import pytest
import torch

from tests.support import toy_optimizer
from tests.support.runs import WITH_DROPOUT, assert_same_run, assert_same_weights, fact
from tests.support.scripts import export_script, run_script, run_short_script
from tests.support.tasks import tiny
from workbench_core import InputError, open_run
from workbench_core.backend.engine.session import Session
from workbench_core.backend.optim.factory import make_optimizer
from workbench_core.spec.catalog.optimizers import OPTIMIZERS
from workbench_core.spec.experiment.user_code import trust
from workbench_core.store.checkpoints import list_checkpoints
from workbench_core.studies.branch import make_branch

SHORT = {"model.nodes": WITH_DROPOUT, "train.batch_size": 50, "train.steps": 6}
"""Four steps an epoch, so that training goes on after a validation."""
TRICKS = {
    "schedule": True,
    "layer_rates": True,
    "no_decay": True,
    "channels_last": True,
    "amp": {"dtype": "fp16"},
}
SCHEDULE_FREE = SHORT | {
    "train.optimizer": "schedule_free",
    "train.optimizer_options.warmup_steps": 2,
}
NEW = [name for name in OPTIMIZERS.names() if name not in ("sgd", "adam", "adamw")]


def assert_resumes_exactly(run, tmp_path, step=3):
    """A branch without a change is the run, resumed from its checkpoint at that step."""
    make_branch(run.path, step, {}, tmp_path / "resumed.h5")
    assert list_checkpoints(tmp_path / "resumed.h5")[0].step == step
    Session(tmp_path / "resumed.h5").resume()
    assert_same_run(open_run(tmp_path / "resumed.h5"), run)


def assert_script_repeats(run, tmp_path, model="main"):
    losses, weights = run_script(export_script(run, tmp_path)[0])
    if model == "main":
        np.testing.assert_allclose(losses, run.curve("train/loss")[1], rtol=0, atol=1e-5)
    prefix = "" if model == "main" else f"{model}."
    for name, expected in run.weights(model).items():
        np.testing.assert_allclose(weights[prefix + name], expected, atol=1e-3, err_msg=name)


EVERY_STEP = {"train.checkpoint_seconds": 0, "train.keep_checkpoints": 9}


@pytest.mark.parametrize(
    "name",
    ["muon", *(pytest.param(name, marks=pytest.mark.slow) for name in [*NEW[1:], "timm:nadamw"])],
)
def test_it_takes_the_tricks_resumes_exactly_and_exports(fit, name, tmp_path):
    settings = {"train.optimizer": name, "train.weight_decay": 0.1, "tricks": TRICKS}
    run = fit(SHORT | EVERY_STEP | settings)
    assert all(run.tricks[trick]["effective"] for trick in TRICKS)
    assert_resumes_exactly(run, tmp_path)
    assert_script_repeats(run, tmp_path)


def test_schedule_free_ends_with_its_average_and_watching_changes_nothing(fit):
    run = fit(SCHEDULE_FREE)
    assert_same_weights(run, fit(SCHEDULE_FREE | EVERY_STEP | {"train.curve_points": 3}))
    checkpoint = list_checkpoints(run.path)[-1].read()
    trained = checkpoint["models"]["main"]["conv.weight"]
    z = checkpoint["optimizers"]["loss"]["state"][0]["z"]
    np.testing.assert_allclose(run.weights()["conv.weight"], (trained - 0.1 * z) / 0.9, atol=1e-6)
    assert not np.allclose(run.weights()["conv.weight"], trained, atol=1e-5)
    assert run.weights()["norm.num_batches_tracked"] == 4  # Measured afresh, on one epoch.


@pytest.mark.slow
def test_averages_and_best_weights_take_the_evaluation_weights(fit, tmp_path):
    plain = fit(SCHEDULE_FREE)
    for tricks in ({"ema": {"decay": 0.0}}, {"swa": {"start": 0.9}}):
        run = fit(SCHEDULE_FREE | {"tricks": tricks | {"best_weights": {"metric": "loss"}}})
        assert_same_weights(run, plain, within=1e-6)
        folder = tmp_path / next(iter(tricks))
        folder.mkdir()
        assert_script_repeats(run, folder)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["muon", "schedule_free", "lion"])
def test_the_short_script_resumes_with_it(fit, name, tmp_path):
    run = fit(SHORT | {"train.optimizer": name, "train.steps": "auto"})
    script, _ = export_script(run, tmp_path, "short-script")
    whole, _ = run_short_script(script)
    run_short_script(script, "--epochs", 1)
    assert run_short_script(script, "--resume")[0] == whole


@pytest.mark.slow
@pytest.mark.parametrize("name", ["muon", "schedule_free"])
def test_a_gan_has_one_for_each_model(fit, task_data, name, tmp_path):
    run = fit({"train.optimizer": name, "train.steps": 2}, base=tiny("gan", task_data))
    assert_script_repeats(run, tmp_path, "generator")


@pytest.mark.slow
def test_two_ranks_train_schedule_free_as_one_does(fit, small, cli, tmp_path):
    settings = SCHEDULE_FREE | {"model.source": "mlp", "train.optimizer_options.eps": 0.01}
    del settings["model.nodes"]
    file = tmp_path / "ranks.toml"
    two = {"train.batch_size": 25, "tricks.ddp.ranks": 2}
    file.write_text(small.with_values(settings | two).to_toml(), "utf-8")
    cli("run", file, "--out", tmp_path / "ranks.h5").wait()
    assert_same_weights(open_run(tmp_path / "ranks.h5"), fit(settings), within=1e-5)


def test_a_branch_to_another_optimizer_starts_it_afresh(fit, tmp_path):
    parent = fit(SHORT)
    values = {"train.optimizer": "adam", "train.optimizer_options.beta2": 0.5, "train.lr": 0.01}
    make_branch(parent.path, 4, values, tmp_path / "branch.h5")
    Session(tmp_path / "branch.h5").resume()
    saved = list_checkpoints(tmp_path / "branch.h5")[-1].read()["optimizers"]["loss"]
    assert saved["state"][0]["step"] == 2 and saved["param_groups"][0]["betas"] == (0.9, 0.5)


def test_a_class_of_the_users_needs_trust_and_is_stored_with_the_run(fit, tmp_path):
    file = tmp_path / "mine.py"
    file.write_text(inspect.getsource(toy_optimizer) + f"# {tmp_path.name}\n", "utf-8")
    settings = {"train.optimizer": f"{file}:SignSgd", "train.optimizer_options": {"beta": 0.5}}
    with pytest.raises(InputError, match="trust"):
        fit(SHORT | settings)
    trust([file])
    run = fit(SHORT | EVERY_STEP | settings | {"train.momentum": 0.5})
    assert str(file) in fact(run, "files")
    assert "train.momentum has no effect on SignSgd." in run.warnings
    assert_resumes_exactly(run, tmp_path)
    assert_script_repeats(run, tmp_path)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("timm:adahessian", {}, "second derivatives"),
        ("timm:lamp", {}, "Did you mean 'lamb'"),
        ("timm:fusedadam", {}, "cannot run here"),
        ("timm:adan", {"epsilon": 0.1}, "has no option 'epsilon'"),
        ("timm:adamw", {"betas": [2, 3]}, "cannot be made"),
        ("torch.optim:LBFGS", {}, "needs a closure"),
        ("torch.nn:Linear", {}, "must be a subclass"),
    ],
)
def test_what_cannot_work_is_refused_with_the_reason(small, name, options, message):
    experiment = small.with_values({"train.optimizer": name, "train.optimizer_options": options})
    trust(experiment.python_files())
    groups = [{"params": [torch.zeros(2, requires_grad=True)]}]
    with pytest.raises(InputError, match=message):
        make_optimizer(experiment.train, {}, groups, {})


@pytest.mark.exhaustive
def test_all_of_timms_resume_exactly_or_are_refused(fit, tmp_path):
    from timm.optim import get_optimizer_class, list_optimizers

    names = list_optimizers(exclude_filters=["bnb*", "fused*", "adahessian"])
    classes = {get_optimizer_class(name, bind_defaults=False): name for name in names}
    failures = {}
    for name in classes.values():
        (tmp_path / name).mkdir()
        settings = {"train.optimizer": f"timm:{name}", "train.steps": 3, "train.lr": 0.001}
        try:
            run = fit(SHORT | EVERY_STEP | settings | {"tricks.channels_last": True})
            assert_resumes_exactly(run, tmp_path / name, 1)
        except Exception as error:
            failures[name] = str(error)[:200]
    assert not failures, "\n".join(map(str, failures.items()))
