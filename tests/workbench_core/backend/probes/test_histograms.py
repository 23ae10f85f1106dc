"""Histograms of activations and gradients."""

from contextlib import nullcontext

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from workbench_core.backend.probes.eager_pass import probe_phase
from workbench_core.backend.probes.histogram import BINS, summarise
from workbench_core.backend.tasks.base import Loss, Phase


def test_nan_and_infinity_are_counted_and_not_binned():
    summary = summarise(torch.tensor([[0, 1, torch.nan, torch.inf]]))
    assert (summary["counts"].sum(), summary["nonfinite"]) == (2, 2)
    assert (summary["low"], summary["high"]) == (0, 1)
    assert summarise(torch.full((2, 2), torch.nan))["nonfinite"] == 4


@given(st.integers(0, 1000), st.sampled_from([torch.contiguous_format, torch.channels_last]))
def test_the_counts_equal_those_of_numpy(seed, layout):
    values = torch.randn(4, 5, 3, 3, generator=torch.Generator().manual_seed(seed))
    values[:, 2] = 0
    summary = summarise(values.contiguous(memory_format=layout))
    assert summary["counts"].tolist() == np.histogram(values.double(), BINS)[0].tolist()
    assert (summary["dead"], summary["zero"]) == pytest.approx((0.2, 0.2))


def test_a_large_tensor_is_sampled_across_all_its_channels():
    values = torch.arange(16.0).expand(32, 16, 16, 16).permute(0, 3, 1, 2)
    counts = summarise(values)["counts"]
    assert np.count_nonzero(counts) == 16 and np.ptp(counts[counts > 0]) <= 1


def test_an_in_place_relu_does_not_hide_the_layer_before_it():
    model = nn.Sequential(nn.Linear(1, 2, bias=False), nn.ReLU(inplace=True))
    model[0].weight.data = torch.tensor([[-1.0], [2.0]])
    phase = Phase("loss", ("main",), lambda models, x: Loss(3 * models["main"](x).sum(), 1))
    rows = probe_phase({"main": model}, phase, torch.ones(1, 1), nullcontext, loss_scale=1024)
    ranges = {name: (row["low"], row["high"]) for name, row in rows.items()}
    assert ranges["activations/0"] == (-1, 2) and ranges["activations/1"] == (0, 2)
    assert ranges["gradients/0"] == (0, 3) and ranges["gradients/1"] == (3, 3)
    assert model[0].weight.grad is None and not model[0]._forward_hooks
