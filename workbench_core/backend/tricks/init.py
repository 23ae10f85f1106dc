"""Draws the first weights of convolutions and linear layers by a chosen scheme."""

import zlib
from collections.abc import Callable
from functools import cached_property, partial

import torch
from torch import nn

from workbench_core.backend.probes.eager_pass import layers_of
from workbench_core.backend.tricks.base import Code, Trick, source_of
from workbench_core.spec.catalog import trick_options as declared


def initialise(name: str, layer: nn.Module, scheme: Callable[..., object], seed: int) -> None:
    """The draw depends on the seed and the layer's name, not on the other layers."""
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.default_generator.manual_seed(zlib.crc32(f"{seed}/init/{name}".encode()))
        for parameter in layer.parameters():
            fresh = torch.zeros(parameter.shape)
            if parameter.ndim > 1:
                scheme(fresh)
            parameter.copy_(fresh)


class Init(Trick[declared.Init]):
    @cached_property
    def layers(self) -> dict[str, nn.Module]:
        return {
            name: layer
            for name, layer in layers_of(self.train_state.models)
            if isinstance(layer, nn.Linear | nn.modules.conv._ConvNd)
            and not getattr(layer, "holds_pretrained_weights", False)
        }

    def unsupported_reason(self) -> str | None:
        if not self.layers:
            return "The model has no convolution or linear layer that is not pretrained."
        return None

    def code(self) -> Code:
        scheme = f"nn.init.{self.options.scheme}_"
        if self.options.scheme == "normal":
            scheme = f"partial({scheme}, std={self.options.std})"
        return {
            "helpers": source_of(initialise),
            "model": f"for name in {list(self.layers)!r}:\n"
            f"    initialise(name, model.get_submodule(name), {scheme}, SEED)",
        }

    def apply(self) -> None:
        scheme = getattr(nn.init, f"{self.options.scheme}_")
        if self.options.scheme == "normal":
            scheme = partial(scheme, std=self.options.std)
        for name, layer in self.layers.items():
            initialise(name, layer, scheme, self.task.experiment.seed)
        ends = dict.fromkeys((next(iter(self.layers)), next(reversed(self.layers))))
        spreads = {
            name: next(self.layers[name].parameters()).std(correction=0).item() for name in ends
        }
        self.prove(True, layers=len(self.layers), weight_std=spreads)
