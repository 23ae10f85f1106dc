"""Each optimizer matches its reference implementation, or its paper's formula, step for step."""

import copy
from functools import partial

import pytest
import schedulefree
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from workbench_core.backend.optim.evaluation_weights import evaluation_weights
from workbench_core.backend.optim.factory import make_optimizer, names_of_ends
from workbench_core.backend.optim.muon import orthogonalise
from workbench_core.spec.catalog.optimizers import OPTIMIZERS
from workbench_core.spec.experiment.sections import TrainOptions

RATE, MOMENTUM, DECAY = 0.01, 0.8, 0.1


def newton_schulz(matrix, steps):
    """The iteration as it was published, in double precision."""
    x = matrix.double() / matrix.double().norm()
    for _ in range(steps):
        gram = x @ x.T
        x = 3.4445 * x + (-4.775 * gram + 2.0315 * gram @ gram) @ x
    return x.float()


class Lamb(torch.optim.Optimizer):
    """Algorithm 2 of You et al., after NVIDIA's clipping of all gradients to a total norm."""

    def __init__(self, weights, beta2, eps, max_grad_norm):
        super().__init__(weights, {})
        self.beta2, self.eps, self.limit, self.steps = beta2, eps, max_grad_norm, 0

    @torch.no_grad()
    def step(self):
        self.steps += 1
        weights = self.param_groups[0]["params"]
        nn.utils.clip_grad_norm_(weights, self.limit)
        for weight in weights:
            mean, square = self.state.get(weight, (0, 0))
            mean = MOMENTUM * mean + (1 - MOMENTUM) * weight.grad
            square = self.beta2 * square + (1 - self.beta2) * weight.grad**2
            self.state[weight] = mean, square
            root = (square / (1 - self.beta2**self.steps)).sqrt()
            update = mean / (1 - MOMENTUM**self.steps) / (root + self.eps) + DECAY * weight
            weight -= RATE * weight.norm() / update.norm() * update


def lion(weights, beta2):
    from lion_pytorch import Lion

    return Lion(weights, RATE, (MOMENTUM, beta2), DECAY)


def with_betas(kind):
    return lambda weights, beta2, **others: kind(
        weights, RATE, (MOMENTUM, beta2), weight_decay=DECAY, **others
    )


ADAM = {"beta2": 0.9, "eps": 0.01}
SHARED = {"lr": RATE, "weight_decay": DECAY}
REFERENCES = {
    "sgd": ({"nesterov": True}, partial(torch.optim.SGD, momentum=MOMENTUM, **SHARED)),
    "adam": (ADAM, with_betas(torch.optim.Adam)),
    "adamw": (ADAM, with_betas(torch.optim.AdamW)),
    "rmsprop": (
        {"alpha": 0.9, "eps": 0.01, "centered": True},
        partial(torch.optim.RMSprop, momentum=MOMENTUM, **SHARED),
    ),
    "adafactor": ({"beta2_decay": -0.5, "d": 1.1}, partial(torch.optim.Adafactor, **SHARED)),
    "lion": ({"beta2": 0.5}, lion),
    "lamb": (ADAM | {"max_grad_norm": 2.0}, Lamb),
}


@pytest.fixture
def model():
    """Only its weights are used: a table, a wide convolution, a tall matrix and a head."""
    torch.manual_seed(0)
    layers = nn.Embedding(6, 4), nn.Conv2d(4, 8, 3), nn.Linear(8, 20), nn.Linear(20, 5)
    return nn.Sequential(*layers).to(memory_format=torch.channels_last)


def ours(model, name, options):
    table = {"optimizer": name, "optimizer_options": options, "momentum": MOMENTUM, **SHARED}
    groups = [{"params": list(model.parameters())}]
    return make_optimizer(TrainOptions.parse(table, "train"), {"main": model}, groups, {})


def steps_with_equal_gradients(model, twin, count=8):
    for _ in range(count):
        for weight, other in zip(model.parameters(), twin.parameters(), strict=True):
            weight.grad = torch.randn_like(weight)
            other.grad = weight.grad.clone()
        yield


def assert_same_weights(model, twin, within=1e-6):
    torch.testing.assert_close(model.state_dict(), twin.state_dict(), rtol=0, atol=within)


def test_every_optimizer_has_a_reference():
    assert set(OPTIMIZERS.names()) == {*REFERENCES, "muon", "schedule_free"}


