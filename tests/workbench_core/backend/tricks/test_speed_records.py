"""Whitening, Dirac, the rate of biases and Lookahead, each against a reference written here."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional

from tests.support.runs import SGD, WITH_DROPOUT, first_weights
from workbench_core.backend.data.dataset import dataset_of
from workbench_core.backend.tricks.dirac import start_as_identity
from workbench_core.backend.tricks.whitening_filters import patch_covariance, whiten
from workbench_core.store.checkpoints import list_checkpoints

CNN = {"model.nodes": WITH_DROPOUT}
EVERY_CHECKPOINT = {"train.checkpoint_seconds": 0, "train.keep_checkpoints": 20}


def weights_by_step(run):
    return {each.step: each.read()["models"]["main"] for each in list_checkpoints(run.path)}


@settings(max_examples=15)
@given(st.integers(1, 3), st.integers(1, 3), st.integers(1, 2), st.integers(1, 60))
def test_whitened_outputs_are_uncorrelated_at_any_size(channels, kernel, stride, width):
    images = torch.randn(8, channels, 9, 9, generator=torch.Generator().manual_seed(0)).cumsum(3)
    layer = nn.Conv2d(channels, width, kernel, stride, padding=1)
    covariance = patch_covariance(layer, layer, images.split(3))
    patches = functional.unfold(images, kernel, padding=1, stride=stride).transpose(0, 1).flatten(1)
    expected = patches @ patches.T / patches.shape[1]
    torch.testing.assert_close(covariance.float(), expected)

    whiten(layer, covariance, epsilon=1e-8)
    outputs = layer(images).detach().transpose(0, 1).flatten(1)
    half = (width + 1) // 2
    torch.testing.assert_close(outputs[half:], -outputs[: width - half])
    for one_set in outputs[:half].split(len(patches)):
        products = one_set @ one_set.T / outputs.shape[1]
        torch.testing.assert_close(products, torch.eye(len(one_set)), atol=1e-3, rtol=0)
    strongest_variance = 1 / layer.weight[0].square().sum().item()
    assert strongest_variance == pytest.approx(np.linalg.eigvalsh(expected)[-1], rel=1e-3)


@pytest.mark.parametrize("train_bias", [True, False])
def test_whitening_uses_only_training_images_and_then_stays_frozen(fit, small, train_bias):
    options = {"epsilon": 0.01, "train_bias": train_bias}
    run = fit(CNN | {"tricks.whitening": options, "train.steps": 2})
    dataset = dataset_of(small)
    images = np.stack([dataset.read(index) for index in dataset.train]).reshape(-1, 1, 28, 28)
    patches = functional.unfold(torch.tensor(images / 255), 3, padding=1, stride=2)
    patches = patches.transpose(1, 2).reshape(-1, 9).numpy()
    _, singular_values, patterns = np.linalg.svd(patches, full_matrices=False)
    expected = patterns[:2] / np.sqrt(singular_values[:2, None] ** 2 / len(patches) + 0.01)

    filters = run.weights()["conv.weight"].reshape(4, 9)
    np.testing.assert_allclose(np.abs(filters[:2]), np.abs(expected), atol=1e-4)
    np.testing.assert_array_equal(run.weights()["conv.weight"], first_weights(run)["conv.weight"])
    with_gradient = list_checkpoints(run.path)[-1].read()["with_gradient"]
    assert 0 not in with_gradient and (1 in with_gradient) == train_bias
    assert "keeps the 2 strongest of a patch's 9 patterns" in run.warnings[0]


def test_whitening_and_dirac_spare_pretrained_weights(fit):
    earlier = fit(CNN | {"train.steps": 1})
    tricks = {"whitening": True, "dirac": True}
    run = fit(CNN | {"train.steps": 1, "model.pretrained": str(earlier.path), "tricks": tricks})
    for name in tricks:
        assert "pretrained" in run.tricks[name]["evidence"]["reason"]
    for key, values in earlier.weights().items():
        np.testing.assert_array_equal(first_weights(run)[key], values)


def test_whitened_filters_outlast_dirac_and_a_thaw(fit):
    nodes = [
        {"id": "conv", "op": "conv2d", "out_channels": 2},
        {"id": "flatten", "op": "flatten"},
        {"id": "head", "op": "linear"},
    ]
    freeze = {"layers": ["conv"], "thaw": {"conv": 2}}
    tricks = {"whitening": True, "dirac": True, "freeze": freeze}
    run = fit({"model.nodes": nodes, "tricks": tricks, "train.steps": 2})
    first, last = first_weights(run), run.weights()
    np.testing.assert_array_equal(last["conv.weight"], first["conv.weight"])
    assert (last["conv.bias"] != first["conv.bias"]).all()
    assert any("'conv' do not thaw" in warning for warning in run.warnings)
    assert not run.tricks["dirac"]["effective"]
    assert "overwritten" in run.tricks["dirac"]["evidence"]["reason"]


def test_whitening_says_so_if_its_trial_pass_fails(fit, monkeypatch):
    def fail(*arguments):
        raise AssertionError("This model only trains.")

    monkeypatch.setattr("workbench_core.backend.tricks.whitening.first_call", fail)
    run = fit(CNN | {"train.steps": 1, "tricks.whitening": True})
    assert "trial pass" in run.tricks["whitening"]["evidence"]["reason"]


@pytest.mark.parametrize("groups", [1, 2])
def test_a_dirac_convolution_passes_its_input_on_and_keeps_its_other_filters(groups):
    layer = nn.Conv2d(4, 8, 3, padding=1, groups=groups)
    images = torch.randn(2, 4, 5, 5)
    before = layer(images).unflatten(1, (groups, 2, -1))
    start_as_identity(layer)
    after = layer(images).unflatten(1, (groups, 2, -1))
    torch.testing.assert_close(after[:, :, 0].flatten(1, 2), images)
    torch.testing.assert_close(after[:, :, 1], before[:, :, 1])


@pytest.mark.parametrize("keep_decay", [True, False])
def test_the_factors_of_biases_multiply_those_of_layers(fit, keep_decay):
    """SGD's first step is the rate times the sum of the gradient and the decay."""
    base = CNN | SGD | {"train.steps": 1, "train.weight_decay": 0.5}
    factors = {"biases": 2, "norm_biases": 8, "norm_scales": 3, "keep_decay": keep_decay}
    tricks = {"bias_rate": factors, "layer_rates": {"factors": {"head": 5}}}
    plain, faster = fit(base), fit(base | {"tricks": tricks})
    expected = {"conv2.weight": (1, 1), "conv2.bias": (1, 2), "head.bias": (5, 2)}
    expected |= {"norm.bias": (1, 8), "norm.weight": (1, 3)}
    for key, (of_layer, of_role) in expected.items():
        start = first_weights(plain)[key]
        shrinking = 0.05 * 0.5 * start
        descent = start - plain.weights()[key] - shrinking
        step = of_layer * (of_role * descent + (1 if keep_decay else of_role) * shrinking)
        np.testing.assert_allclose(start - faster.weights()[key], step, atol=1e-5, err_msg=key)


