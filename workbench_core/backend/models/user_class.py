"""Calls a class or function from the user's own Python file, as a whole model or as one layer."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import nn

from workbench_core.backend.models.call import Call, ExternalConstructor
from workbench_core.backend.models.layer_context import LayerContext
from workbench_core.errors import InputError
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.experiment import user_code

_SIZE_OF_PARAMETER = {
    "channels": "channels",
    "in_channels": "channels",
    "in_chans": "channels",
    "num_channels": "channels",
    "features": "features",
    "in_features": "features",
    "dim": "features",
    "classes": "classes",
    "num_classes": "classes",
    "n_classes": "classes",
}
"""The usual names of constructor parameters, and the size that each stands for."""

_SIZE_FOR_WHOLE_MODELS = {
    **dict.fromkeys(("n_channels", "input_channels", "in_ch", "in_channel"), "channels"),
    **dict.fromkeys(("n_features", "num_features", "input_dim", "input_size"), "features"),
    **dict.fromkeys(("n_class", "num_class", "num_labels", "n_labels", "nb_classes"), "classes"),
    **dict.fromkeys(
        ("out_channels", "n_outputs", "num_outputs", "output_dim", "output_size"), "classes"
    ),
}
"""Further names, which get their size only in a whole model, and only if they have no default."""

_AMBIGUOUS_PARAMETERS = ("channels", "features", "in_features", "dim")
"""Where one of these has a default, it may well mean a width inside the model."""


@dataclass(frozen=True)
class UserClass(ExternalConstructor):
    """A class or function in the user's file. The file runs only if the user trusts it."""

    file: Path
    name: str

    def __call__(self, /, *args: Any, **kwargs: Any) -> nn.Module:
        constructor = self._load()
        try:
            module = constructor(*args, **kwargs)
        except user_code.UntrustedCode:
            raise
        except Exception as error:
            problem = user_code.describe(error, self.file)
            raise InputError(
                f"Making {self.name} from {self.file} failed with {problem}. Check its arguments."
            ) from None
        if not isinstance(module, nn.Module):
            raise InputError(
                f"{self.name} in {self.file} does not return an nn.Module. Name one that does."
            )
        return module

    def snippet(self) -> Snippet:
        return user_code.snippet(self.file, self.name)

    def parameters(self) -> Mapping[str, inspect.Parameter]:
        return inspect.signature(self._load()).parameters

    def call(
        self, given: Mapping[str, object], context: LayerContext, override_defaults: bool
    ) -> Call:
        """A call with the arguments that `sized_arguments` gives."""
        return Call(self, **sized_arguments(self.parameters(), given, context, override_defaults))

    def _load(self) -> Callable[..., object]:
        found = user_code.load(self.file, self.name)
        if not callable(found):
            raise InputError(
                f"{self.name} in {self.file} is not a class or a function. Name an nn.Module."
            )
        return found


def sized_arguments(
    parameters: Mapping[str, inspect.Parameter],
    given: Mapping[str, object],
    context: LayerContext,
    override_defaults: bool,
) -> dict[str, object]:
    """The `given` arguments, and sizes for parameters such as `in_channels`.

    A parameter that has a default gets a size only with `override_defaults`.
    """
    arguments: dict[str, object] = {}
    for name, parameter in parameters.items():
        required = parameter.default is inspect.Parameter.empty
        overridden = override_defaults and name not in _AMBIGUOUS_PARAMETERS
        if name in _SIZE_OF_PARAMETER and (required or overridden):
            arguments[name] = _SIZE_OF_PARAMETER[name]
        elif name in _SIZE_FOR_WHOLE_MODELS and required and override_defaults:
            arguments[name] = _SIZE_FOR_WHOLE_MODELS[name]
    arguments.update(given)
    sizes = {
        "channels": context.shape[0],
        "features": context.shape[-1],
        "classes": context.classes,
    }
    for name, value in arguments.items():
        if isinstance(value, str) and value in sizes:
            arguments[name] = sizes[value]
    return arguments