@pytest.mark.parametrize("name", REFERENCES)
def test_it_matches_its_reference(model, name):
    options, make_reference = REFERENCES[name]
    twin = copy.deepcopy(model)
    optimizer, reference = ours(model, name, options), make_reference(twin.parameters(), **options)
    for _ in steps_with_equal_gradients(model, twin):
        optimizer.step()
        reference.step()
        assert_same_weights(model, twin)


def test_schedule_free_matches_the_version_that_stores_all_three_sequences(model):
    options = ADAM | {"warmup_steps": 3}
    twin = copy.deepcopy(model)
    optimizer = ours(model, "schedule_free", options)
    reference = with_betas(schedulefree.AdamWScheduleFreeReference)(twin.parameters(), **options)
    reference.train()
    for _ in steps_with_equal_gradients(model, twin):
        optimizer.step()
        reference.step()
        reference.eval()
        with evaluation_weights(optimizer):
            assert_same_weights(model, twin, 1e-5)
        reference.train()


@pytest.mark.parametrize(
    "options", [{"scale": "adamw", "nesterov": True}, {"scale": "original", "nesterov": False}]
)
def test_muon_matches_timms_with_adamw_for_the_rest(model, options, monkeypatch):
    from timm.optim import muon

    in_float32 = partial(muon.zeropower_via_newtonschulz, dtype=torch.float32)
    monkeypatch.setattr(muon, "zeropower_via_newtonschulz", in_float32)
    twin = copy.deepcopy(model)
    optimizer = ours(model, "muon", options | ADAM | {"matrix_lr_factor": 3, "beta1": 0.7})
    matrices = muon.Muon(
        [twin[1].weight, twin[2].weight],
        lr=3 * RATE,
        weight_decay=DECAY,
        momentum=MOMENTUM,
        nesterov=options["nesterov"],
        ns_coefficients="original",
        adjust_lr_fn=options["scale"].replace("adamw", "match_rms_adamw"),
    )
    others = [twin[0].weight, twin[1].bias, twin[2].bias, *twin[3].parameters()]
    rest = torch.optim.AdamW(others, betas=(0.7, 0.9), eps=0.01, **SHARED)
    for _ in steps_with_equal_gradients(model, twin):
        for each in (optimizer, matrices, rest):
            each.step()
        assert_same_weights(model, twin, 1e-5)


def test_muon_matches_torchs_as_closely_as_its_bfloat16_allows(model):
    twin = copy.deepcopy(model)
    optimizer = ours(model, "muon", {"scale": "original"})
    reference = torch.optim.Muon([twin[2].weight], momentum=MOMENTUM, **SHARED)
    for _ in steps_with_equal_gradients(model, twin):
        optimizer.step()
        reference.step()
        torch.testing.assert_close(model[2].weight, twin[2].weight, rtol=0, atol=1e-3)


def test_muon_with_a_fixed_norm_is_the_rule_of_the_speed_records(model):
    twin = copy.deepcopy(model)
    optimizer = ours(model, "muon", {"fixed_norm": True, "scale": "none", "ns_steps": 3})
    weight, momentum = twin[1].weight, 0
    for _ in steps_with_equal_gradients(model, twin):
        optimizer.step()
        momentum = MOMENTUM * momentum + weight.grad
        update = newton_schulz((weight.grad + MOMENTUM * momentum).flatten(1), 3)
        weight.data = weight * 8**0.5 / weight.norm() - RATE * update.view(weight.shape)
        torch.testing.assert_close(model[1].weight, weight, rtol=0, atol=1e-5)


def test_the_ends_of_a_model_are_its_embeddings_and_its_head(model):
    model[1].pos_embed = nn.Parameter(torch.zeros(3, 3))
    assert names_of_ends(model) == ["0.weight", "1.pos_embed", "3.weight"]


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(2, 12), st.integers(2, 40), st.integers(1, 6), st.integers(1, 12))
def test_joining_iterations_changes_no_result(rows, columns, steps, rank):
    generator = torch.Generator().manual_seed(0)
    left, right = (torch.randn(size, rank, generator=generator) for size in (rows, columns))
    matrix = left @ right.T
    expected = newton_schulz(matrix, steps)
    torch.testing.assert_close(orthogonalise(matrix, steps), expected, rtol=0, atol=2e-3)