@pytest.mark.parametrize(
    ("options", "steps", "decay"),
    [
        ({"every": 2, "decay": 0.7}, 2, 0.7),
        ({"every": 2, "decay": 0.8, "growing": True}, 4, 0.8 * (2 / 4) ** 3),
        ({"every": 9, "decay": 0.7, "buffers": False}, 2, 0.7),  # Only the last update is due.
    ],
)
def test_lookahead_takes_back_its_share_of_the_way(fit, options, steps, decay):
    plain = fit(CNN | {"train.steps": 2})
    run = fit(CNN | EVERY_CHECKPOINT | {"train.steps": steps, "tricks.lookahead": options})
    start, pulled_back = first_weights(plain), weights_by_step(run)[2]
    for key, ahead in plain.weights().items():
        is_left_alone = "num_batches" in key or ("running" in key and "buffers" in options)
        expected = ahead if is_left_alone else decay * start[key] + (1 - decay) * ahead
        np.testing.assert_allclose(pulled_back[key], expected, atol=1e-6, err_msg=key)


def test_lookahead_that_is_switched_on_later_starts_from_the_weights_of_that_step(fit, small):
    table = small.with_values(CNN | EVERY_CHECKPOINT | {"train.steps": 3}).to_table()
    plain = weights_by_step(fit(base=type(small).from_table(table)))
    table["changes"] = [{"step": 2, "set": {"tricks.lookahead": True}}]
    run = fit(base=type(small).from_table(table))
    expected = (plain[2]["head.weight"] + plain[3]["head.weight"]) / 2
    np.testing.assert_allclose(run.weights()["head.weight"], expected, atol=1e-6)


def test_lookahead_stays_out_of_a_schedule_free_run(fit):
    run = fit(
        CNN | {"train.optimizer": "schedule_free", "train.steps": 1, "tricks.lookahead": True}
    )
    assert "schedule-free" in run.tricks["lookahead"]["evidence"]["reason"]


@pytest.mark.slow
def test_two_ranks_get_the_filters_that_one_process_gets(fit):
    tricks = dict.fromkeys(["ddp", "whitening", "dirac", "bias_rate", "tta", "channels_last"], True)
    values = CNN | {"train.steps": 3, "tricks": tricks | {"lookahead": {"every": 3}}}
    whole = fit(values)
    assert all(whole.tricks[name]["effective"] for name in values["tricks"])
    alone = fit(CNN | {"tricks.whitening": True, "train.steps": 1})
    np.testing.assert_allclose(
        whole.weights()["conv.weight"], alone.weights()["conv.weight"], atol=1e-4
    )
