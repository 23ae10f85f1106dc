"""SAM, against the papers' formulas written out by hand."""

import copy

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

from tests.support.runs import SGD, WITH_DROPOUT, assert_same_weights
from tests.support.scripts import export_script, run_script, run_short_script
from workbench_core.backend.tricks.sam import sam_passes
from workbench_core.spec.experiment import user_code

PLAIN_NODES = [node for node in WITH_DROPOUT if node["op"] not in ("dropout", "batch_norm")]


@pytest.mark.parametrize("adaptive", [False, True])
def test_the_gradient_is_that_of_the_worst_nearby_weights_and_nothing_else_changes(adaptive):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(4, 6), nn.BatchNorm1d(6), nn.Dropout(), nn.Linear(6, 3))
    inputs, labels = torch.randn(8, 4), torch.randint(3, (8,))

    def backward(module):
        module.zero_grad()
        F.cross_entropy(module(inputs), labels).backward()

    once = copy.deepcopy(model)
    torch.manual_seed(1)
    backward(once)
    uphill = copy.deepcopy(once)
    weights = nn.utils.parameters_to_vector(once.parameters()).detach()
    gradient = torch.cat([each.grad.flatten() for each in once.parameters()])
    size = weights.abs() if adaptive else 1
    step = 0.3 * size**2 * gradient / (size * gradient).norm()
    nn.utils.vector_to_parameters(weights + step, uphill.parameters())
    torch.manual_seed(1)
    backward(uphill)

    torch.manual_seed(1)
    for _ in sam_passes(model, 0.3, adaptive):
        backward(model)
    for ours, expected in zip(model.parameters(), uphill.parameters(), strict=True):
        torch.testing.assert_close(ours.grad, expected.grad)
    torch.testing.assert_close(model.state_dict(), once.state_dict(), rtol=0, atol=0)


OVERWRITING_MODEL = """
from torch import nn

class Net(nn.Module):
    def __init__(self, in_place=False):
        super().__init__()
        self.head = nn.Linear(28 * 28, 10)
        self.in_place = in_place

    def forward(self, images):
        return self.head((images.mul_(2) if self.in_place else images * 2).flatten(1))
"""


def test_the_second_pass_sees_the_same_batch_though_the_model_overwrites_it(fit, tmp_path):
    file = tmp_path / "net.py"
    file.write_text(OVERWRITING_MODEL)
    user_code.trust([file])
    settings = {"model.source": f"{file}:Net", "tricks.sam": True, "train.steps": 2}
    assert_same_weights(fit(settings | {"model.arguments": {"in_place": True}}), fit(settings))


@pytest.mark.slow
def test_micro_batches_and_ranks_take_the_step_of_one_large_batch(fit):
    settings = SGD | {"model.nodes": PLAIN_NODES, "train.steps": 3, "tricks.sam.rho": 0.5}
    whole = fit(settings | {"train.batch_size": 32})
    split = {"train.batch_size": 8, "tricks.accumulation.steps": 2, "tricks.ddp": True}
    assert_same_weights(fit(settings | split), whole, within=1e-6)
    with pytest.raises(AssertionError):
        assert_same_weights(fit(settings | {"tricks.sam": False}), whole, within=1e-4)


@pytest.mark.slow
def test_both_scripts_hold_it_with_the_scaler_clipping_and_mixed_micro_batches(fit, tmp_path):
    tricks = {"sam": {"adaptive": True}, "amp": {"dtype": "fp16"}, "clipping": True, "mixup": True}
    tricks |= {"accumulation": {"steps": 2}, "swa": {"start": 0.4}, "focal_loss": True}
    tricks["schedule"] = True
    run = fit(SGD | {"model.nodes": WITH_DROPOUT, "tricks": tricks})
    assert run.tricks["sam"]["effective"]
    losses, _ = run_script(export_script(run, tmp_path / "exact")[0])
    np.testing.assert_allclose(losses, run.curve("train/loss")[1], atol=1e-3)
    script, _ = export_script(run, tmp_path / "short", "short-script")
    scores, checkpoint = run_short_script(script)
    assert checkpoint["model"]["norm.num_batches_tracked"] == 2 * 7  # Once for each micro-batch.
    assert run_short_script(script, "--resume")[0] == scores  # It scores the saved average.


def test_an_overflow_in_the_first_pass_skips_the_update_and_spoils_nothing():
    model = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2))
    before = [weight.clone() for weight in model.parameters()]
    optimizer = torch.optim.SGD(model.parameters(), lr=1)
    scaler = torch.GradScaler("cpu")
    for factor, _ in zip([torch.inf, 1], sam_passes(model, 0.05, False), strict=True):
        optimizer.zero_grad()
        scaler.scale(factor * model(torch.eye(2)).square().sum()).backward()
    scaler.step(optimizer)
    torch.testing.assert_close(list(model.parameters()), before, rtol=0, atol=0)
    assert model[1].running_mean.isfinite().all()
