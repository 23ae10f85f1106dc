"""An exported script does what its run did. That also keeps the lines on tricks' cards true."""

import re
import runpy
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image

from tests.support.datasets import fashion, write_classes
from tests.support.graphs import MODELS
from tests.support.runs import (
    FOR_AN_EFFECT,
    NEED_A_GPU,
    NEED_A_RESIDUAL,
    RESIDUAL,
    SGD,
    WITH_DROPOUT,
)
from tests.support.scripts import assert_lints, export_script, run_script
from tests.support.tasks import tiny
from workbench_core import InputError, load_experiment
from workbench_core.backend.data.dataset import dataset_of
from workbench_core.backend.export.kinds import export
from workbench_core.backend.export.script import Script
from workbench_core.locations import resource
from workbench_core.spec.catalog.tricks import TRICKS
from workbench_core.spec.experiment.user_code import trust
from workbench_core.spec.protocol.base import ignore_progress

EXAMPLE = resource("examples", "my_ideas.py")
NODES = [{key: value for key, value in node.items() if key != "inplace"} for node in WITH_DROPOUT]
"""A small CNN with dropout, whose ReLU is left for the trick `inplace` to change."""
HEAD = NODES[-3:]
TORCHRUN = [
    "-m",
    "torch.distributed.run",
    "--standalone",
    "--local-addr=127.0.0.1",
    "--nproc-per-node=2",
]
SCHEDULES = ("cosine", "wsd", "step", "multi_step", "plateau", "constant")
VARIANTS = [
    *({"schedule": {"kind": kind, "warmup": 0.2}} for kind in SCHEDULES),
    {
        "schedule": {"kind": "cyclical"},
        "layer_rates": {"factors": {"conv*": 0.3}},
        "no_decay": True,
    },
    {
        "schedule": {"kind": "linear", "final": 0.1},
        "whitening": {"train_bias": False},
        "freeze": {"layers": ["conv"], "thaw": {"conv": 2}},
        "lookahead": {"every": 3, "growing": True},
        "bias_rate": {"norm_biases": 16},
        "layer_rates": {"factors": {"norm": 0.3}},
        "tta": {"views": "mirror_shift"},
        "ema": {"decay": 0.5},
    },
    {"hard_examples": True, "sam": True, "accumulation": {"steps": 2}, "swa": True},
    {"schedule": {"warmup": 0.0}},
    {"schedule": {"warmup": 0.05}, "layer_rates": {"factors": {"*d": 2}}},
    {"class_weights": {"weights": [0] * 9 + [1]}},
    {"fused_optimizer": True, "freeze": {"thaw": {"conv2": 4}}},
    {
        "amp": {"dtype": "fp16"},
        "clipping": {"limit": 0.5},
        "schedule": True,
        "forget_zero_grad": True,
    },
    {"freeze": {"layers": ["conv", "norm"], "thaw": {"norm": 5}}, "checkpointing": True},
    {"gradient_hooks": {"scale": {"head": 2}, "clip": {"conv": 0.1}}},
    {"clipping": {"by": "value", "limit": 0.01}},
    {"init": {"scheme": "normal"}, "seeds": {"torch": "fresh"}},
    {
        "mixup": True,
        "cutmix": True,
        "class_weights": True,
        "label_smoothing": True,
        "accumulation": {"steps": 3},
    },
    {
        "ema": {"decay": 0.5},
        "best_weights": {"metric": "loss"},
        "early_stopping": {"min_gain": 9.0, "patience": 1},
    },
]


@pytest.fixture
def check(tmp_path):
    """Exports a run, lints and runs the script, and compares the losses and the weights."""

    def check(run, launcher=None):
        script, _ = export_script(run, tmp_path / "elsewhere")
        losses, weights = run_script(script, launcher)
        np.testing.assert_allclose(losses, run.curve("train/loss")[1], rtol=0, atol=1e-5)
        assert weights.keys() == run.weights().keys()
        for key, values in run.weights().items():
            np.testing.assert_allclose(weights[key], values, rtol=0, atol=1e-4, err_msg=key)
        return script

    return check


def test_the_starters_script_repeats_the_run_and_holds_only_its_tricks(fit, check, small_data):
    settings = {"data.source": small_data, "train.epochs": 2, "train.batch_size": 32}
    text = check(fit(settings, base=load_experiment())).read_text("utf-8")
    assert "OneCycleLR" in text and "autocast" not in text and "Distributed" not in text
    assert max(map(len, text.splitlines())) <= 100


def tricks_for_one_cpu_process():
    for name in TRICKS.names():
        if name in ("amp", "mixup", "schedule", "ema", "whitening", "sam"):
            yield name
        elif name != "ddp" and name not in NEED_A_GPU:
            yield pytest.param(name, marks=pytest.mark.slow)


