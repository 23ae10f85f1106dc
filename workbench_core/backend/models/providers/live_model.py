"""Provides a live model: a module, class or function that a caller of the Python API passed in."""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from torch import nn

from workbench_core.backend.live import handover
from workbench_core.backend.models.call import Call, ExternalConstructor
from workbench_core.backend.models.layer_context import LayerContext
from workbench_core.backend.models.providers.base import ImportProvider
from workbench_core.backend.models.request import ModelRequest
from workbench_core.backend.models.user_class import sized_arguments
from workbench_core.errors import InputError
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.experiment import live

layers_built: dict[str, str] = {}
"""The layers that each source's model last had, before it was adapted. A new run records them."""


class LiveProvider(ImportProvider):
    """A module keeps its weights. A class or function is called as one from a file would be."""

    def constructor(self, request: ModelRequest) -> Call:
        given = handover.load(request.source)
        assert callable(given), "The caller's process has checked that."
        if not isinstance(given, nn.Module):
            parameters = inspect.signature(given).parameters
            sizes = {name: size for name, size in request.sizes.items() if name in parameters}
            context = LayerContext((request.shape,), request.classes)
            arguments = {**sizes, **request.spec.options.arguments}
            sized = sized_arguments(parameters, arguments, context, override_defaults=True)
            return Call(_LiveConstructor(request.source, given), **sized)
        if request.spec.options.arguments:
            raise InputError(
                f"{request.key('arguments')} cannot change a module that is already made. Pass "
                "its class as model=.",
                request.key("arguments"),
            )
        return Call(_LiveConstructor(request.source, lambda: given))


@dataclass(frozen=True)
class _LiveConstructor(ExternalConstructor):
    source: str
    make: Callable[..., object]

    def __call__(self, /, *args: Any, **kwargs: Any) -> nn.Module:
        module = self.make(*args, **kwargs)
        if not isinstance(module, nn.Module):
            raise InputError(
                f"model= returned {type(module).__name__}. Make it return an nn.Module."
            )
        layers_built[self.source] = re.sub(r" at 0x[0-9a-fA-F]+", "", repr(module))
        if self.source not in handover.in_this_process:
            _check_layers(handover.header_of(self.source)["record"], layers_built[self.source])
        return module.cpu()

    def snippet(self) -> Snippet:
        return Snippet(live.name_in(self.source))


def _check_layers(record: live.LiveRecord, layers: str) -> None:
    """Weights that fit do not show that the activations or the dropout rates are the run's."""
    recorded = record.get("layers", layers).splitlines()
    for before, now in zip_longest(recorded, layers.splitlines(), fillvalue="nothing"):
        if before != now:
            raise InputError(
                f"model= is not the model that this run trained. It has '{now.strip()}' where "
                f"that had '{before.strip()}'. Pass a model that is built as the run's was."
            )
