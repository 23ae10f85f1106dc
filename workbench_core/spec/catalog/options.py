"""Declares an option once; forms, `--set`, validation and the reference all read it here."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from types import UnionType
from typing import Annotated, Any, Literal, Self, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from workbench_core.errors import InputError, suggest

Auto = Literal["auto"]


def option(
    default: Any,
    help: str,
    *,
    label: str | None = None,
    low: float | None = None,
    high: float | None = None,
    advanced: bool = False,
    branch: bool = False,
    editor: str | None = None,
    when: tuple[str, ...] = (),
    names: Callable[[], tuple[str, ...]] | None = None,
) -> Any:
    """Declare a field of an `Options` class.

    `branch` says whether the value may change part-way through a run. `editor` names a
    special widget for forms, where the type alone does not say enough. `when` names another
    option, and then the values of it under which this one applies. `names` lists the only
    values allowed. It is asked each time, so it can be a registry's `names`, which may grow.
    """
    extra: dict[str, Any] = {
        "low": low,
        "high": high,
        "advanced": advanced,
        "branch": branch,
        "editor": editor,
        "when": when,
        "names": names,
    }
    return Field(default, title=label, description=help, json_schema_extra=extra)


@dataclass(frozen=True)
class OptionSpec:
    """One declared option, in the terms that a form or a reference page needs."""

    name: str
    label: str
    help: str
    default: Any
    kind: type | None
    """The type of a free value; None where only `choices` are allowed."""
    literals: tuple[Any, ...]
    """The fixed values that its annotation lists, such as "auto"."""
    low: float | None
    high: float | None
    advanced: bool
    branch: bool
    editor: str | None
    when: tuple[str, ...]
    names: Callable[[], tuple[str, ...]] | None

    @property
    def choices(self) -> tuple[Any, ...]:
        """The values that a form offers in a list."""
        return self.literals if self.names is None else self.names()

    @property
    def expects(self) -> str:
        """The allowed values in words, such as "a whole number from 1 to 64, or 'auto'"."""
        words = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}
        words[dict] = "a table of names and values"
        free = [] if self.kind is None else [words.get(self.kind, "a list")]
        if self.low is not None and self.high is not None:
            free[0] += f" from {self.low:.10g} to {self.high:.10g}"
        return " or ".join([*free, *map(repr, self.choices)])

    def allows(self, value: Any) -> bool:
        """Whether a value of the right type is also within the limits, or among the names."""
        if self.names is not None:
            return value in self.names()
        if isinstance(value, dict):
            value = tuple(value.values())
        if isinstance(value, tuple):
            return all(map(self.allows, value))
        if self.low is None or self.high is None or isinstance(value, str):
            return True
        return bool(self.low <= value <= self.high)

    def applies(self, options: "Options") -> bool:
        return not self.when or getattr(options, self.when[0]) in self.when[1:]


class Options(BaseModel):
    """An immutable table of declared options."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", strict=True, allow_inf_nan=False, defer_build=True
    )

    @classmethod
    @cache
    def specs(cls) -> dict[str, OptionSpec]:
        specs = {}
        for name, field in cls.model_fields.items():
            members = list(_members(field.annotation))
            kinds = [get_origin(m) or m for m in members if get_origin(m) is not Literal]
            assert isinstance(field.json_schema_extra, dict), f"declare {name} with option()"
            extra: dict[str, Any] = field.json_schema_extra
            specs[name] = OptionSpec(
                name=name,
                label=field.title or name.replace("_", " ").capitalize(),
                help=field.description or "",
                default=field.default,
                kind=kinds[0] if kinds and extra["names"] is None else None,
                literals=tuple(v for m in members if get_origin(m) is Literal for v in get_args(m)),
                **extra,
            )
        return specs

    @classmethod
    def parse(cls, table: Any, where: str) -> Self:
        """Check a TOML table found at the dotted key `where`."""
        specs = cls.specs()
        prefix = f"{where}." if where else ""
        for name in as_table(table, where):
            if name not in specs:
                key = f"{prefix}{name}"
                raise InputError(f"Unknown key '{key}'. {suggest(name, specs)}", key)
        try:
            parsed = cls(**{name: _frozen(value) for name, value in table.items()})
        except ValidationError as error:
            wrong = [str(error.errors()[0]["loc"][0])]
        else:
            wrong = [name for name in table if not specs[name].allows(getattr(parsed, name))]
        if wrong:
            name = wrong[0]
            found = repr(table[name])[:80]
            raise InputError(
                f"{prefix}{name} must be {specs[name].expects}, not {found}.", prefix + name
            )
        return parsed

    def to_table(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


def idle_options(options: Options, key: str) -> list[str]:
    """A sentence for each option that was changed but does not apply."""
    return [
        f"{key}.{name} has no effect while {spec.when[0]} is '{getattr(options, spec.when[0])}'."
        for name, spec in options.specs().items()
        if not spec.applies(options) and getattr(options, name) != spec.default
    ]


def as_table(value: Any, where: str) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise InputError(f"'{where}' must be a table of keys, not {repr(value)[:80]}.", where)
    return value


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def _members(annotation: Any) -> Iterator[Any]:
    if get_origin(annotation) in (Union, UnionType):
        for member in get_args(annotation):
            yield from _members(member)
    elif get_origin(annotation) is Annotated:
        yield from _members(get_args(annotation)[0])
    else:
        yield annotation
