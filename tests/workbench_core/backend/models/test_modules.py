"""The layers that torch lacks."""

import pytest
import torch

from workbench_core.backend.models import modules


def test_gradient_reversal_keeps_the_values_and_flips_the_gradient():
    x = torch.tensor([[-1.5, 0.2, 3.0, 4.0]], requires_grad=True)
    output = modules.GradientReversal(2)(x)
    assert torch.equal(output, x)
    assert torch.autograd.grad(output.sum(), x)[0].tolist() == [[-2] * 4]


def test_straight_through_takes_the_sign_and_keeps_the_gradient():
    x = torch.tensor([[-1.5, 0.2, 3.0, 4.0]], requires_grad=True)
    output = modules.StraightThrough()(x)
    assert torch.equal(output, x.sign())
    assert torch.autograd.grad(output.sum(), x)[0].tolist() == [[1] * 4]


def test_windows_match_unfold_and_never_read_beyond_the_end():
    images = torch.rand(2, 3, 4, 9).contiguous(memory_format=torch.channels_last)
    assert torch.equal(modules.Windows(3, 2, 4)(images), images.unfold(-1, 3, 2))
    with pytest.raises(ValueError, match="beyond the end"):
        modules.Windows(3, 2, 5)(images)


def test_attention_matches_torchs_multihead_attention():
    ours = modules.Attention(8, 2)
    theirs = torch.nn.MultiheadAttention(8, 2, batch_first=True)
    theirs.in_proj_weight.data = torch.cat([ours.query.weight, ours.key_and_value.weight])
    theirs.in_proj_bias.data = torch.cat([ours.query.bias, ours.key_and_value.bias])
    theirs.out_proj = ours.out
    x = torch.rand(2, 5, 8)
    memory = torch.rand(2, 3, 8)
    torch.testing.assert_close(ours(x, memory), theirs(x, memory, memory)[0])


def test_an_embeddings_padding_is_zero_and_gets_no_gradient(build):
    model = build({"nodes": [{"id": "embed", "op": "embedding", "padding_idx": 0}]}, (2,)).model
    output = model(torch.tensor([[0.0, 1.0]]))
    output.sum().backward()
    assert not output[0, 0].any()
    assert model.embed.weight.grad.any(dim=1).nonzero().tolist() == [[255]]