@pytest.mark.parametrize("name", list(tricks_for_one_cpu_process()))
def test_the_script_repeats_a_run_with_one_trick(fit, check, name):
    settings = {"model.nodes": NODES, f"tricks.{name}": True} | FOR_AN_EFFECT.get(name, {})
    if name in NEED_A_RESIDUAL:
        settings["model.nodes"] = RESIDUAL
    if name == "class_weights":  # Its loss is rounded differently, which Adam would magnify.
        settings |= SGD
    check(fit(settings))


@pytest.mark.slow
@pytest.mark.parametrize("tricks", VARIANTS, ids="+".join)
def test_the_script_repeats_a_run_with_options_and_several_tricks(fit, check, tricks):
    check(fit(SGD | {"model.nodes": NODES, "train.weight_decay": 0.01, "tricks": tricks}))


TWO_RANKS = {
    "ddp": {"sync_batch_norm": True},
    "accumulation": {"steps": 2},
    "mixup": True,
    "freeze": {"layers": ["conv"], "thaw": {"conv": 2}},
}


@pytest.mark.slow
def test_a_script_for_two_ranks_runs_under_torchrun_and_on_its_own(fit, check):
    script = check(fit({"model.nodes": NODES, "tricks": TWO_RANKS}), TORCHRUN)
    losses_file = script.with_name("train-losses.txt")
    under_torchrun = np.loadtxt(losses_file)
    losses_file.unlink()
    on_its_own, _ = run_script(script, launcher=[])
    np.testing.assert_array_equal(on_its_own, under_torchrun)


@pytest.mark.parametrize("tricks", [TWO_RANKS, dict.fromkeys(NEED_A_GPU, True)], ids="+".join)
def test_a_script_for_gpus_passes_the_linter(small, tmp_path, monkeypatch, tricks):
    """The script is only written, so torch need only claim to have the GPUs."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda index: "A pretended GPU")
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (9, 0))
    experiment = small.with_values({"model.nodes": NODES, "tricks": tricks, "train.device": "cuda"})
    script = Script(experiment, dataset_of(experiment))
    path, _ = script.write(tmp_path / "train.py")
    assert script.notes == []
    assert_lints(path)
    text = path.read_text("utf-8")
    assert ("GPUS = [0, 1]" in text) == ("ddp" in tricks)
    assert ("cudnn.allow_tf32 = False" in text) == ("tf32" not in tricks)


def test_the_script_loads_the_users_own_tricks_and_layer(fit, check, tmp_path):
    file = tmp_path / "models.py"
    file.write_text(MODELS)
    trust([EXAMPLE, file])
    gate = {"id": "gate", "op": "module", "source": f"{file}:Gate", "arguments": {"start": 2.0}}
    tricks = {"gradient_centralisation": True, "focal_loss": True, "top_accuracy": True}
    nodes = [NODES[0], gate, *NODES[1:]]
    check(fit({"plugins": [EXAMPLE], "tricks": tricks, "model.nodes": nodes}))


PLUGIN_THAT_DRAWS = """
import random

import torch


class _Base:
    def change_batch(self, inputs, targets, step):
        return inputs + torch.randn_like(inputs) * random.random(), targets


class Idea(_Base):
    def setup(self, model):
        model.head = torch.nn.Sequential(model.head, torch.nn.Linear(10, 10))
