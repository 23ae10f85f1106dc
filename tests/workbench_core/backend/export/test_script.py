"""The exported script must do what the run did. That keeps every trick's shown lines true."""

import runpy
import subprocess
import sys

import numpy as np
import pytest
import torch

from tests.support.datasets import fashion
from tests.support.graphs import MODELS
from tests.support.runs import NEED_A_GPU, SGD, WITH_DROPOUT
from workbench_core import InputError, load_experiment
from workbench_core.backend.export.kinds import export
from workbench_core.locations import resource
from workbench_core.spec.catalog.tricks import TRICKS
from workbench_core.spec.experiment.user_code import trust
from workbench_core.spec.protocol.base import ignore_progress

EXAMPLE = resource("examples", "my_ideas.py")
WITH_RELU = [
    {key: value for key, value in node.items() if key != "inplace"} for node in WITH_DROPOUT
]
KINDS = ("cosine", "step", "multi_step", "plateau", "constant")
VARIANTS = [
    *({"schedule": {"kind": kind, "warmup": 0.2}} for kind in KINDS),
    {
        "schedule": {"kind": "cyclical"},
        "layer_rates": {"factors": {"conv*": 0.3}},
        "no_decay": True,
    },
    {"schedule": {"warmup": 0.0}},
    {"schedule": {"warmup": 0.05}, "layer_rates": {"factors": {"*d": 2}}},
    {
        "class_weights": {"weights": [0] * 9 + [1]},
    },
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
def check(tmp_path, monkeypatch):
    """Exports a run, lints the script, runs it, and compares the losses and the weights."""

    def check(run, launcher=None, within=1e-5):
        (folder := tmp_path / "away").mkdir()
        monkeypatch.chdir(folder)
        export(run.path, "script", script := folder / "train.py", ignore_progress)
        text = script.read_text("utf-8")
        assert "workbench" not in text.replace(str(EXAMPLE), "")
        for rules in ([], ["--select=E4,E7,E9,F,I,B,UP,SIM"]):
            subprocess.run(
                [sys.executable, "-m", "ruff", "check", "--isolated", *rules, script], check=True
            )
        if launcher is not None:
            subprocess.run([sys.executable, *launcher, script], check=True, timeout=200)
        else:
            try:
                runpy.run_path(str(script), run_name="__main__")
            finally:
                torch.use_deterministic_algorithms(False)
        np.testing.assert_allclose(
            np.loadtxt("train-losses.txt"), run.curve("train/loss")[1], rtol=0, atol=within
        )
        weights = torch.load("train-weights.pt")
        assert weights.keys() == run.weights().keys()
        for key, values in run.weights().items():
            np.testing.assert_allclose(weights[key], values, rtol=0, atol=10 * within, err_msg=key)
        return text

    return check


def test_the_starter(fit, check):
    text = check(fit({"train.epochs": 2}, base=load_experiment()))
    assert "OneCycleLR" in text and "autocast" not in text and "Distributed" not in text


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(e.name, marks=[pytest.mark.slow] * (e.name == "compile"))
        for e in TRICKS
        if e.name not in ("ddp", *NEED_A_GPU)
    ],
)
def test_each_trick(fit, check, name):
    check(
        fit(
            {"model.nodes": WITH_RELU, f"tricks.{name}": True}
            | (SGD if name == "class_weights" else {})
        )
    )


@pytest.mark.parametrize("tricks", VARIANTS, ids=lambda tricks: "+".join(tricks))
def test_options_and_tricks_together(fit, check, tricks):
    check(fit(SGD | {"model.nodes": WITH_RELU, "train.weight_decay": 0.01, "tricks": tricks}))


@pytest.mark.parametrize(
    "launcher",
    [
        [
            "-m",
            "torch.distributed.run",
            "--standalone",
            "--local-addr=127.0.0.1",
            "--nproc-per-node=2",
        ],
        [],
    ],
)
@pytest.mark.slow
def test_two_ranks_under_torchrun(fit, check, launcher):
    tricks = {
        "ddp": {"sync_batch_norm": True},
        "accumulation": {"steps": 2},
        "mixup": True,
        "freeze": {"layers": ["conv"], "thaw": {"conv": 2}},
    }
    check(fit({"model.nodes": WITH_RELU, "tricks": tricks}), launcher)


