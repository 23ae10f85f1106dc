"""LoRA on plain models. The tests that import peft are slow, since that takes seconds."""

from contextlib import closing

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch import nn

from tests.support.runs import RESIDUAL, WITH_DROPOUT, assert_same_run, first_weights
from tests.support.scripts import export_script, run_script, score_of_the_runs_weights
from workbench_core import InputError, evaluate, open_run
from workbench_core.backend.engine.recorder import NullRecorder
from workbench_core.backend.engine.session import Session
from workbench_core.backend.engine.setup import assemble
from workbench_core.backend.export.kinds import export
from workbench_core.backend.models.low_rank import merge_adapters
from workbench_core.backend.training.ranks import Ranks
from workbench_core.backend.tricks.lora_adapters import add_adapters
from workbench_core.backend.tricks.lora_layers import layers_to_train
from workbench_core.lessons.files import load_lesson
from workbench_core.lessons.runner import LessonRunner
from workbench_core.spec.experiment import user_code
from workbench_core.spec.protocol.base import ignore_progress

SHORT = {"model.nodes": WITH_DROPOUT, "train.steps": 4, "train.lr": 0.02}

AWKWARD_MODEL = """
import torch.nn.functional as F
from torch import nn

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.grouped = nn.Conv1d(28, 28, 1, groups=2)
        self.first = nn.Linear(28, 8)
        self.encoder = nn.TransformerEncoderLayer(8, 2, 16, dropout=0.0, batch_first=True)
        self.bypassed, self.unused = nn.Linear(8, 8), nn.Linear(8, 8)
        self.one, self.other = nn.Linear(8, 8), nn.Linear(8, 8)
        self.other.weight = self.one.weight
        self.head = nn.Linear(8, 10)

    def forward(self, x):
        x = self.encoder(self.first(self.grouped(x[:, 0]).to(self.first.weight.dtype))).mean(1)
        x = self.bypassed(x) + F.linear(x, self.bypassed.weight)
        return self.head(self.other(self.one(x)))
"""


def test_a_head_trains_unless_it_is_tied_or_was_pretrained_on_a_vocabulary():
    model = nn.Sequential(nn.Embedding(20, 4), nn.Linear(4, 4), nn.Linear(4, 20))
    assert layers_to_train("main", model, is_pretrained=False) == ["2"]
    model[0].holds_pretrained_weights = model[2].holds_pretrained_weights = True
    assert layers_to_train("main", model, is_pretrained=True) == ["1"]
    tied = nn.Sequential(nn.Embedding(20, 4), nn.Linear(4, 20, bias=False))
    tied[1].weight = tied[0].weight
    assert layers_to_train("main", tied, is_pretrained=False) == []


@pytest.mark.slow
def test_merged_weights_give_what_pefts_layers_compute_and_the_seed_keys_the_adapters():
    from transformers.pytorch_utils import Conv1D

    def make():
        torch.manual_seed(0)
        convolution = nn.Conv2d(2, 3, 3, stride=2, padding=1, padding_mode="reflect")
        model = nn.Sequential(convolution, nn.Flatten(), nn.Linear(12, 5, bias=False), Conv1D(5, 5))
        model[0].register_forward_pre_hook(lambda layer, inputs: inputs[0].square())
        return model

    adapted, plain, inputs = make(), make(), torch.randn(6, 2, 4, 4)
    add_adapters(adapted, ["0", "2", "3"], rank=2, alpha=5, dropout=0, seed=0)
    assert torch.equal(adapted(inputs), plain(inputs))
    for name in "023":
        nn.init.normal_(adapted.get_parameter(f"{name}.lora_B.default.weight"))
    plain.load_state_dict(merge_adapters(adapted.state_dict()))
    torch.testing.assert_close(plain(inputs), adapted(inputs), rtol=1e-4, atol=1e-4)

    for seed in (0, 1):
        alone = make()
        add_adapters(alone, ["2"], rank=2, alpha=5, dropout=0, seed=seed)
        is_same = torch.equal(alone[2].lora_A.default.weight, adapted[2].lora_A.default.weight)
        assert is_same == (seed == 0)


