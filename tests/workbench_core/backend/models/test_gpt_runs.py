"""Runs of `nano-gpt`: each of its choices trains, and a tied head stays tied."""

import numpy as np
import pytest
from safetensors.numpy import load_file

from tests.support.runs import assert_same_run, assert_same_weights, first_weights
from tests.support.scripts import export_script, run_script
from workbench_core import load_experiment, open_run
from workbench_core.backend.engine.session import Session
from workbench_core.backend.export.kinds import export
from workbench_core.spec.experiment.files import parse_settings
from workbench_core.spec.protocol.base import ignore_progress


@pytest.fixture
def tiny_gpt(tmp_path):
    text = tmp_path / "text.txt"
    text.write_text("The cat sat on the mat. " * 40)
    return load_experiment("nano-gpt").with_values(
        {
            "data.source": str(text),
            "data.context": 8,
            "model.nodes.embed.width": 16,
            "model.nodes.blocks.repeat": 1,
            "task_options.length": 2,
            "train.steps": 6,
            "train.lr": 0.02,
            "train.device": "cpu",
            "train.threads": 1,
            "tricks": {},
        }
    )


def is_tied(weights):
    return np.array_equal(weights["embed.weight"], weights["head.weight"])


@pytest.mark.parametrize(
    "tried",
    [
        "model.nodes.positions.kind=learned",
        "model.nodes.*norm.op=layer_norm",
        "model.nodes.blocks.mlp.gated=false",
        "model.nodes.head.tied=false",
    ],
)
def test_each_choice_in_the_manual_trains_all_its_weights(tried, tiny_gpt, fit):
    run = fit(parse_settings([tried]), tiny_gpt)
    before, after = first_weights(run), run.weights()
    assert run.status == "finished" and not run.warnings
    assert all((after[key] != before[key]).any() for key in after)
    assert is_tied(after) == ("tied" not in tried)


def test_a_tied_head_survives_resuming_an_average_and_a_file_of_weights(tiny_gpt, fit, tmp_path):
    base = tiny_gpt.with_values({"train.optimizer": "muon", "tricks.ema.decay": 0.5})
    whole, stopped = fit(base=base), fit(base=base, stop_at=3)
    Session(stopped.path).resume()
    assert_same_run(whole, open_run(stopped.path))
    file = tmp_path / "gpt.safetensors"
    export(whole.path, "safetensors", file, ignore_progress)
    assert is_tied(whole.weights()) and is_tied(load_file(file))
    further = fit({"model.pretrained": str(file)}, tiny_gpt)
    assert np.array_equal(first_weights(further)["head.weight"], whole.weights()["head.weight"])
    assert is_tied(further.weights())


@pytest.mark.parametrize(("layers", "head_moves"), [("auto", True), (["head"], False)])
def test_tied_layers_freeze_together(layers, head_moves, tiny_gpt, fit):
    run = fit({"tricks.freeze.layers": layers}, tiny_gpt)
    before, after = first_weights(run), run.weights()
    moved = {key for key in after if (after[key] != before[key]).any()}
    tied = {"embed.weight", "head.weight"}
    assert moved == (tied if head_moves else after.keys() - tied)


def test_the_script_gives_tied_layers_the_rate_that_the_run_does(tiny_gpt, fit, tmp_path):
    run = fit({"tricks.layer_rates": True}, tiny_gpt)
    _, weights = run_script(export_script(run, tmp_path)[0])
    for key, expected in run.weights().items():
        np.testing.assert_allclose(weights[key], expected, atol=1e-5, err_msg=key)


@pytest.mark.slow
def test_two_ranks_train_a_tied_head_as_one_process_does(tiny_gpt, fit):
    base = tiny_gpt.with_values({"train.optimizer": "sgd"})
    alone = fit({"train.batch_size": 8}, base)
    shared = fit({"train.batch_size": 4, "tricks.ddp.ranks": 2}, base)
    assert_same_weights(alone, shared, within=1e-5)
    assert is_tied(shared.weights())
