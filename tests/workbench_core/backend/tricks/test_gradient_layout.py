"""A ReLU before a Flatten gets its gradient in channels_last, and no number changes."""

import copy

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from workbench_core.backend.tricks.gradient_layout import match_gradient_layouts

SIZES = st.integers(1, 5)


def plain_and_matched(channels, pixels, inplace=False):
    torch.manual_seed(0)
    layers = [nn.Conv2d(2, channels, 1), nn.GroupNorm(1, channels), nn.BatchNorm2d(channels)]
    plain = nn.Sequential(*layers, nn.ReLU(inplace), nn.Flatten(), nn.Linear(channels * pixels, 3))
    plain.to(memory_format=torch.channels_last)
    matched = copy.deepcopy(plain)
    match_gradient_layouts(matched)
    return plain, matched


@settings(max_examples=30)
@given(st.integers(2, 9), st.sampled_from([1, 3, 16]), SIZES, SIZES, st.booleans())
def test_every_gradient_stays_the_same_bit_for_bit(count, channels, height, width, inplace):
    plain, matched = plain_and_matched(channels, height * width, inplace)
    images = torch.randn(count, 2, height, width).to(memory_format=torch.channels_last)
    for model in (plain, matched):
        model(images).square().sum().backward()
    for expected, found in zip(plain.parameters(), matched.parameters(), strict=True):
        assert torch.equal(found.grad, expected.grad)


def test_the_relu_gets_its_gradient_in_channels_last():
    layouts = []

    def note_layout(gradients):
        layouts.append(gradients[0].is_contiguous(memory_format=torch.channels_last))

    for model in plain_and_matched(channels=4, pixels=9):
        maps = model[:4](torch.randn(2, 2, 3, 3).to(memory_format=torch.channels_last))
        maps.grad_fn.register_prehook(note_layout)
        model[4:](maps).sum().backward()
    assert layouts == [False, True]


@pytest.mark.parametrize("count", [1, 2])
def test_gradients_can_still_be_taken_under_vmap(count):
    def gradients(model):
        return torch.vmap(torch.func.grad(lambda maps: model[3:](maps).sum()))(batches)

    batches = torch.randn(5, count, 3, 3, 4).movedim(-1, 2)
    assert torch.equal(*map(gradients, plain_and_matched(channels=4, pixels=9)))
