"""Winograd convolutions, against torch's own."""

import copy

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from tests.support.runs import SGD, WITH_WIDE_CONVOLUTION
from workbench_core.backend.tricks.winograd_convolution import use_winograd

WIDE = SGD | {"model.nodes": WITH_WIDE_CONVOLUTION, "train.steps": 3}


def converted(layer, largest_map=32):
    model = nn.Sequential(copy.deepcopy(layer))
    use_winograd(model, ["0"], largest_map)
    return model[0]


@settings(max_examples=40)
@given(
    size=st.tuples(st.integers(1, 32), st.integers(1, 32)),
    padding=st.sampled_from([0, 1, 2, (0, 1), (2, 0), "same", "valid"]),
    bias=st.booleans(),
    layout=st.sampled_from([torch.contiguous_format, torch.channels_last]),
)
def test_outputs_gradients_and_errors_are_those_of_a_plain_layer(size, padding, bias, layout):
    torch.manual_seed(0)
    plain = nn.Conv2d(3, 4, 3, padding=padding, bias=bias, dtype=torch.float64)
    plain.to(memory_format=layout)
    fast = converted(plain)
    x = torch.randn(2, 3, *size, dtype=torch.float64).to(memory_format=layout).requires_grad_()
    try:
        expected = plain(x)
    except RuntimeError:
        with pytest.raises(RuntimeError, match="Kernel size can't be greater"):
            fast(x)
        return
    output = fast(x).relu_()
    assert fast.takes(x) and output.is_contiguous(memory_format=layout)
    torch.testing.assert_close(output, expected.relu_())
    torch.testing.assert_close(
        torch.autograd.grad(output.square().sum(), [x, *fast.parameters()]),
        torch.autograd.grad(expected.square().sum(), [x, *plain.parameters()]),
    )


def test_evaluation_large_maps_and_autocast_get_the_plain_convolution():
    plain, x = nn.Conv2d(8, 8, 3), torch.randn(2, 8, 8, 8)
    assert not torch.equal(converted(plain)(x), plain(x))
    assert torch.equal(converted(plain).eval()(x), plain(x))
    assert torch.equal(converted(plain, largest_map=7)(x), plain(x))
    with torch.autocast("cpu"):
        assert torch.equal(converted(plain)(x), plain(x))


def test_a_run_has_the_plain_losses_and_counts_its_multiplications(fit):
    run = fit(WIDE | {"tricks.winograd": True})
    np.testing.assert_allclose(
        run.curve("train/loss")[1], fit(WIDE).curve("train/loss")[1], rtol=1e-4
    )
    evidence = run.tricks["winograd"]["evidence"]
    # A map of 7x7 is cut into 2x2 tiles of 4x4 outputs, which take 6x6 products each.
    assert evidence["share_of_multiplications"] == pytest.approx(4 * 36 / (9 * 49))
    assert evidence["convolutions"] == 1 and 0 < evidence["largest_relative_error"] < 1e-5


@pytest.mark.parametrize(
    ("tricks", "reason"),
    [
        ({"winograd": {"largest_map": 6}}, "6x6 or smaller"),
        ({"winograd": {"fewest_channels": 49}}, "at least 49 channels"),
        ({"winograd": True, "amp": {"dtype": "bf16"}}, "Switch mixed precision off"),
    ],
)
def test_it_says_why_it_has_no_effect(fit, tricks, reason):
    status = fit(WIDE | {"tricks": tricks, "train.steps": 1}).tricks["winograd"]
    assert not status["effective"] and reason in status["evidence"]["reason"]


@pytest.mark.slow
@pytest.mark.usefixtures("traced_graph_runs")
@pytest.mark.filterwarnings("ignore:Dynamo detected a call")  # It traces through the cache.
def test_it_compiles_into_one_graph(fit):
    run = fit(WIDE | {"tricks": {"winograd": True, "compile": True}})
    assert run.tricks["winograd"]["effective"] and run.tricks["compile"]["evidence"]["graphs"] == 1
    assert not run.warnings
