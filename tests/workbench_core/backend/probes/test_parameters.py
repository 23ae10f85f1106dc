"""The weights, gradients and updates that a probe records are those of the real step."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional

import workbench_core as tb
from tests.support.runs import assert_same_run, first_weights
from workbench_core.backend.engine.session import Session
from workbench_core.backend.probes import parameters
from workbench_core.backend.probes.parameters import ParameterProbe, parameters_of
from workbench_core.store.contents import RunContents
from workbench_core.store.parameters import ParameterProbes
from workbench_core.store.run import read_contents

NODES = [
    {"id": "flat", "op": "flatten"},
    {"id": "hidden", "op": "linear", "out_features": 4},
    {"id": "tanh", "op": "tanh"},
    {"id": "head", "op": "linear"},
]
RATE = 0.05
ONE_STEP = {
    "model.nodes": NODES,
    "train.optimizer": "sgd",
    "train.weight_decay": 0.0,
    "train.lr": RATE,
    "train.steps": 1,
    "train.threads": 1,
    "tricks.histograms": True,
}


def table_of(run):
    return read_contents(run.path).tables["parameters"]


def by_name(table, column, step):
    rows = table["step"] == step
    return dict(zip(np.char.decode(table["name"][rows]), table[column][rows], strict=True))


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"tricks.accumulation": True, "train.batch_size": 8},
        {"tricks.clipping.limit": 0.1},
        {"tricks.amp.dtype": "fp16", "train.batch_size": 200},
        {"tricks.amp.dtype": "fp16", "train.batch_size": 200, "tricks.fused_optimizer": True},
        pytest.param({"tricks.ddp.ranks": 2}, marks=pytest.mark.slow),
        pytest.param({"tricks.compile": True}, marks=pytest.mark.exhaustive),
    ],
    ids=["plain", "accumulation", "clipping", "fp16", "fp16-fused", "ddp", "compile"],
)
def test_the_sizes_are_those_that_the_saved_weights_imply(fit, settings):
    """In its first step, SGD moves each weight by the rate times its gradient."""
    run = fit(ONE_STEP | settings)
    table, before, after = table_of(run), first_weights(run), run.weights()
    assert list(by_name(table, "norm", 1)) == list(before)
    for row, name in enumerate(before):
        moved = np.linalg.norm(after[name] - before[name])
        assert moved > 0
        assert table["update"][row] == pytest.approx(moved, rel=1e-4)
        assert table["gradient"][row] == pytest.approx(moved / RATE, rel=1e-3)
        assert table["norm"][row] == pytest.approx(np.linalg.norm(before[name]), rel=1e-5)
        counts, _ = np.histogram(before[name].astype(float), 48)
        assert table["counts"][row].tolist() == counts.tolist()


def test_a_frozen_layer_has_weights_but_no_sizes_and_lookahead_counts(fit):
    lookahead = {"every": 1, "decay": 0.5, "growing": False}
    run = fit(ONE_STEP | {"tricks.freeze.layers": ["hidden"], "tricks.lookahead": lookahead})
    table = table_of(run)
    sizes = ParameterProbes(table).layer_sizes()
    assert sizes.layers == ["hidden", "head"] and table["counts"][0].sum() == 4 * 784
    assert np.isnan(sizes.gradient[0, 0]) and np.isnan(sizes.update[0, 0])
    before, after = (
        np.r_[weights["head.weight"].ravel(), weights["head.bias"]]
        for weights in (first_weights(run), run.weights())
    )
    moved = np.linalg.norm(after - before)
    assert sizes.update[0, 1] == pytest.approx(moved / np.linalg.norm(before), rel=1e-4)
    assert sizes.gradient[0, 1] == pytest.approx(2 * moved / RATE, rel=1e-3)


def test_a_short_run_has_several_probes_and_resumes_with_the_same(fit):
    settings = ONE_STEP | {"train.steps": 32, "train.optimizer": "adamw"}
    run, stopped = fit(settings), fit(settings, stop_at=12)
    Session(stopped.path).resume()
    assert_same_run(run, fit(settings | {"tricks.histograms": False}))
    steps = [1, 5, 10, 15, 20, 25, 30]
    assert read_contents(run.path).tables["histograms/activations/head"]["step"].tolist() == steps
    assert ParameterProbes(table_of(run)).steps.tolist() == steps
    np.testing.assert_equal(table_of(stopped).columns(), table_of(run).columns())


def test_a_probe_waits_for_a_step_in_which_both_models_of_a_gan_train(fit):
    generator = [
        {"id": "out", "op": "linear", "out_features": 784},
        {"id": "image", "op": "reshape", "shape": [1, 28, 28]},
    ]
    critic = [NODES[0], {"id": "out", "op": "linear", "out_features": 1}]
    run = fit(
        {
            "task": "gan",
            "task_options": {"noise": 4, "critic_steps": 3},
            "models": {"generator": {"nodes": generator}, "discriminator": {"nodes": critic}},
            "train.steps": 8,
            "tricks.histograms.every": 5,
        }
    )
    sizes = ParameterProbes(table_of(run)).layer_sizes()
    assert sizes.steps.tolist() == [1, 7]
    assert set(sizes.layers) == {"generator.out", "discriminator.out"}
    assert (sizes.gradient > 0).all() and (sizes.update > 0).all()


def test_an_ordinary_step_on_a_gpu_never_waits_for_a_probe(stand_in_gpu, fit, monkeypatch):
    settings = ONE_STEP | {"train.steps": 4}
    on_cpu = table_of(fit(settings))
    for most_bytes in (2**30, 0):  # With 0, the earlier weights are kept on the host.
        monkeypatch.setattr(parameters, "_MOST_BYTES_COPIED_ON_DEVICE", most_bytes)
        on_gpu = table_of(fit(settings | {"train.device": "cuda"}))
        assert not stand_in_gpu.step_cost().waits
        for column in ("norm", "gradient", "update"):
            np.testing.assert_allclose(on_gpu[column], on_cpu[column], rtol=1e-4)


@given(st.integers(-30, 30), st.sampled_from([torch.float32, torch.bfloat16, torch.float64]))
def test_a_gradient_of_any_size_keeps_its_norm(exponent, dtype):
    model = nn.Linear(2, 2, bias=False, dtype=dtype)
    model.weight.grad = torch.full_like(model.weight, 10.0**exponent)
    optimizer = torch.optim.SGD(model.parameters())
    probe = ParameterProbe(parameters_of({"main": model}))
    probe.before_update(optimizer)
    probe.read_gradients(optimizer)
    probe.after_update(optimizer)
    sizes = ParameterProbes(RunContents([probe.rows(1)]).tables["parameters"]).layer_sizes()
    assert sizes.gradient[0, 0] == pytest.approx(2 * 10.0**exponent, rel=0.01, abs=0)


def own_loop(out, style):
    """Trains two parts with an optimizer each. Returns each step's true sizes, and the weights."""
    torch.manual_seed(0)
    model = nn.Sequential(nn.Embedding(5, 3, sparse=True), nn.Linear(3, 3), nn.Linear(3, 2))
    model[1].requires_grad_(False)
    optimizers = [
        torch.optim.SGD(model[0].parameters(), 0.1),
        # Its kernel overwrites the gradients, so they must be read before it runs.
        torch.optim.SGD(model[2].parameters(), 0.1, 0.9, nesterov=True, foreach=True),
    ]
    if style == "fused scaler":
        optimizers[1] = torch.optim.AdamW(model[2].parameters(), fused=True)
    scaler = torch.GradScaler("cpu", init_scale=1024, enabled="scaler" in style)
    watcher = tb.watch(model, out, probe_every=1) if out else None
    trained = {name: each for name, each in model.named_parameters() if each.requires_grad}
    truth = {}

    def backward(step):
        model.zero_grad()
        for tokens in torch.randint(5, (2, 6)):
            loss = functional.cross_entropy(model(tokens), tokens % 2)
            overflows = step == 2 and scaler.is_enabled()
            scaler.scale(loss * (torch.inf if overflows else 1)).backward()
        for name, each in trained.items():
            truth["gradient", step, name] = each.grad.to_dense().norm() / scaler.get_scale()

    for step in (1, 2, 3):
        before = {name: each.detach().clone() for name, each in trained.items()}
        if style == "closure":
            optimizers[1].step(lambda step=step: backward(step))
            optimizers[0].step()
        else:
            backward(step)
            for optimizer in optimizers:
                scaler.step(optimizer)
            scaler.update()
        for name, each in trained.items():
            truth["update", step, name] = (each.detach() - before[name]).norm()
        if watcher:
            watcher.log(step, {"loss": 0})
    if watcher:
        watcher.close()
    return truth, model.state_dict()


@pytest.mark.parametrize("style", ["plain", "closure", "scaler", "fused scaler"])
def test_a_watched_loop_records_its_own_sizes_and_is_unchanged(tmp_path, style):
    truth, weights = own_loop(None, style)
    _, watched_weights = own_loop(tmp_path / "run.h5", style)
    torch.testing.assert_close(watched_weights, weights, rtol=0, atol=0)
    contents = read_contents(tmp_path / "run.h5")
    assert contents.events("warning") == []
    table = contents.tables["parameters"]
    for (column, step, name), value in truth.items():
        recorded = by_name(table, column, step)
        if step == 2 and "scaler" in style:
            assert np.isnan(recorded.get(name, np.nan))
        else:
            assert recorded[name] == pytest.approx(float(value), rel=1e-5)
            assert np.isnan(recorded["1.weight"])
