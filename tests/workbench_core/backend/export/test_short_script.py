"""The short script trains as the run did, holds its tricks, and can resume."""

import json
import runpy
import subprocess
import sys

import numpy as np
import pytest
import torch

from tests.support.graphs import MODELS
from tests.support.runs import NEED_A_GPU, RESIDUAL, SGD
from tests.support.scripts import (
    assert_lints,
    export_script,
    run_short_script,
    score_of_the_runs_weights,
)
from tests.support.tasks import OTHER_TASKS, tiny
from workbench_core import load_experiment
from workbench_core.backend.data.dataset import dataset_of
from workbench_core.backend.export.short import kinds_of_data
from workbench_core.backend.export.short.metrics import coco_map, coco_objects
from workbench_core.backend.export.short.refusal import NoShortScript
from workbench_core.backend.export.short.script import ShortScript
from workbench_core.backend.service.handlers.exports import show_script
from workbench_core.locations import resource
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.catalog.tricks import TRICKS
from workbench_core.spec.experiment.user_code import trust
from workbench_core.spec.protocol.base import ignore_progress
from workbench_core.spec.protocol.exports import ShowScriptRequest

NODES = [{key: value for key, value in node.items() if key != "inplace"} for node in RESIDUAL]
LEFT_OUT = {"distillation", "histograms", "seeds", "lr_finder", "gradient_hooks", *NEED_A_GPU}
LEFT_OUT |= {"reflect_padding", "progressive_resizing", "validation_size", "winograd"}
"""With their default options, on a CPU, and with no run that has found a rate."""


@pytest.fixture
def write(tmp_path, small):
    """Writes an experiment's short script, which must pass the linter."""

    def write(settings, base=small):
        experiment = base.with_values(settings)
        path = tmp_path / "short" / "train.py"
        ShortScript(experiment, dataset_of(experiment), load=True).write(path, replace=True)
        assert_lints(path)
        lines = path.read_text("utf-8").splitlines()  # A path cannot be broken.
        assert max(len(line) for line in lines if str(tmp_path) not in line) <= 100
        return path

    return write


def assert_same_tensors(first, second, within=0.0):
    assert first.keys() == second.keys()
    for key in first:
        torch.testing.assert_close(first[key], second[key], rtol=0, atol=within, msg=key)


def test_the_starters_script_has_at_most_100_lines():
    starter = load_experiment()
    script = ShortScript(starter, dataset_of(starter))
    assert len(script.text("train_fashion_classifier").splitlines()) <= 100


@pytest.mark.slow
def test_the_starters_script_scores_within_a_point_of_the_run(fit, tmp_path):
    run = fit(base=load_experiment())
    script, _ = export_script(run, tmp_path / "short", "short-script")
    # Two seeds of the run itself can differ by a point, so one draw of the script is too few.
    scores = [run_short_script(script, "--seed", seed)[0]["accuracy"] for seed in (0, 1)]
    assert np.mean(scores) == pytest.approx(run.metrics["val/accuracy"], abs=0.01)


def test_each_trick_changes_the_script_or_is_named_in_its_docstring(small):
    plain = small.with_values({"model.nodes": NODES})
    dataset = dataset_of(plain)
    _, _, plain_code = ShortScript(plain, dataset).text().split('"""', 2)
    for name in TRICKS.names():
        script = ShortScript(plain.with_values({f"tricks.{name}": True}), dataset)
        _, docstring, code = script.text().split('"""', 2)
        is_left_out = f"The trick '{name}' is left out." in docstring
        assert is_left_out == (name in LEFT_OUT), name
        assert is_left_out == (code == plain_code), name
        assert is_left_out == any(f"'{name}' is left out" in note for note in script.notes)


def test_a_script_with_every_trick_that_fits_runs(write):
    names = set(TRICKS.names()) - {
        "ddp",
        "swa",
        "hard_examples",
        "forget_zero_grad",
        "cudnn_benchmark",
        "overfit_batch",
        "compile",
        "lora",
    }
    tricks = dict.fromkeys(names, True) | {"profiler": {"start": 1, "steps": 1}}
    script = write({"model.nodes": NODES, "tricks": tricks, "train.steps": 3})
    scores, checkpoint = run_short_script(script)
    assert 0 <= scores["accuracy"] <= 1
    assert {"model", "optimizer", "scheduler", "average", "best_weights"} <= checkpoint.keys()


