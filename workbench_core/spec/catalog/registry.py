"""Registries: ordered tables of the tricks, tasks, layers and optimizers that can be named."""

from collections.abc import Iterator
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, Generic, TypeVar

from workbench_core.errors import InputError, suggest
from workbench_core.spec.catalog.options import Options


@dataclass(frozen=True)
class Entry:
    """Describes one thing that an experiment can name, without importing its code."""

    name: str
    title: str
    implementation: str
    """`package.module:attribute`, imported only by the process that does the tensor work."""
    options: type[Options] = Options

    def load(self) -> Any:
        """Import the implementation and return it."""
        return resolve_name(self.implementation)


E = TypeVar("E", bound=Entry)


class Registry(Generic[E]):
    """The entries of one kind, by name. It iterates over them in the order they were added."""

    def __init__(self, noun: str, *entries: E) -> None:
        """`noun` is what error messages call an entry, such as "trick"."""
        self.noun = noun
        self.entries = {entry.name: entry for entry in entries}

    def __iter__(self) -> Iterator[E]:
        return iter(self.entries.values())

    def __contains__(self, name: object) -> bool:
        return name in self.entries

    def names(self) -> tuple[str, ...]:
        return tuple(self.entries)

    def add(self, entry: E) -> None:
        """Add an entry after the others. Only this process sees it, not its workers."""
        if entry.name in self.entries:
            raise ValueError(f"The {self.noun} '{entry.name}' is already registered.")
        self.entries[entry.name] = entry

    def remove(self, name: str) -> None:
        del self.entries[name]

    def get(self, name: object, key: str | None = None) -> E:
        """The entry called `name`. `key` is the experiment key that an error points to."""
        if not isinstance(name, str) or name not in self.entries:
            place = f" at '{key}'" if key else ""
            hint = suggest(str(name), self.entries)
            raise InputError(f"Unknown {self.noun} '{name}'{place}. {hint}", key)
        return self.entries[name]