@pytest.mark.slow
def test_a_pretrained_model_is_adapted_resumed_exported_and_reused(fit, tmp_path):
    base = fit(SHORT)
    nodes = [*WITH_DROPOUT[:-1], {"id": "new", "op": "linear", "out_features": 6}, WITH_DROPOUT[-1]]
    tricks = {"lora": {"rank": 2, "dropout": 0.1}}
    settings = SHORT | {"model.nodes": nodes, "model.pretrained": base.path, "tricks": tricks}
    run = fit(settings)
    evidence, weights = run.tricks["lora"]["evidence"], run.weights()
    assert run.tricks["lora"]["effective"] and "LoRA" not in " ".join(run.warnings)
    assert "new" in evidence["trained_in_full"]
    training = [key for key in weights if key.startswith(("new.", "head.")) or ".default." in key]
    assert evidence["parameters_training"] == sum(weights[key].size for key in training)
    for key, values in base.weights().items():
        if not key.startswith("head."):
            kept = weights.get(key, weights.get(key.replace(".", ".base_layer.")))
            np.testing.assert_array_equal(kept, values, err_msg=key)

    stopped = fit(settings, stop_at=2)
    Session(stopped.path).resume()
    assert_same_run(open_run(stopped.path), run)

    script, _ = export_script(run, tmp_path / "exact")
    np.testing.assert_allclose(run_script(script)[0], run.curve("train/loss")[1], atol=1e-5)
    short, _ = export_script(run, tmp_path / "short", "short-script")
    accuracy = run.metrics["val/accuracy"]
    assert score_of_the_runs_weights(short, run)["accuracy"] == pytest.approx(accuracy)

    merged = run.model().state_dict()
    assert not np.array_equal(merged["conv.weight"], base.weights()["conv.weight"])
    export(run.path, "safetensors", tmp_path / "w.safetensors", ignore_progress)
    torch.testing.assert_close(load_file(tmp_path / "w.safetensors"), dict(merged))
    reused = fit(SHORT | {"model.nodes": nodes, "model.pretrained": run.path}, stop_at=1)
    np.testing.assert_array_equal(first_weights(reused)["conv.weight"], merged["conv.weight"])


@pytest.mark.slow
def test_layers_that_cannot_be_adapted_are_named_and_the_merged_model_scores_the_same(
    fit, tmp_path
):
    file = tmp_path / "awkward.py"
    file.write_text(AWKWARD_MODEL)
    user_code.trust([file])
    settings = {"model.source": f"{file}:Net", "train.steps": 4, "train.lr": 0.02}
    run = fit(settings | {"tricks.lora": True, "tricks.ema.decay": 0.5, "train.optimizer": "muon"})
    adapted = {key.removesuffix(".lora_scale") for key in run.weights() if "lora_scale" in key}
    assert adapted == {"first", "encoder.linear1", "encoder.linear2"}
    assert run.tricks["lora"]["evidence"]["adapters_moved"] == 3
    said = " ".join(run.warnings)
    for part in (
        "grouped convolutions: grouped.",
        "without calling them: encoder.self_attn, encoder.self_attn.out_proj, bypassed.",
        "when it predicts: unused.",
        "another layer's: one, other.",
        "no pretrained weights are named",
    ):
        assert part in said
    with closing(assemble(run.experiment, NullRecorder(), ignore_progress, Ranks())) as setup:
        as_trained = setup.train_state.models["main"].eval()
    as_trained.load_state_dict({key: torch.as_tensor(each) for key, each in run.weights().items()})
    images = torch.rand(3, 1, 28, 28)
    with torch.no_grad():  # Here torch's encoder would take its fused path, past the adapters.
        torch.testing.assert_close(run.model()(images), as_trained(images), rtol=0, atol=1e-5)
    assert evaluate(run).metrics["accuracy"] == pytest.approx(run.metrics["val/accuracy"])

    refused = fit(settings | {"tricks.lora.layers": ["bypassed"], "train.steps": 1}).tricks["lora"]
    assert not refused["effective"] and "without calling" in refused["evidence"]["reason"]
    with pytest.raises(InputError, match="no such linear layer"):
        fit(settings | {"tricks.lora.layers": ["frist"]})


def test_without_peft_the_run_and_the_lesson_say_how_to_install_it(fit, monkeypatch):
    monkeypatch.setattr("workbench_core.spec.catalog.trick_entry.find_spec", lambda name: None)
    status = fit({"tricks.lora": True, "train.steps": 1}).tricks["lora"]
    assert not status["effective"] and "'hf' extra" in status["evidence"]["reason"]
    with LessonRunner() as runner, pytest.raises(InputError, match="'hf' extra"):
        runner.run(load_lesson("lora").rounds[0], "LoRA")


@pytest.mark.slow
@pytest.mark.usefixtures("traced_graph_runs")
@pytest.mark.parametrize("beside", ["ddp", "compile"])
def test_it_works_beside_the_tricks_that_wrap_or_hook_the_model(fit, beside):
    tricks = dict.fromkeys(["lora", beside, "amp", "blur_pool", "stochastic_depth"], True)
    run = fit({"model.nodes": RESIDUAL, "tricks": tricks, "train.steps": 2})
    assert [name for name in tricks if not run.tricks[name]["effective"]] == [], run.warnings
