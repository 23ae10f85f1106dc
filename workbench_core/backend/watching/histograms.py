"""Gathers the histograms of layers' outputs and of their gradients, during one pass."""

from contextlib import ExitStack
from functools import partial

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import _disable_current_modes

from workbench_core.backend.probes.histogram import Histogram, summarise
from workbench_core.backend.probes.layers import layers_of
from workbench_core.backend.watching.faults import Faults
from workbench_core.backend.watching.models import plain_name, tensors_in

_SAMPLES = 64


def layer_names(model: nn.Module) -> dict[nn.Module, str]:
    return {layer: plain_name(name) for name, layer in layers_of({"main": model})}


class LayerHistograms:
    """Only reads tensors, so it can be shown those of the real training pass."""

    def __init__(self, faults: Faults) -> None:
        self.activations: dict[str, Histogram] = {}
        self.gradients: dict[str, Histogram] = {}
        """They still include any loss scale."""
        self._faults = faults
        self._hooks = ExitStack()

    def add(self, name: str, output: object) -> None:
        """Takes a layer's first output. It is read now, before an in-place ReLU overwrites it."""
        tensor = next(filter(_can_summarise, tensors_in(output)), None)
        if tensor is None or name in self.activations:
            return
        self.activations[name] = _summarise_first_samples(tensor)
        if tensor.requires_grad:
            self._hooks.enter_context(tensor.register_hook(partial(self._add_gradient, name)))

    def remove_hooks(self) -> None:
        self._hooks.close()

    def _add_gradient(self, name: str, gradient: Tensor | None) -> None:
        if gradient is not None and name not in self.gradients and _can_summarise(gradient):
            with self._faults.guard("look inside the model"):
                self.gradients[name] = _summarise_first_samples(gradient)


def _can_summarise(tensor: Tensor) -> bool:
    is_dense = tensor.layout == torch.strided and not tensor.is_nested
    return is_dense and tensor.is_floating_point() and tensor.numel() > 0


def _summarise_first_samples(tensor: Tensor) -> Histogram:
    # Selective checkpointing counts the operations that it sees, so it must not see these.
    with _disable_current_modes(), torch.no_grad():
        return summarise(tensor.detach()[:_SAMPLES] if tensor.ndim else tensor)
