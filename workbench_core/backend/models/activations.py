"""Measures what a model keeps for its backward pass, on the meta device, which has no memory."""

from contextlib import suppress
from typing import NamedTuple

import torch
from torch import Tensor, nn

from workbench_core.backend.data.input_group import tensors_of
from workbench_core.backend.models.blank_pass import Sample, blank_inputs, run_without_memory

_SURE_SHARE = 0.85
"""Fused kernels, which the meta device lacks, save up to an eighth less in a transformer."""


class Activations(NamedTuple):
    """Bytes for each sample, in fp32. A real training pass keeps at least as many."""

    total: int
    largest: int
    """The size of the largest single tensor."""


def measure_activations(model: nn.Module, sample: Sample) -> Activations:
    """It leaves the model in eval mode."""
    # The difference leaves out whatever does not grow with the batch, such as the weights.
    # A batch of one would not do, because reshaping it needs fewer copies.
    two, three = (_saved_sizes(model.eval(), sample, count) for count in (2, 3))
    if len(two) != len(three):
        return Activations(0, 0)
    growth = [larger - smaller for smaller, larger in zip(two, three, strict=True)]
    return Activations(int(_SURE_SHARE * sum(growth)), max(growth, default=0))


def _saved_sizes(model: nn.Module, sample: Sample, count: int) -> list[int]:
    """The bytes of each tensor that the forward pass saves, other than its input."""
    saved: list[Tensor] = []
    with torch.device("meta"):
        inputs = blank_inputs(sample, count)
    hooks = torch.autograd.graph.saved_tensors_hooks(saved.append, lambda _: tensors_of(inputs)[0])
    # A model that looks at its values, as a detector does, fails there. What came before counts.
    with suppress(Exception), torch.enable_grad(), hooks, torch.device("meta"):
        run_without_memory(model, inputs)
    storages = dict.fromkeys(tensor.untyped_storage() for tensor in saved)
    for tensor in tensors_of(inputs):
        storages.pop(tensor.untyped_storage(), None)
    for tensor in saved:
        # Real devices have attention kernels that never store the attention weights.
        if tensor.grad_fn is not None and "Softmax" in tensor.grad_fn.name():
            storages.pop(tensor.untyped_storage(), None)
    return [storage.nbytes() for storage in storages]
