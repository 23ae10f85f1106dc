"""Tries a model on made-up inputs, to learn before training whether a change is safe."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.utils._pytree import tree_leaves, tree_map_only

from workbench_core.backend.probes.eager_pass import forked_rng


def try_out(
    model: nn.Module,
    example: tuple[Any, ...],
    layout: torch.memory_format = torch.contiguous_format,
) -> list[Tensor]:
    """The input afterwards, the output and the gradients of a training pass that leaves no trace.

    A weight that the pass does not use has no gradient in the list.
    """

    def laid_out(tensor: Tensor) -> Tensor:
        return tensor.clone(memory_format=layout) if tensor.ndim == 4 else tensor

    # Weights that start at zero would hide whatever flows through them.
    lively = {key: p.detach() + 0.01 * ~p.any() for key, p in model.named_parameters()}
    weights = {key: laid_out(values).requires_grad_() for key, values in lively.items()}
    buffers = {key: buffer.clone() for key, buffer in model.named_buffers()}
    device = next(model.parameters()).device
    with forked_rng(device):
        inputs, *more = tree_map_only(Tensor, lambda each: each.to(device, copy=True), example)
        inputs = laid_out(inputs)
        swapped = {f"model.{key}": tensor for key, tensor in (weights | buffers).items()}
        return [inputs, *functional_call(_BothWays(model), swapped, ([inputs, *more], weights))]


class _BothWays(nn.Module):
    """The backward pass may run layers again, and must then meet the same weights."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, inputs: list[Any], weights: dict[str, Tensor]) -> list[Tensor]:
        output = torch.cat([each.flatten() for each in tree_leaves(self.model(*inputs))])
        found = torch.autograd.grad(
            output.square().mean(), list(weights.values()), allow_unused=True
        )
        return [output.detach(), *(each for each in found if each is not None)]
