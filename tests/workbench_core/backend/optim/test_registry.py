"""A new optimizer takes one module and one catalog entry, and then works everywhere."""

import numpy as np
import pytest

from tests.support.registries import registered
from tests.support.runs import assert_same_run, first_weights
from tests.support.scripts import export_script, run_script
from workbench_core import InputError, open_run
from workbench_core.backend.engine.session import Session
from workbench_core.spec.catalog.optimizers import OPTIMIZERS, OptimizerEntry

SIGN_SGD = OptimizerEntry(
    "sign_sgd",
    "Sign SGD",
    "tests.support.toy_optimizer:SignSgd",
    arguments=lambda momentum, options: {"beta": momentum},
    momentum_is="the decay of the mean gradient",
    weight_decay=0.1,
)
SETTINGS = {"train.optimizer": "sign_sgd", "model.source": "mlp"}
WITH_SCHEDULE = SETTINGS | {"tricks.schedule": True, "tricks.no_decay": True}


@pytest.fixture
def sign_sgd():
    with registered(OPTIMIZERS, SIGN_SGD):
        yield


def test_experiments_accept_an_optimizer_once_it_is_registered(small):
    with pytest.raises(InputError, match="'sign_sgd'"):
        small.with_values(SETTINGS)
    with registered(OPTIMIZERS, SIGN_SGD):
        arguments = small.with_values(SETTINGS).train.optimizer_arguments()
        assert arguments == {"lr": 0.001, "beta": 0.9, "weight_decay": 0.1}


def test_a_new_optimizer_updates_the_weights_by_its_own_rule(sign_sgd, fit):
    run = fit(SETTINGS | {"train.steps": 1, "train.weight_decay": 0.0, "train.lr": 0.25})
    change = run.weights()["head.bias"] - first_weights(run)["head.bias"]
    np.testing.assert_allclose(np.abs(change), 0.25, atol=1e-6)


def test_a_new_optimizer_follows_a_schedule_and_resumes_exactly(sign_sgd, fit):
    uninterrupted = fit(WITH_SCHEDULE)
    assert uninterrupted.tricks["schedule"]["effective"]
    _, rates = uninterrupted.curve("train/lr")
    assert rates[-1] < rates.max() / 10
    stopped = fit(WITH_SCHEDULE, stop_at=5)
    assert Session(stopped.path).resume() == "finished"
    assert_same_run(open_run(stopped.path), uninterrupted)


def test_an_optimizer_without_a_fused_version_trains_unfused_and_says_so(sign_sgd, fit):
    run = fit(SETTINGS | {"tricks.fused_optimizer": True, "train.steps": 1})
    status = run.tricks["fused_optimizer"]
    assert run.status == "finished" and not status["effective"]
    assert "Sign SGD" in status["evidence"]["reason"]


def test_an_exported_script_has_its_own_copy_of_a_new_optimizer(sign_sgd, fit, tmp_path):
    run = fit(WITH_SCHEDULE)
    script, _ = export_script(run, tmp_path)
    text = script.read_text("utf-8")
    assert "class SignSgd(" in text and "toy_optimizer" not in text
    losses, weights = run_script(script)
    np.testing.assert_allclose(losses, run.curve("train/loss")[1], rtol=0, atol=1e-5)
    np.testing.assert_allclose(weights["head.bias"], run.weights()["head.bias"], rtol=0, atol=1e-4)