"""


def test_the_script_follows_a_plugin_that_draws_numbers_and_adds_a_layer(fit, check, tmp_path):
    file = tmp_path / "idea.py"
    file.write_text(PLUGIN_THAT_DRAWS)
    trust([file])
    tricks = {"idea": True, "accumulation": {"steps": 2}, "freeze": True}
    run = fit(SGD | {"plugins": [file], "tricks": tricks, "model.nodes": NODES})
    assert "change_batch" in run.tricks["idea"]["evidence"]
    check(run)


def test_a_plugins_loss_gets_the_outputs_of_any_task(fit, task_data, check, tmp_path):
    file = tmp_path / "logits.py"  # The script must not mistake this name for its variable.
    file.write_text(
        "class Quartic:\n"
        "    def loss(self, outputs, targets):\n"
        "        return (outputs - targets)[:, 0] ** 4\n"
    )
    trust([file])
    settings = {"plugins": [file], "tricks": {"quartic": True}, "train.optimizer": "sgd"}
    run = fit(settings, tiny("regression", task_data))
    assert run.tricks["quartic"]["effective"]
    check(run)


def test_blocks_that_differ_only_in_sizes_share_a_class(fit, check):
    convolution = {"id": "c", "op": "conv2d", "out_channels": "same"}
    inner = {"id": "res", "op": "block", "nodes": [convolution]}
    stage = {"op": "block", "nodes": [{"id": "down", "op": "conv2d", "stride": 2}, inner]}
    nodes = [stage | {"id": "stage1"}, stage | {"id": "stage2"}, *HEAD]
    text = check(fit({"model.nodes": nodes})).read_text("utf-8")
    assert re.findall(r"class (\w+)\(nn.Module\)", text) == ["Res", "Stage", "Model"]


def test_a_block_may_be_named_after_anything_that_the_script_needs(fit, check):
    nodes = []
    for number, name in enumerate(["data", "batch_plan", "path", "model", "value_error"]):
        layer = {"id": f"conv{number}", "op": "conv2d", "out_channels": 2}
        nodes.append({"id": name, "op": "block", "nodes": [layer]})
    check(fit(SGD | {"model.nodes": [*nodes, *HEAD], "train.steps": 2}))


def test_the_users_text_stays_text(fit, check, tmp_path):
    classes = ['"""', "#{x}", "it's \\", "{{ 1 + 1 }}", "{% raw %}", "é, ([logits"]
    folder = write_classes(tmp_path / "it's {{ data }}", dict.fromkeys(classes, 4))
    run = fit(SGD | {"data.source": folder, "model.nodes": NODES, "tricks.mixup": True})
    assert runpy.run_path(str(check(run)))["CLASSES"] == run.classes == sorted(classes)


WITHOUT_RUFF = """
import subprocess
import sys
from pathlib import Path

from workbench_core.backend.export.kinds import export


def refuse(*arguments, **options):
    raise AssertionError(f"The export started a program: {arguments}")


sys.modules["ruff"] = None  # Importing it now raises ImportError.
subprocess.Popen.__init__ = refuse
export(Path(sys.argv[1]), "script", Path(sys.argv[2]), print)
"""


@pytest.mark.slow
def test_exporting_needs_neither_ruff_nor_any_other_program(fit, tmp_path):
    run = fit({"train.steps": 1})
    without_ruff = tmp_path / "without" / "train.py"
    subprocess.run([sys.executable, "-c", WITHOUT_RUFF, run.path, without_ruff], check=True)
    script, _ = export_script(run, tmp_path / "with")
    assert without_ruff.read_bytes() == script.read_bytes()


def test_replacing_a_script_replaces_its_own_data_but_no_other_file(fit, tmp_path):
    run = fit({"train.steps": 1})
    script = tmp_path / "train.py"
    data = tmp_path / "train-data.npz"
    data.write_text("mine")
    with pytest.raises(InputError, match="never overwritten"):
        export(run.path, "script", script, ignore_progress, replace=True)
    assert data.read_text() == "mine"

    data.unlink()
    export(run.path, "script", script, ignore_progress)
    data.write_text("outdated")
    export(run.path, "script", script, ignore_progress, replace=True)
    with np.load(data) as arrays:
        assert len(arrays["train"]) == 200


@pytest.mark.slow
def test_the_script_rebuilds_an_imported_model_with_weights_and_replacements(fit, check, tmp_path):
    weights = {"bn1.weight": torch.rand(64), "conv1.weight": torch.rand(64, 3, 7, 7)}
    torch.save(weights, tmp_path / "weights.pth")
    model = {
        "source": "torchvision:resnet18",
        "pretrained": tmp_path / "weights.pth",
        "replace": {"ReLU": "gelu", "bn1": "group_norm"},
    }
    check(fit({"model": model, "train.steps": 3, "tricks.checkpointing": True}))


def test_the_script_trains_several_outputs_on_a_table(fit, check, tmp_path):
    rows = np.random.default_rng(0).normal(50, 9, (60, 3))
    table = tmp_path / "table.csv"
    table.write_text("a,b,c,label\n" + "".join(f"{a},{b},{c},it's \\{a > b}\n" for a, b, c in rows))
    nodes = [
        {"id": "a", "op": "linear", "inputs": ["input"]},
        {"id": "a1", "op": "output"},
        {"id": "b", "op": "linear", "inputs": ["input"]},
        {"id": "b1", "op": "output"},
    ]
    check(fit({"data.source": table, "model.nodes": nodes, "tricks.per_sample_gradients.every": 1}))


@pytest.mark.parametrize("draft", ["on", "off"])
def test_the_script_decodes_and_augments_photographs_as_the_run_did(fit, check, tmp_path, draft):
    images, labels = fashion("train")
    for number, pixels in enumerate(images[:24]):
        folder = tmp_path / "photos" / f"é{labels[number] % 2}"
        folder.mkdir(parents=True, exist_ok=True)
        image = Image.fromarray(np.stack([pixels, pixels.T, 255 - pixels], -1))
        suffix = "png" if number % 5 == 0 else "jpg"
        image.resize((150 + number, 131)).save(folder / f"{number}.{suffix}")
    augment = [
        "flip",
        "resized_crop",
        "shift",
        "rotation",
        "colour",
        "erasing",
        "trivial_augment",
        "normalise",
    ]
    data = {"source": tmp_path / "photos", "image_size": 16, "augment": augment, "draft": draft}
    check(fit(SGD | {"data": data, "train.batch_size": 8}))