STATEFUL = {
    "one cycle": {
        "whitening": True,
        "lookahead": True,
        "schedule": True,
        "ema": {"decay": 0.5},
        "best_weights": True,
        "mixup": True,
    },
    "thawing": {
        "freeze": {"layers": ["conv", "norm"], "thaw": {"norm": 3}},
        "schedule": {"kind": "plateau", "warmup": 0.2, "patience": 0},
        "early_stopping": {"metric": "loss"},
        "hard_examples": True,
        "amp": {"dtype": "fp16"},
    },
}


@pytest.mark.parametrize("name", ["one cycle", pytest.param("thawing", marks=pytest.mark.slow)])
def test_resuming_gives_the_weights_of_an_unbroken_script(write, monkeypatch, name):
    script = write({"model.nodes": NODES, "tricks": STATEFUL[name]})
    whole_scores, whole = run_short_script(script)
    save = torch.save

    def save_and_stop(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(torch, "save", save_and_stop)
        run_short_script(script)
    assert torch.load(script.with_name("checkpoint.pt"))["epochs"] == 1
    scores, resumed = run_short_script(script, "--resume", "--lr", 9)  # The saved rate holds.
    assert scores == whole_scores
    assert_same_tensors(resumed["model"], whole["model"])


def test_frozen_batch_norm_stays_frozen_after_validation(write):
    script = write({"model.nodes": NODES, "tricks.freeze.layers": ["norm"]})
    _, checkpoint = run_short_script(script)
    assert checkpoint["model"]["norm.num_batches_tracked"] == 0


def test_micro_batches_add_up_to_one_large_batch(write):
    script = write(SGD | {"model.source": "mlp", "train.batch_size": 96})
    _, whole = run_short_script(script)
    script = write(SGD | {"model.source": "mlp", "tricks.accumulation.steps": 3})
    _, in_parts = run_short_script(script)
    assert_same_tensors(whole["model"], in_parts["model"], within=1e-5)


def test_without_validation_or_a_whole_last_batch_it_trains_and_says_so(write, tmp_path):
    np.savez(tmp_path / "set.npz", x=np.random.default_rng(0).random((33, 3)), y=np.arange(33) % 2)
    nodes = [{"id": "norm", "op": "batch_norm"}, {"id": "head", "op": "linear"}]
    data = {"source": tmp_path / "set.npz", "validation": 0}
    script = write({"data": data, "model.nodes": nodes})
    assert "drops its last sample" in script.read_text("utf-8")
    scores, _ = run_short_script(script)
    assert list(scores) == ["train_loss"] and run_short_script(script, "--resume")[0] == scores


def test_the_arguments_decide_the_training(write):
    script = write(SGD | {"model.nodes": NODES, "tricks.overfit_batch": True})
    arguments = ("--epochs", 1, "--batch-size", 100, "--lr", 0.25, "--device", "cpu")
    _, first = run_short_script(script, *arguments)
    _, second = run_short_script(script, *arguments, "--seed", 1)
    assert first["model"]["norm.num_batches_tracked"] == 2
    assert first["optimizer"]["param_groups"][0]["lr"] == 0.25
    assert not first["model"]["head.weight"].equal(second["model"]["head.weight"])


@pytest.mark.parametrize("kind", ["script", "short-script"])
def test_a_script_exported_with_auto_chooses_its_device_when_it_runs(
    fit, tmp_path, monkeypatch, kind
):
    script, _ = export_script(fit({"train.device": "auto", "train.steps": 1}), tmp_path, kind)
    moves = []

    def note_the_move(model, device):
        moves.append(torch.device(device).type)
        raise KeyboardInterrupt

    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: torch.device("meta"))
    monkeypatch.setattr(torch.nn.Module, "to", note_the_move)
    with pytest.raises(KeyboardInterrupt):
        run_short_script(script)
    assert moves == ["meta"]


def each_task():
    for name in ["classification", *OTHER_TASKS]:
        is_quick = name in ("classification", "regression")
        yield pytest.param(name, marks=() if is_quick else pytest.mark.slow)


TOLERANCES = {"gan": 0.2, "detection": 0.3, "instances": 0.3}
"""Relative tolerances for the scores that differ, in ways which the export's notes name."""


