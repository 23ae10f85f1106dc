"""Runs a model on made-up inputs, to learn before training whether a change to it is safe."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.utils._pytree import tree_leaves, tree_map_only

from workbench_core.backend.data.input_group import ModelInputs, map_inputs, tensors_of
from workbench_core.backend.probes.eager_pass import leaving_no_trace


@dataclass(frozen=True)
class DryRun:
    """The results of one forward and backward pass."""

    inputs: ModelInputs
    """As they were after the pass, which shows whether a layer overwrote them."""
    outputs: Tensor
    """All of the model's outputs, flattened and joined."""
    gradients: list[Tensor]
    """One for each parameter that the pass used."""

    def tensors(self) -> list[Tensor]:
        return [*tensors_of(self.inputs), self.outputs, *self.gradients]


def dry_run(
    model: nn.Module,
    example: tuple[Any, ...],
    layout: torch.memory_format = torch.contiguous_format,
    device: torch.device | None = None,
) -> DryRun:
    """Do a training pass that changes neither the model nor the random generators.

    It runs on `device`, or else where the model is.
    """
    device = device or next(model.parameters()).device

    def in_layout(tensor: Tensor) -> Tensor:
        return tensor.clone(memory_format=layout) if tensor.ndim == 4 else tensor

    weights = {}
    for name, parameter in model.named_parameters():
        # A parameter that is all zeros would hide whatever flows through it.
        offset = 0.0 if parameter.any() else 0.01
        weights[name] = in_layout(parameter.detach().to(device) + offset).requires_grad_()
    buffers = {name: buffer.to(device, copy=True) for name, buffer in model.named_buffers()}
    replacements = {f"model.{name}": tensor for name, tensor in (weights | buffers).items()}
    with leaving_no_trace([model], device):
        first, *others = tree_map_only(Tensor, lambda tensor: tensor.to(device, copy=True), example)
        inputs = [map_inputs(in_layout, first.to(device).clone()), *others]
        return functional_call(_ForwardAndBackward(model), replacements, (inputs, weights))


class _ForwardAndBackward(nn.Module):
    """Puts both passes inside one `functional_call`.

    With checkpointing, the backward pass runs layers again, and must meet the same weights.
    """

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, inputs: list[Any], weights: dict[str, Tensor]) -> DryRun:
        outputs = torch.cat([output.flatten() for output in tree_leaves(self.model(*inputs))])
        loss = outputs.square().mean()
        gradients = torch.autograd.grad(loss, list(weights.values()), allow_unused=True)
        used = [gradient for gradient in gradients if gradient is not None]
        return DryRun(inputs[0], outputs.detach(), used)
