"""A named set of catalog entries, each pointing at its implementation by import string."""

from collections.abc import Iterator
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, Generic, TypeVar

from workbench_core.errors import InputError, suggest
from workbench_core.spec.catalog.options import Options


@dataclass(frozen=True)
class Entry:
    name: str
    title: str
    implementation: str
    """`package.module:attribute`, imported only by the process that does the tensor work."""
    options: type[Options] = Options

    def load(self) -> Any:
        return resolve_name(self.implementation)


E = TypeVar("E", bound=Entry)


class Registry(Generic[E]):
    """Iterates over entries in the order they were added."""

    def __init__(self, noun: str, *entries: E) -> None:
        self.noun = noun
        self.entries = {entry.name: entry for entry in entries}

    def __iter__(self) -> Iterator[E]:
        return iter(self.entries.values())

    def __contains__(self, name: object) -> bool:
        return name in self.entries

    def get(self, name: object, key: str | None = None) -> E:
        """The entry called `name`; `key` is where the experiment asked for it."""
        if not isinstance(name, str) or name not in self.entries:
            place = f" at '{key}'" if key else ""
            hint = suggest(str(name), self.entries)
            raise InputError(f"Unknown {self.noun} '{name}'{place}. {hint}", key)
        return self.entries[name]
