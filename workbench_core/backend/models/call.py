"""A layer's constructor call, which can be made or written down. So code and module agree."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import nn

from workbench_core.errors import InputError
from workbench_core.spec.experiment import user_code


@dataclass(frozen=True)
class OwnClass:
    """A class in the user's file."""

    file: Path
    name: str

    def load(self) -> Any:
        found = user_code.load(self.file, self.name)
        if not callable(found):
            raise InputError(
                f"{self.name} in {self.file} is no class or function. Name an nn.Module."
            )
        return found

    def __call__(self, *args: Any, **kwargs: Any) -> nn.Module:
        maker = self.load()
        try:
            made = maker(*args, **kwargs)
        except Exception as error:
            problem = user_code.describe(error, self.file)
            raise InputError(
                f"Making {self.name} from {self.file} failed with {problem}. Check its arguments."
            ) from None
        if not isinstance(made, nn.Module):
            raise InputError(f"{self.name} in {self.file} makes no nn.Module. Name one that does.")
        return made

    def takes(self) -> dict[str, inspect.Parameter]:
        return dict(inspect.signature(self.load()).parameters)

    def code(self) -> str:
        return f"load_class({str(self.file)!r}, {self.name!r})"


class Call:
    def __init__(self, maker: Callable[..., nn.Module], *args: Any, **kwargs: Any) -> None:
        self.maker, self.args, self.kwargs = maker, args, kwargs

    def make(self) -> nn.Module:
        return self.maker(*self.args, **self.kwargs)

    @property
    def name(self) -> str:
        if isinstance(self.maker, OwnClass):
            return self.maker.code()
        return "nn." * self.maker.__module__.startswith("torch.") + self.maker.__name__

    def arguments(self) -> Iterator[tuple[str, bool, Any, bool]]:
        """Each one's name, whether it goes by position, its value, and whether it is usual."""
        known = {} if isinstance(self.maker, OwnClass) else inspect.signature(self.maker).parameters
        for name, value in zip([*known, *"abcdefgh"], self.args, strict=False):
            yield name, True, value, False
        for name, value in self.kwargs.items():
            yield name, False, value, name in known and repr(known[name].default) == repr(value)

    def code(self) -> str:
        given = [
            f"{name}=" * (not plain) + repr(value)
            for name, plain, value, usual in self.arguments()
            if not usual
        ]
        return f"{self.name}({', '.join(given)})"