@pytest.mark.parametrize("task", list(each_task()))
def test_each_task_trains_and_gives_the_runs_weights_the_runs_score(
    fit, small, task_data, tmp_path, task
):
    base = small if task == "classification" else tiny(task, task_data)
    tricks = {"best_weights": {"metric": "main" if task == "gan" else "loss"}}
    run = fit({"tricks": tricks, "train.steps": 1}, base)
    script, _ = export_script(run, tmp_path / "short", "short-script")
    metric = TASKS.get(task).main_metric
    score = score_of_the_runs_weights(script, run)[metric.removeprefix("val/")]
    assert score == pytest.approx(run.metrics[metric], rel=TOLERANCES.get(task, 1e-3), abs=1e-4)


@pytest.mark.parametrize("kind", ["bbox", "segm"])
def test_the_map_counts_the_thresholds_that_an_overlap_passes(kind):
    def objects(right):
        masks = torch.zeros(1, 10, 100)
        masks[..., :right] = 1
        boxes = torch.tensor([[0.0, 0, right, 10]])
        return {"boxes": boxes, "labels": torch.tensor([1]), "masks": masks}

    true = coco_objects(objects(100), 1)
    found = coco_objects(objects(72) | {"scores": torch.tensor([0.9])}, 1)
    assert coco_map(true, found, kind) == pytest.approx(0.5)  # 0.5 to 0.7 are five of the ten.
    assert coco_map(true, [], kind) == 0


def test_the_script_loads_the_users_own_tricks_and_layer(write, tmp_path):
    example = resource("examples", "my_ideas.py")
    file = tmp_path / "models.py"
    file.write_text(MODELS)
    trust([example, file])
    gate = {"id": "gate", "op": "module", "source": f"{file}:Gate", "arguments": {"start": 2.0}}
    tricks = {"gradient_centralisation": True, "focal_loss": True, "top_accuracy": True}
    nodes = [NODES[0], gate, *NODES[1:]]
    script = write({"plugins": [example], "tricks": tricks, "model.nodes": nodes})
    assert "The metric of the trick 'top_accuracy' is left out." in script.read_text("utf-8")
    _, checkpoint = run_short_script(script, "--epochs", 1)
    assert any(key.startswith("gate.") for key in checkpoint["model"])


@pytest.mark.slow
def test_the_script_loads_an_imported_models_weights(write, tmp_path):
    weights = {"bn1.weight": torch.rand(64)}
    torch.save(weights, tmp_path / "weights.pth")
    model = {"source": "torchvision:resnet18", "pretrained": tmp_path / "weights.pth"}
    script = write({"model": model | {"replace": {"ReLU": "gelu"}}})
    built = runpy.run_path(str(script))["make_model"](seed=0)
    assert built.bn1.weight.equal(weights["bn1.weight"])
    assert isinstance(built.relu, torch.nn.GELU)
    assert built(torch.zeros(2, 1, 28, 28)).shape == (2, 10)


@pytest.mark.slow
def test_timms_weights_come_in_one_call_with_their_own_preprocessing(small):
    pytest.importorskip("timm")
    settings = {"model.source": "timm:resnet10t.c3_in1k", "data.channels": 3, "data.image_size": 32}
    experiment = small.with_values(settings)
    text = ShortScript(experiment, dataset_of(experiment)).text()
    assert "pretrained=True, num_classes=10" in text and "load_fitting" not in text
    assert "InterpolationMode.BICUBIC" in text and "[0.485, 0.456, 0.406]" in text


@pytest.mark.slow
def test_two_ranks_train_under_torchrun(write):
    tricks = {"ddp": {"ranks": 2}, "accumulation": {"steps": 2}, "early_stopping": True}
    script = write({"model.nodes": NODES, "tricks": tricks, "train.epochs": 1})
    assert "torchrun --nproc-per-node 2" in script.read_text("utf-8")
    torchrun = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    command = [sys.executable, *torchrun, "--nproc-per-node=2", script]
    done = subprocess.run(command, cwd=script.parent, check=True, stdout=subprocess.PIPE)
    assert "accuracy" in json.loads(done.stdout.splitlines()[-1])
    checkpoint = torch.load(script.with_name("checkpoint.pt"))
    assert checkpoint["model"]["norm.num_batches_tracked"] == 4  # 100 samples in batches of 32.


def test_data_that_it_does_not_know_is_refused_and_shown_as_the_exact_script(small, monkeypatch):
    monkeypatch.delitem(kinds_of_data.TARGETS, type(dataset_of(small).targets))
    with pytest.raises(NoShortScript, match="--to script"):
        ShortScript(small, dataset_of(small))
    shown = show_script(ShowScriptRequest(small, short=True), ignore_progress)
    assert not shown.is_short and "class Data:" in shown.text
    assert shown.note.startswith("This is the exact script, because")
