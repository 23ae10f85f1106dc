"""A call that makes a module. It can be run or written as code, so a script cannot disagree."""

import inspect
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import Any, NamedTuple

from torch import nn

from workbench_core.spec.catalog.snippets import IMPORT_NN, Snippet


class ExternalConstructor(ABC):
    """A class or function from outside Trickbench, which a script loads instead of copying."""

    @abstractmethod
    def __call__(self, /, *args: Any, **kwargs: Any) -> nn.Module: ...

    @abstractmethod
    def snippet(self) -> Snippet:
        """The expression by which a script refers to it."""


@dataclass(frozen=True)
class LibraryFunction(ExternalConstructor):
    """A class or function of an installed package, such as `create_model` of `timm`."""

    module: str
    attribute: str
    """Its name in the module, which may hold dots."""

    def __call__(self, /, *args: Any, **kwargs: Any) -> nn.Module:
        function = resolve_name(f"{self.module}:{self.attribute}")
        # Libraries warn of deprecated defaults, which a user of ours cannot do anything about.
        with warnings.catch_warnings(action="ignore"):
            return function(*args, **kwargs)

    def snippet(self) -> Snippet:
        return Snippet(f"{self.module}.{self.attribute}", imports=(f"import {self.module}",))


class Argument(NamedTuple):
    """One argument of a `Call`."""

    name: str
    positional: bool
    value: object
    is_default: bool
    """Whether the constructor would use the same value if the argument were left out."""


class Call:
    """A constructor with its arguments, whose values must be what their `repr` evaluates to.

    The constructor is a class of `torch.nn`, an `ExternalConstructor`, or else a top-level class or
    function of ours, whose source a script then copies.
    """

    def __init__(self, constructor: Callable[..., nn.Module], /, *args: Any, **kwargs: Any) -> None:
        self.constructor = constructor
        self.args = args
        self.kwargs = kwargs

    def make(self) -> nn.Module:
        return self.constructor(*self.args, **self.kwargs)

    def callee(self) -> Snippet:
        """The code before the opening bracket, such as `nn.Conv2d`."""
        if isinstance(self.constructor, ExternalConstructor):
            return self.constructor.snippet()
        if self.constructor.__module__.startswith("torch."):
            return Snippet(f"nn.{self.constructor.__name__}", imports=(IMPORT_NN,))
        return Snippet(self.constructor.__name__, helpers=(self.constructor,))

    @property
    def name(self) -> str:
        return self.callee().lines

    def arguments(self) -> Iterator[Argument]:
        parameters: dict[str, inspect.Parameter] = {}
        if not isinstance(self.constructor, ExternalConstructor):
            parameters.update(inspect.signature(self.constructor).parameters)
        names = list(parameters)
        for position, value in enumerate(self.args):
            name = names[position] if position < len(names) else f"argument{position + 1}"
            yield Argument(name, positional=True, value=value, is_default=False)
        for name, value in self.kwargs.items():
            is_default = name in parameters and repr(parameters[name].default) == repr(value)
            yield Argument(name, positional=False, value=value, is_default=is_default)

    def code(self) -> str:
        """The call as an expression, without the arguments that have their default values."""
        written = []
        for argument in self.arguments():
            if argument.positional:
                written.append(repr(argument.value))
            elif not argument.is_default:
                written.append(f"{argument.name}={argument.value!r}")
        return f"{self.name}({', '.join(written)})"

    def snippet(self) -> Snippet:
        """The same expression as `code`, with the imports and helpers that it needs."""
        return replace(self.callee(), lines=self.code())