def test_the_users_own_tricks_and_layer(fit, check, tmp_path):
    (file := tmp_path / "models.py").write_text(MODELS)
    trust([EXAMPLE, file])
    gate = {"id": "gate", "op": "module", "source": f"{file}:Gate", "arguments": {"start": 2.0}}
    tricks = {"gradient_centralisation": True, "focal_loss": True, "top_accuracy": True}
    check(
        fit(
            {
                "plugins": [EXAMPLE],
                "tricks": tricks,
                "model.nodes": [WITH_RELU[0], gate, *WITH_RELU[1:]],
            }
        )
    )


def test_an_own_trick_that_draws_and_adds_a_layer(fit, check, tmp_path):
    (file := tmp_path / "idea.py").write_text(
        "import random, torch\nclass _Base:\n"
        "  def change_batch(self, x, y, step): return x + torch.randn_like(x) * "
        "random.random(), y\n"
        "class Idea(_Base):\n"
        "  def setup(self, m): m.head = torch.nn.Sequential(m.head, torch.nn.Linear(10, 10))"
    )
    trust([file])
    tricks = {"idea": True, "accumulation": {"steps": 2}, "freeze": True}
    run = fit(SGD | {"plugins": [file], "tricks": tricks, "model.nodes": WITH_RELU})
    assert "change_batch" in run.tricks["idea"]["evidence"]
    check(run)


def test_blocks_within_blocks(fit, check):
    inner = {
        "id": "res",
        "op": "block",
        "nodes": [{"id": "c", "op": "conv2d", "out_channels": "same"}],
    }
    stage = {"op": "block", "nodes": [{"id": "down", "op": "conv2d", "stride": 2}, inner]}
    check(
        fit({"model.nodes": [stage | {"id": "stage1"}, stage | {"id": "stage2"}, *WITH_RELU[-3:]]})
    )


def test_replacing_a_script_spares_a_stranger_beside_it(fit, tmp_path):
    (tmp_path / "train-data.npz").write_text("mine")
    with pytest.raises(InputError, match="never overwritten"):
        export(fit().path, "script", tmp_path / "train.py", ignore_progress, replace=True)
    assert (tmp_path / "train-data.npz").read_text() == "mine"


@pytest.mark.slow
def test_an_imported_model_with_weights_and_replacements(fit, check, tmp_path):
    torch.save(
        {"bn1.weight": torch.rand(64), "conv1.weight": torch.rand(64, 3, 7, 7)}, tmp_path / "w.pth"
    )
    model = {
        "source": "torchvision:resnet18",
        "pretrained": tmp_path / "w.pth",
        "replace": {"ReLU": "gelu", "bn1": "group_norm"},
    }
    check(fit({"model": model, "train.steps": 3, "tricks.checkpointing": True}))


def test_several_outputs_on_a_table(fit, check, tmp_path):
    rows = np.random.default_rng(0).normal(50, 9, (60, 3))
    (tmp_path / "t.csv").write_text(
        "a,b,c,label\n" + "".join(f"{a},{b},{c},it's \\{a > b}\n" for a, b, c in rows)
    )
    nodes = [
        node
        for n in "ab"
        for node in (
            {"id": n, "op": "linear", "inputs": ["input"]},
            {"id": f"{n}1", "op": "output"},
        )
    ]
    check(
        fit(
            {
                "data.source": tmp_path / "t.csv",
                "model.nodes": nodes,
                "tricks.per_sample_gradients.every": 1,
            }
        )
    )


@pytest.mark.parametrize("draft", ["on", "off"])
def test_augmented_photographs(fit, check, tmp_path, draft):
    from PIL import Image

    for number, (pixels, label) in enumerate(
        zip(*(array[:24] for array in fashion("train")), strict=True)
    ):
        (folder := tmp_path / "photos" / f"é{label % 2}").mkdir(parents=True, exist_ok=True)
        image = Image.fromarray(np.stack([pixels, pixels.T, 255 - pixels], -1)).resize(
            (150 + number, 131)
        )
        image.save(folder / f"{number}.{'png' if number % 5 == 0 else 'jpg'}")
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
