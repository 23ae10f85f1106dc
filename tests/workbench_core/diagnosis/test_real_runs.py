"""The diagnosis of runs that were really trained, by the Python API and by the commands."""

import shlex
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import workbench_core as tb
from tests.support.datasets import write_classes
from workbench_core.backend.engine import loop, meters, recorder, reporter
from workbench_core.spec.experiment import user_code
from workbench_core.store.run import read_contents

FIXTURES = Path(__file__).parents[2] / "fixtures"
SLOW_STATISTICS = {
    "model.nodes": [
        {"id": "flatten", "op": "flatten"},
        {"id": "hidden", "op": "linear", "out_features": 32},
        {"id": "norm", "op": "batch_norm", "momentum": 0.0},
        {"id": "relu", "op": "relu"},
        {"id": "dropout", "op": "dropout", "p": 0.1},
        {"id": "head", "op": "linear"},
    ],
    "tricks.init": {"scheme": "normal", "std": 0.002},
    "train.epochs": 8,
    "train.lr": 0.01,
}
SCALED_LOSS = """\
from torch.nn.functional import cross_entropy
class Scaled:
    def loss(self, outputs, targets):
        return 100 * cross_entropy(outputs, targets, reduction="none")
"""


def test_a_gap_between_the_modes_of_batch_norm_is_not_taken_for_overfitting(fit):
    run = fit(SLOW_STATISTICS)
    (finding,) = run.diagnose()
    assert finding.kind == "batch_norm_gap"
    assert fit(finding.fix, base=run.experiment).metrics["val/loss"] < run.metrics["val/loss"] / 2


def test_measuring_the_gap_changes_no_result(fit, monkeypatch):
    measured = fit(SLOW_STATISTICS)
    monkeypatch.setattr(loop, "is_worth_checking", lambda *scores: False)
    plain = fit(SLOW_STATISTICS)
    assert len(read_contents(measured.path).tables["batch_norm"]) > 1
    assert "batch_norm" not in read_contents(plain.path).tables
    assert measured.metrics == plain.metrics
    np.testing.assert_equal(measured.weights(), plain.weights())


def test_the_gap_is_measured_on_image_files_under_inference_mode(fit, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "is_worth_checking", lambda *scores: True)
    write_classes(tmp_path / "pets", {"cat": 10, "dog": 10})
    data = {"data.source": str(tmp_path / "pets"), "data.workers": 2, "data.validation": 0.3}
    run = fit(SLOW_STATISTICS | data | {"train.epochs": 1, "tricks.inference_mode": True})
    assert run.status == "finished"
    assert len(read_contents(run.path).tables["batch_norm"]) == 1


def test_the_gap_is_measured_on_a_gpu(stand_in_gpu, fit):
    run = fit(SLOW_STATISTICS | {"train.device": "cuda"})
    assert len(read_contents(run.path).tables["batch_norm"])


def test_a_users_own_loss_is_not_compared_with_that_of_guessing(fit, tmp_path, monkeypatch):
    file = tmp_path / "scaled.py"
    file.write_text(SCALED_LOSS)
    monkeypatch.setattr(user_code, "trusted", set())
    user_code.trust([file])
    run = fit({"model.source": "mlp", "plugins": [file], "tricks.scaled": True})
    assert run.curve("train/loss")[1][0] > 200
    assert [finding.kind for finding in run.diagnose() if finding.is_problem] == []


def test_a_lopsided_training_set_is_the_cause_of_one_class(fit, tmp_path):
    inputs = np.random.default_rng(0).normal(size=(460, 4)).astype(np.float32)
    labels = np.array([1] * 380 + [0] * 20 + [0, 1] * 30)
    arrays = {"x_train": inputs[:400], "y_train": labels[:400], "y_val": labels[400:]}
    np.savez(tmp_path / "data.npz", **arrays, x_val=inputs[400:], classes=["ill", "well"])
    run = fit({"data.source": str(tmp_path / "data.npz"), "model.source": "mlp", "train.epochs": 5})
    (finding,) = tb.diagnose(run.path)
    assert "'well'" in finding.message and "95% of the training samples" in finding.message
    assert finding.fix == {"tricks.balanced_sampling": True}


@pytest.mark.parametrize("name", ["format-1/run.h5", "watched.h5", "live.h5", "held-back.h5"])
def test_runs_of_earlier_releases_are_not_called_broken(name):
    assert [finding for finding in tb.diagnose(FIXTURES / name) if finding.is_problem] == []


@pytest.mark.slow
def test_the_commands_name_the_cause_and_print_a_branch_that_mends_it(cli, small_file, tmp_path):
    path = tmp_path / "a run.h5"
    settings = (
        "--set",
        "train.lr=100",
        "--set",
        "train.threads=1",
        "--set",
        "train.epochs=10",
        "--set",
        "tricks.histograms=true",
    )
    ending = cli("run", small_file, *settings, "--out", path).wait().err.splitlines()[-1]
    assert ending.startswith("Training diverged.") and "trickbench diagnose" in ending
    cause, *symptoms = cli("diagnose", path, "--json").json()
    assert (cause["kind"], cause["fix"]) == ("diverged", {"train.lr": 0.001})
    assert cause["evidence"][0]["metric"] == "train/loss" and "100" in cause["message"]
    assert symptoms and {each["caused_by"] for each in symptoms} == {"diverged"}

    printed = cli("diagnose", path).wait().out.splitlines()
    (command,) = [line.split("Try it: ")[1] for line in printed if "Try it: " in line]
    assert "diverged" not in cli(*shlex.split(command)[1:]).wait().err
    (branch,) = tmp_path.glob("*branch*.h5")
    assert tb.open_run(branch).score > tb.open_run(path).score + 0.3
    assert "Try one of: diverged" in cli("diagnose", path, "--try", "overfitting").wait(2).err


@pytest.mark.slow
def test_a_fix_that_needs_new_runs_gets_a_verdict(cli, fit):
    huge = {"tricks.init": {"scheme": "normal", "std": 3}, "model.source": "mlp"}
    run = fit(huge | {"train.threads": 1})
    printed = cli("diagnose", run.path, "--try", "exploding_gradients").wait().out
    assert "tricks.init.scheme=kaiming_normal" in printed and "5 seeds" in printed


def test_memory_is_sampled_even_if_validation_leaves_no_flush_due(fit, monkeypatch):
    now = [0.0]
    clock = SimpleNamespace(monotonic=lambda: now[0])
    step = loop.train_step

    def step_of_20_ms(*arguments):
        now[0] += 0.02
        return step(*arguments)

    for module in (loop, meters, recorder, reporter):
        monkeypatch.setattr(module, "time", clock)
    monkeypatch.setattr(loop, "train_step", step_of_20_ms)
    run = fit({"model.source": "mlp", "train.epochs": 20})  # An epoch takes 0.14 s.
    assert len(read_contents(run.path).tables["memory/process"]) >= 4
