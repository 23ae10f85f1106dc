"""Winograd convolutions. `winograd_convolution` has the algorithm."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property

import torch
from torch import Tensor, nn

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.probes.layers import layers_of
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.backend.tricks.model_structure import as_one_model, probe_forward
from workbench_core.backend.tricks.winograd_convolution import (
    WinogradConv2d,
    axis_transforms,
    use_winograd,
)
from workbench_core.spec.catalog import speed_record_options
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.catalog.trick_queries import has_trait
from workbench_core.spec.catalog.trick_traits import Trait


def is_plain_3x3(layer: nn.Conv2d) -> bool:
    """A subclass does not count, since it may compute something else."""
    return (
        type(layer) in (nn.Conv2d, WinogradConv2d)
        and layer.kernel_size == (3, 3)
        and layer.stride == layer.dilation == (1, 1)
        and layer.groups == 1
        and layer.padding_mode == "zeros"
    )


def products_along(outputs: int) -> int:
    """The multiplications that Winograd's algorithm needs for a row of that many outputs."""
    points, tiles, _ = axis_transforms(outputs + 2, 0, torch.float32).of_input.shape
    return points * tiles


class Winograd(Trick[speed_record_options.Winograd]):
    """Trains wide 3x3 convolutions on small maps with fewer multiplications."""

    @cached_property
    def layers(self) -> list[str]:
        return [
            name
            for name, layer in layers_of(self.train_state.models)
            if isinstance(layer, nn.Conv2d)
            and is_plain_3x3(layer)
            and (layer.in_channels + layer.out_channels) / 2 >= self.options.fewest_channels
        ]

    def unsupported_reason(self) -> str | None:
        if self.device.type != "cpu":
            return "It is for CPUs. A GPU's own library chooses such algorithms itself."
        if has_trait(self.experiment.tricks, Trait.LOWERS_PRECISION):
            return "It magnifies rounding errors too much for 16 bits. Switch mixed precision off."
        if not self.layers:
            return (
                "The model has no plain 3x3 convolution with a stride of 1 and at least "
                f"{self.options.fewest_channels} channels."
            )
        return None

    def layers_chosen(self) -> list[str]:
        return self.layers

    def code(self) -> Code:
        call = f"use_winograd(model, {self.layers!r}, largest_map={self.options.largest_map})"
        return {"model": Snippet(call, helpers=(use_winograd,))}

    def apply(self) -> None:
        model = as_one_model(self.train_state.models)
        use_winograd(model, self.layers, self.options.largest_map)

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        if self.evidence:
            return
        errors: dict[nn.Module, float] = {}
        products = {"direct": 0, "winograd": 0}

        @torch.no_grad()
        def compare(layer: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
            assert isinstance(layer, WinogradConv2d)
            if not (inputs and layer.takes(inputs[0])):
                return
            direct = nn.Conv2d.forward(layer, inputs[0])
            errors[layer] = float((output - direct).norm() / direct.norm().clamp(min=1e-30))
            height, width = output.shape[-2:]
            pairs = layer.in_channels * layer.out_channels
            products["direct"] += pairs * 9 * height * width
            products["winograd"] += pairs * products_along(height) * products_along(width)

        model = as_one_model(self.train_state.models)
        with ExitStack() as hooks:
            for layer in map(model.get_submodule, self.layers):
                hooks.enter_context(layer.register_forward_hook(compare, prepend=True))
            probe_forward(self.train_state, batches[0])
        if not errors:
            side = self.options.largest_map
            self.prove(False, f"None of its layers trains on maps of {side}x{side} or smaller.")
            return
        self.prove(
            True,
            convolutions=len(errors),
            share_of_multiplications=products["winograd"] / products["direct"],
            largest_relative_error=max(errors.values()),
        )
