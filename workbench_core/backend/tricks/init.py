"""Weight initialisation."""

import zlib
from collections.abc import Callable
from functools import cached_property, partial

import torch
from pydantic import JsonValue
from torch import nn

from workbench_core.backend.probes.layers import layers_of
from workbench_core.backend.tricks.base import Code, ShortCode, Trick
from workbench_core.spec.catalog import trick_options
from workbench_core.spec.catalog.snippets import IMPORT_NN, Snippet


def initialise(name: str, layer: nn.Module, scheme: Callable[..., object], seed: int) -> None:
    """Draw a layer's weights and zero its bias. The draw depends only on the seed and the name."""
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.default_generator.manual_seed(zlib.crc32(f"{seed}/init/{name}".encode()))
        for parameter in layer.parameters():
            values = torch.zeros(parameter.shape)
            if parameter.ndim > 1:
                scheme(values)
            parameter.copy_(values)


class Init(Trick[trick_options.Init]):
    """Draws the initial weights of convolutions and linear layers by a chosen scheme."""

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
        imports: tuple[str, ...] = (IMPORT_NN,)
        if self.options.scheme == "normal":
            scheme = f"partial({scheme}, std={self.options.std})"
            imports += ("from functools import partial",)
        loop = Snippet(
            f"for name in {list(self.layers)!r}:\n"
            f"    initialise(name, model.get_submodule(name), {scheme}, SEED)",
            imports=imports,
            helpers=(initialise,),
        )
        return {"model": loop}

    def short_code(self) -> ShortCode:
        spread = f", std={self.options.std}" if self.options.scheme == "normal" else ""
        loop = (
            f"for name in {list(self.layers)!r}:\n"
            "    layer = model.get_submodule(name)\n"
            f"    nn.init.{self.options.scheme}_(layer.weight{spread})\n"
            "    if layer.bias is not None:\n"
            "        nn.init.zeros_(layer.bias)"
        )
        return ShortCode({"model": Snippet(loop, imports=(IMPORT_NN,))})

    def apply(self) -> None:
        scheme = getattr(nn.init, f"{self.options.scheme}_")
        if self.options.scheme == "normal":
            scheme = partial(scheme, std=self.options.std)
        for name, layer in self.layers.items():
            initialise(name, layer, scheme, self.experiment.seed)
        names = list(self.layers)
        deviations: dict[str, JsonValue] = {}
        for name in (names[0], names[-1]):
            weight = next(self.layers[name].parameters())
            deviations[name] = weight.std(correction=0).item()
        self.prove(True, layers=len(names), weight_std=deviations)
