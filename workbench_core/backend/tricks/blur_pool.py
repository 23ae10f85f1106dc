"""BlurPool. `blurring` has the layers."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import Any

import torch
from pydantic import JsonValue
from torch import Tensor, nn
from torch.nn.modules.utils import _pair

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.tricks import blurring
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.backend.tricks.blocks import full_name
from workbench_core.backend.tricks.model_structure import as_one_model, data_flow_of, probe_forward
from workbench_core.errors import InputError
from workbench_core.spec.catalog import model_trick_options
from workbench_core.spec.catalog.snippets import Snippet

_PLAIN_POOLS = "Only a plain nn.MaxPool2d can be blurred, and not a call of F.max_pool2d."


def layers_to_blur(model: nn.Module, options: model_trick_options.BlurPool) -> list[str]:
    """The paths of the layers that subsample. The first convolution keeps its sharp image."""
    first = next((layer for layer in model.modules() if isinstance(layer, nn.Conv2d)), None)
    paths = []
    for path, layer in model.named_modules():
        if isinstance(layer, nn.Conv2d):
            is_wanted = options.convolutions and layer is not first
        elif isinstance(layer, nn.MaxPool2d):
            is_plain = type(layer) in (nn.MaxPool2d, blurring.MaxBlurPool2d)
            is_wanted = options.max_pools and is_plain and not layer.return_indices
        else:
            continue
        if is_wanted and max(_pair(layer.stride)) > 1:
            paths.append(path)
    return paths


class BlurPool(Trick[model_trick_options.BlurPool]):
    """Blurs feature maps wherever a max pool or a strided convolution subsamples them."""

    @staticmethod
    def change_layers(model: nn.Module, options: model_trick_options.BlurPool) -> None:
        blurring.blur_layers(model, layers_to_blur(model, options))

    @cached_property
    def layers(self) -> list[str]:
        return [
            full_name(name, path)
            for name, model in self.train_state.models.items()
            for path in layers_to_blur(model, self.options)
        ]

    def shape_model(self) -> None:
        blurring.blur_layers(as_one_model(self.train_state.models), self.layers)

    def unsupported_reason(self) -> str | None:
        if self.layers:
            return None
        if not (self.options.max_pools or self.options.convolutions):
            return "Both 'max_pools' and 'convolutions' are off."
        reason = "The model has nothing to blur: a 2D max pool, or a later strided convolution."
        return f"{reason} {_PLAIN_POOLS}" if self._count_sharp_pools() else reason

    def warning(self) -> str | None:
        if count := self._count_sharp_pools():
            return f"BlurPool leaves {count} of the model's max pools as they are. {_PLAIN_POOLS}"
        return None

    def layers_chosen(self) -> list[str]:
        return self.layers

    def code(self) -> Code:
        helpers = (blurring.blur, blurring.blur_input, blurring.MaxBlurPool2d, blurring.blur_layers)
        return {"model": Snippet(f"blur_layers(model, {self.layers!r})", helpers=helpers)}

    def choices(self) -> dict[str, JsonValue]:
        return self.options.to_table()

    def apply(self) -> None:
        self.shape_model()

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        if self.evidence:
            return
        sharp_inputs: dict[nn.Module, Tensor] = {}
        pools, convolutions = set(), set()

        def look_before(layer: nn.Module, inputs: Any) -> None:
            sharp_inputs[layer] = inputs[0]

        def look_after(layer: nn.Module, inputs: Any, output: Tensor) -> None:
            sharp = sharp_inputs.pop(layer)
            if isinstance(layer, nn.MaxPool2d):
                if not torch.equal(output, nn.MaxPool2d.forward(layer, sharp)):
                    pools.add(layer)
            elif not torch.equal(inputs[0], sharp):
                convolutions.add(layer)

        model = as_one_model(self.train_state.models)
        with ExitStack() as hooks:
            for layer in map(model.get_submodule, self.layers):
                hooks.enter_context(layer.register_forward_pre_hook(look_before, prepend=True))
                hooks.enter_context(layer.register_forward_hook(look_after, prepend=True))
            probe_forward(self.train_state, batches[0])
        self.prove(
            bool(pools or convolutions),
            "The layers that it blurs are never called, or get only a single pixel.",
            max_pools_blurred=len(pools),
            convolutions_blurred=len(convolutions),
        )

    def _count_sharp_pools(self) -> int:
        """The max pools that it cannot blur. Counting takes a pass, so only while it is on."""
        if not (self.is_on and self.options.max_pools):
            return 0
        count = 0
        for name, model in self.train_state.models.items():
            blurred = [model.get_submodule(path) for path in layers_to_blur(model, self.options)]
            try:
                operations = data_flow_of(self.task, name, model).operations
            except InputError:  # Blurring itself needs no such pass.
                continue
            for operation in operations:
                is_pool = operation.kind == "max_pool2d" or isinstance(
                    operation.layer, nn.MaxPool2d
                )
                if is_pool and operation.layer not in blurred:
                    count += operation.shape[-1] < operation.inputs[0].shape[-1]
        return count
