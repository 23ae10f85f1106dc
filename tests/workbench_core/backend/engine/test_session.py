"""Starting, stopping and resuming runs in this process."""

import shutil

import h5py
import numpy as np
import pytest

from tests.support.datasets import write_fashion_sample
from tests.support.runs import WITH_DROPOUT, assert_same_run, fact
from workbench_core import InputError, RunFailed, open_run
from workbench_core.backend.engine import hardware
from workbench_core.backend.engine.session import Session
from workbench_core.spec.protocol.plan import Plan

TUNED = {f"tricks.{name}": True for name in ("channels_last", "fused_optimizer", "schedule")}


@pytest.mark.parametrize("tricks", [{}, TUNED], ids=["plain", "tuned"])
def test_a_resumed_run_equals_an_uninterrupted_one_bit_for_bit(fit, tricks):
    settings = {"model.nodes": WITH_DROPOUT, "train.threads": 2, **tricks}
    uninterrupted = fit(settings)
    for step in (1, 4, 7, 13):  # An epoch has 7 steps, and the run has 14.
        stopped = fit(settings, stop_at=step)
        assert (stopped.status, stopped.steps) == ("stopped", step)
        assert Session(stopped.path).resume() == "finished"
        assert_same_run(open_run(stopped.path), uninterrupted)


def test_resuming_reuses_what_auto_chose(fit, monkeypatch):
    monkeypatch.setattr(hardware, "_DEFAULT_THREADS", 1)
    stopped = fit(stop_at=3)
    uninterrupted = fit()
    monkeypatch.setattr(hardware, "_DEFAULT_THREADS", 2)
    Session(stopped.path).resume()
    assert_same_run(open_run(stopped.path), uninterrupted)


def test_the_plan_records_each_choice_and_survives_resuming(fit):
    run = fit(stop_at=3)
    stored = fact(run, "plan")
    plan = Plan.of({"plan": stored})
    assert (plan.steps_per_epoch, plan.total_steps, plan.input_shape) == (7, 14, (1, 28, 28))
    assert plan.samples == {"train": 200, "val": 50, "test": 0}
    assert (plan.choices["train.device"], plan.choices["train.weight_decay"]) == ("cpu", 0.01)
    Session(run.path).resume()
    assert fact(run, "plan") == stored
    with pytest.raises(InputError, match=r"damaged at plan\.total_steps"):
        Plan.of({"plan": stored | {"total_steps": "many"}})


def test_changed_data_is_refused_and_the_run_is_untouched(fit, small_data, tmp_path):
    data = shutil.copytree(small_data, tmp_path / "data")
    run = fit({"data.source": data}, stop_at=2)
    images = bytearray((data / "train-images-idx3-ubyte").read_bytes())
    images[500] ^= 1
    (data / "train-images-idx3-ubyte").write_bytes(images)
    before = run.path.read_bytes()
    with pytest.raises(InputError, match="has changed"):
        Session(run.path).resume()
    assert run.path.read_bytes() == before


def test_steps_replace_epochs_and_end_with_a_validation(fit):
    run = fit({"train.steps": 17, "train.epochs": 1})
    assert run.curve("val/loss")[0].tolist() == [7, 14, 17]


def test_a_last_single_sample_joins_the_batch_before_it(fit, tmp_path):
    nodes = [
        {"id": "flat", "op": "flatten"},
        {"id": "norm", "op": "batch_norm"},
        {"id": "head", "op": "linear"},
    ]
    settings = {"data.source": write_fashion_sample(tmp_path / "d", 65, 10), "train.epochs": 1}
    assert fit(settings | {"model.nodes": nodes}).steps == 2
    assert fit(settings | {"model.source": "mlp"}).steps == 3
    with pytest.raises(InputError, match=r"Raise train\.batch_size"):
        fit({"model.nodes": nodes, "train.batch_size": 1})


@pytest.mark.parametrize("checkpoints", ["auto", 0])
def test_a_nan_loss_ends_the_run_and_keeps_finite_weights(tmp_path, small, checkpoints):
    settings = {"train.lr": 1e12, "train.optimizer": "sgd", "model.source": "mlp"}
    experiment = small.with_values(settings | {"train.checkpoint_seconds": checkpoints})
    with pytest.raises(RunFailed, match=r"at step \d+: training diverged. Lower train.lr"):
        Session(tmp_path / "run.h5").start(experiment)
    run = open_run(tmp_path / "run.h5")
    assert run.status == "failed" and "diverged" in run.error
    assert np.isfinite(run.curve("train/loss")[1][:-1]).all()
    assert all(np.isfinite(weights).all() for weights in run.weights().values())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"train.device": "cuda:99"}, "not on this machine"),
        ({"train.score_test": True}, "no test split"),
        ({"model.nodes": [{"id": "conv", "op": "conv2d"}]}, "the data has 10 classes"),
    ],
)
def test_bad_input_leaves_nothing_behind(tmp_path, small, settings, message):
    with pytest.raises(InputError, match=message):
        Session(tmp_path / "runs" / "run.h5").start(small.with_values(settings))
    assert not list((tmp_path / "runs").iterdir())


@pytest.mark.gpu
def test_on_a_gpu_memory_and_timing_are_recorded_and_the_run_resumes(fit):
    run = fit({"train.device": "cuda", "tricks.amp.dtype": "fp16", **TUNED}, stop_at=4)
    assert Session(run.path).resume() == "finished"
    with h5py.File(run.path) as file:
        peak = file["memory/cuda_peak/value"][-1]
        allocated = file["memory/cuda_allocated/value"][-1]
        assert file["memory/nvml_used/value"][-1] >= peak >= allocated > 0
        assert file["timing/backward"][-1] > 0
