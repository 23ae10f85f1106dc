"""Tricks that save memory or measure it."""

import numpy as np
import pytest
import torch
from torch import nn

from tests.support.runs import SGD, WITH_DROPOUT, assert_same_run, fact, first_weights
from workbench_core import InputError, RunFailed, open_run
from workbench_core.backend.engine.session import Session
from workbench_core.backend.tricks.recompute import with_checkpoints
from workbench_core.spec.experiment.remedies import memory_remedies
from workbench_core.spec.experiment.user_code import trust


def test_a_checkpointed_batch_norm_counts_its_batch_once():
    model = nn.Sequential(nn.BatchNorm1d(1), nn.Tanh())
    with_checkpoints(model, [["0", "1"]])(torch.tensor([[1.0], [3.0]])).sum().backward()
    assert model[0].running_mean.item() == pytest.approx(0.2) and model[0].num_batches_tracked == 1


def test_checkpointing_changes_no_bit_also_with_dropout_inside(fit):
    settings = {"model.nodes": WITH_DROPOUT}
    run = fit(settings | {"tricks.checkpointing.blocks": ["relu", "conv2", "flat", "drop"]})
    assert run.tricks["checkpointing"]["evidence"]["blocks"] == 1
    assert_same_run(run, fit(settings))


def test_a_checkpointed_block_behind_a_frozen_stem_gets_gradients(fit):
    settings = {"tricks.freeze.layers": ["conv1", "norm1"]}
    run = fit(settings | {"tricks.checkpointing": True})
    assert (run.weights()["conv2.weight"] != first_weights(run)["conv2.weight"]).any()
    assert_same_run(run, fit(settings))


@pytest.mark.parametrize("source", ["torchvision:densenet121", "timm:test_vit", "timm:test_nfnet"])
@pytest.mark.slow
def test_stock_models_are_checkpointed(fit, source):
    settings = {
        "model.source": source,
        "data.image_size": 32,
        "train.steps": 1,
        "train.batch_size": 8,
    }
    run = fit(settings | {"tricks.checkpointing": True, "tricks.inplace": True})
    assert run.tricks["checkpointing"]["effective"]


def test_a_frozen_block_keeps_its_weights_and_statistics(fit):
    run = fit({"tricks.freeze": True})
    last = run.weights()
    changed = [key for key, first in first_weights(run).items() if (first != last[key]).any()]
    assert changed == ["head.weight", "head.bias"]
    assert run.tricks["freeze"]["evidence"]["parameters_training"] == 650


def test_layers_thaw_in_stages(fit):
    run = fit({"tricks.freeze.thaw": {"norm2": 5, "norm1": 12}})
    assert [run.weights()[f"norm{n}.num_batches_tracked"] for n in (1, 2)] == [3, 10]
    np.testing.assert_array_equal(run.weights()["conv1.weight"], first_weights(run)["conv1.weight"])


def test_freezing_everything_is_refused(fit):
    with pytest.raises(InputError, match="nothing would train"):
        fit({"tricks.freeze.layers": ["*"]})


def test_auto_freezing_spares_the_head_of_every_output(fit):
    nodes = [{"id": "flat", "op": "flatten"}, {"id": "body", "op": "linear"}]
    for name in "ab":
        nodes += [
            {"id": name, "op": "linear", "inputs": ["body"]},
            {"id": f"{name}1", "op": "output"},
        ]
    run = fit({"model.nodes": nodes, "tricks.freeze": True})
    assert run.tricks["freeze"]["evidence"]["frozen"] == "body"


def test_only_safe_activations_go_in_place(fit):
    nodes = [
        {"id": "flat", "op": "flatten"},
        {"id": "first", "op": "linear", "out_features": 8},
        {"id": "beside_a_skip", "op": "relu"},
        {"id": "sum", "op": "add", "inputs": ["first", "beside_a_skip"]},
        {"id": "mix", "op": "linear", "out_features": 8},
        {"id": "safe", "op": "relu"},
        {"id": "second", "op": "linear", "out_features": 8},
        {"id": "tanh", "op": "tanh"},
        {"id": "after_tanh", "op": "relu"},
        {"id": "head", "op": "linear"},
    ]
    run = fit({"model.nodes": nodes, "tricks.inplace": True})
    assert run.tricks["inplace"]["evidence"] == {
        "layers_in_place": 1,
        "bytes_not_allocated": 32 * 8 * 4,
        "left_alone_as_unsafe": "beside_a_skip, after_tanh",
    }
    assert_same_run(run, fit({"model.nodes": nodes}))


def test_the_summary_counts_every_part(fit):
    run = fit(SGD | {"model.source": "mlp", "tricks.memory_summary": True})
    weights = 4 * sum(values.size for values in run.weights().values())
    assert run.tricks["memory_summary"]["evidence"] == {
        "weights_bytes": weights,
        "gradients_bytes": weights,
        "optimizer_bytes": weights,
        "activations_bytes": pytest.approx(32 * 4 * (784 + 256 + 128 + 10), rel=0.01),
    }
    assert len(fact(run, "report_memory_summary")["rows"]) == 4


def test_running_out_of_memory_offers_remedies_that_keep_the_effective_batch(fit, small, tmp_path):
    (tmp_path / "hog.py").write_text(
        "import torch\nclass Hog:\n    def after_step(self, model, step):\n"
        "        torch.empty(2**50)\n"
    )
    trust([tmp_path / "hog.py"])
    with pytest.raises(RunFailed, match=r"out of memory.*tricks.checkpointing=true.*batch_size=16"):
        fit({"plugins": [tmp_path / "hog.py"], "tricks.hog": True})
    assert open_run(tmp_path / "run-0.h5").status == "failed"
    halved = small.with_values(memory_remedies(small, "cpu")[1].values)
    assert halved.train.batch_size * halved.tricks["accumulation"].steps == 32


def test_a_model_that_skips_layers_at_random_resumes_exactly(fit, tmp_path):
    file = tmp_path / "skip.py"
    file.write_text(
        "import torch\nclass Skip(torch.nn.Linear):\n"
        "  def __init__(self): super().__init__(10, 10)\n"
        "  def forward(self, x): return super().forward(x) if torch.rand(()) < 0.3 else x"
    )
    trust([file])
    settings = SGD | {
        "model.nodes": [*WITH_DROPOUT, {"id": "skip", "op": "module", "source": f"{file}:Skip"}]
    }
    stopped = fit(settings, stop_at=8)
    Session(stopped.path).resume()
    assert_same_run(open_run(stopped.path), fit(settings))
