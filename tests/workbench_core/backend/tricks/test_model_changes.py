"""Stochastic depth, zero-initialised residual branches and BlurPool, against their references."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from tests.support.runs import RESIDUAL, assert_same_run, first_weights
from workbench_core import open_run
from workbench_core.backend.engine.session import Session
from workbench_core.backend.export.model_files import export_trained
from workbench_core.backend.inference.trained import TrainedModel
from workbench_core.backend.models.build import build_model
from workbench_core.backend.models.data_flow import record_data_flow
from workbench_core.backend.models.residual import residual_branches
from workbench_core.backend.tricks.blurring import blur_layers
from workbench_core.backend.tricks.stochastic_depth import drop_branch
from workbench_core.errors import InputError
from workbench_core.spec.experiment import user_code

SHORT = {"model.nodes": RESIDUAL, "train.steps": 2}


def branch_ends(model, *shape):
    """For each branch, the module at which it is dropped and the layer that starts at zero."""
    branches = residual_branches(record_data_flow(model.eval(), (torch.randn(2, *shape),)))
    return [(branch.module_to_scale()[0], branch.layer_to_zero()) for branch in branches]


def test_the_layers_that_start_at_zero_are_those_that_torchvision_zeroes():
    from torchvision.models.resnet import Bottleneck, ResNet

    model = ResNet(Bottleneck, [2, 1, 1, 1], zero_init_residual=True, width_per_group=2)
    zeroed = [
        name
        for name, layer in model.named_modules()
        if isinstance(layer, nn.BatchNorm2d) and not layer.weight.any()
    ]
    assert branch_ends(model, 3, 16, 16) == [(name, name) for name in zeroed] != []


class Sums(nn.Module):
    """Its `forward` is the given function of the module and the input."""

    def __init__(self, function):
        super().__init__()
        self.function = function
        self.f, self.g, self.h = (nn.Linear(3, 3) for _ in range(3))
        self.same = nn.Identity()
        self.attention = nn.MultiheadAttention(3, 1, batch_first=True)

    def forward(self, x):
        return self.function(self, x)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda m, x: x + m.f(x) if x.sum() < 1e9 else x, [("f", "f")]),  # torch.fx fails on this.
        (lambda m, x: m.f(m.same(x)) + x, [("f", "f")]),
        (lambda m, x: m.h(x) + 0.1 * m.g(m.f(x)), [("g", "g")]),
        (lambda m, x: m.f(x) + m.g(x) + x, [("f", "f"), ("g", "g")]),
        (lambda m, x: x + m.f(x).relu(), [("f", None)]),  # Zeros would never get a gradient.
        (lambda m, x: x + m.attention(x, x, x)[0], [("attention", "attention.out_proj")]),
        (lambda m, x: x + m.g(x + m.f(x)), [("f", "f")]),
        (lambda m, x: m.f(x) + m.g(x), []),
        (lambda m, x: m.f(x) + torch.ones(3), []),
        (lambda m, x: (x + (deep := m.f(x))) * m.g(deep), []),
    ],
)
def test_branches_are_found_in_any_code(function, expected):
    assert branch_ends(Sums(function), 5, 3) == expected


def test_a_branch_is_dropped_as_torchvision_drops_it_even_if_its_last_layer_is_frozen():
    from torchvision.ops import stochastic_depth

    model, x = Sums(lambda m, x: x + m.f(x)), torch.randn(64, 3)
    branch = model.f(x)
    drop_branch(model, "f", 0.3)
    model.f.eval()
    torch.manual_seed(0)
    expected = x + stochastic_depth(branch, 0.3, "row")
    torch.manual_seed(0)
    assert torch.equal(model(x), expected)
    assert torch.equal(model.eval()(x), x + branch)


@pytest.mark.slow
def test_blurred_layers_equal_timms():
    from timm.layers import BlurPool2d

    x = torch.randn(2, 3, 9, 12)
    model = nn.Sequential(nn.MaxPool2d(3, 2, 1), nn.Conv2d(3, 4, 1, stride=2))
    expected = model[1](BlurPool2d(3, stride=1)(BlurPool2d(3)(nn.MaxPool2d(3, 1, 1)(x))))
    keys = list(model.state_dict())
    for _ in range(2):  # Converting twice does not blur twice.
        blur_layers(model, ["0", "1"])
    torch.testing.assert_close(model(x), expected)
    assert list(model.state_dict()) == keys


@settings(max_examples=60)
@given(st.integers(1, 4), st.integers(2, 4), st.integers(0, 2), st.booleans(), st.integers(0, 6))
def test_a_blurred_pool_keeps_its_shape(kernel, stride, padding, ceil_mode, spare):
    model = nn.Sequential(
        nn.MaxPool2d(kernel, stride, min(padding, kernel // 2), 1, False, ceil_mode)
    )
    x = torch.ones(1, 2, kernel + spare, kernel + 3)
    expected = model(x)
    blur_layers(model, ["0"])
    assert torch.equal(model(x), expected)


def test_whatever_rebuilds_a_blurred_run_gets_the_blur(fit, tmp_path):
    run = fit(SHORT | {"tricks.blur_pool": True})
    x = torch.randn(3, 1, 28, 28)
    sharp = build_model(run.experiment.models["main"].nodes, (1, 28, 28), 10, 0).eval()
    sharp.load_state_dict({key: torch.as_tensor(each) for key, each in run.weights().items()})
    without = sharp(x)
    blur_layers(sharp, ["conv2"])
    expected = sharp(x)
    assert not torch.allclose(expected, without, atol=1e-3)
    fresh = build_model(run.experiment.models["main"].nodes, (1, 28, 28), 10, 1)
    for model in (TrainedModel.load(run.path).model, run.model(), run.model(into=fresh)):
        torch.testing.assert_close(model(x), expected)
    assert "BlurPool" in export_trained(run.path, "safetensors", tmp_path / "weights.safetensors")

    tuning = SHORT | {"model.pretrained": run.path}
    tuned, stopped = fit(tuning), fit(tuning, stop_at=1)
    assert tuned.tricks["blur_pool"]["effective"] and "is switched on" in " ".join(tuned.warnings)
    Session(stopped.path).resume()
    assert_same_run(open_run(stopped.path), tuned)


def test_branches_start_at_zero_and_learn_unless_they_are_pretrained(fit):
    tricks = {"tricks.zero_init_residual": True, "tricks.stochastic_depth": True}
    run = fit(SHORT | tricks)
    assert not first_weights(run)["branch.weight"].any() and run.weights()["branch.weight"].any()
    assert run.tricks["zero_init_residual"]["evidence"] == {"branches": 1, "branches_at_zero": 1}
    assert run.tricks["stochastic_depth"]["effective"]

    tuned = fit(SHORT | tricks | {"model.pretrained": run.path}, stop_at=1)
    np.testing.assert_array_equal(
        first_weights(tuned)["branch.weight"], run.weights()["branch.weight"]
    )
    Session(tuned.path).resume()
    status = open_run(tuned.path).tricks["zero_init_residual"]
    assert not status["effective"] and "pretrained" in status["evidence"]["reason"]


OWN_MODEL = """
import torch.nn.functional as F
from torch import nn
from torchvision.ops import StochasticDepth

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Conv2d(1, 1, 1), nn.Conv2d(1, 1, 1)
        self.skip = StochasticDepth(0.0, "row")
        self.head = nn.Linear(14 * 14, 10)

    def forward(self, x):
        x = x + self.first(x)
        x = x + self.skip(self.second(x))
        return self.head(F.max_pool2d(x, 2).flatten(1))
"""


def test_rates_grow_with_depth_and_what_cannot_be_blurred_is_named(fit, tmp_path):
    file = tmp_path / "net.py"
    file.write_text(OWN_MODEL)
    user_code.trust([file])
    tricks = {"stochastic_depth": {"rate": 0.4}, "blur_pool": True}
    run = fit({"model.source": f"{file}:Net", "train.steps": 1, "tricks": tricks})
    assert run.tricks["stochastic_depth"]["evidence"] == {
        "branches": 2,
        "lowest_rate": 0.2,
        "highest_rate": 0.4,
        "models_own_layers": 1,
    }
    assert "F.max_pool2d" in run.tricks["blur_pool"]["evidence"]["reason"]


def test_a_model_that_cannot_be_watched_is_refused_with_the_reason(fit, tmp_path):
    file = tmp_path / "picky.py"
    check = "assert self.training or not x.any(), 'not in eval mode'"
    file.write_text(OWN_MODEL.replace("x = x + self.first(x)", check))
    user_code.trust([file])
    with pytest.raises(InputError, match=r"cannot be found.*not in eval mode"):
        fit({"model.source": f"{file}:Net", "tricks.stochastic_depth": True})
