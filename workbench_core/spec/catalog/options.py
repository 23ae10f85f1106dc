"""Declares each option once. Forms, `--set`, validation and the manual all read the declaration."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from types import UnionType
from typing import Annotated, Any, Literal, Self, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from workbench_core.errors import InputError, suggest

Auto = Literal["auto"]

_KIND_IN_WORDS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    dict: "a table of names and values",
}


def option(
    default: Any,
    help: str,
    *,
    label: str | None = None,
    low: float | None = None,
    high: float | None = None,
    advanced: bool = False,
    branch: bool = False,
    names_steps: bool = False,
    editor: str | None = None,
    when: tuple[str, ...] = (),
    names: Callable[[], tuple[str, ...]] | None = None,
    pair: tuple[str, str] | None = None,
) -> Any:
    """Declare a field of an `Options` class.

    - `advanced` folds the option away in forms.
    - `branch` says whether the value may change part-way through a run.
    - `names_steps` marks a table whose values are steps of the run. They move with its length when
      a study fits that to a time.
    - `editor` names a special widget for forms, where the type alone does not say enough.
    - `when` names another option, followed by the values of it under which this one applies.
    - `names` returns the only values allowed. It is called each time that they are needed, so it
      can be the `names` of a registry that grows later.
    - `pair` names the two numbers of an option that takes a list of two, such as a height and a
      width.
    """
    extra: dict[str, Any] = {
        "low": low,
        "high": high,
        "advanced": advanced,
        "branch": branch,
        "names_steps": names_steps,
        "editor": editor,
        "when": when,
        "names": names,
        "pair": pair,
    }
    return Field(default, title=label, description=help, json_schema_extra=extra)


@dataclass(frozen=True)
class OptionSpec:
    """One declared option, as a form or a reference page needs it. See `option` for the fields."""

    name: str
    label: str
    help: str
    default: Any
    kind: type | None
    """The type of a freely typed value, or None if only `choices` are allowed."""
    literals: tuple[Any, ...]
    """The fixed values that its annotation lists, such as "auto"."""
    low: float | None
    high: float | None
    advanced: bool
    branch: bool
    names_steps: bool
    editor: str | None
    when: tuple[str, ...]
    names: Callable[[], tuple[str, ...]] | None
    pair: tuple[str, str] | None

    @property
    def choices(self) -> tuple[Any, ...]:
        """The values that a form offers in a list."""
        return self.literals if self.names is None else self.names()

    @property
    def expects(self) -> str:
        """The allowed values in words, such as "a whole number from 1 to 64 or 'auto'"."""
        allowed = [repr(choice) for choice in self.choices]
        if self.pair is not None:
            allowed.insert(0, f"[{', '.join(self.pair)}]")
        takes_only_a_pair = self.pair is not None and self.kind is tuple
        if self.kind is not None and not takes_only_a_pair:
            kind = _KIND_IN_WORDS.get(self.kind, "a list")
            if self.low is not None and self.high is not None:
                kind += f" from {self.low:.10g} to {self.high:.10g}"
            allowed.insert(0, kind)
        return " or ".join(allowed)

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
        """Whether this option has any effect, given the other options beside it."""
        if not self.when:
            return True
        other, *values = self.when
        return getattr(options, other) in values


class Options(BaseModel):
    """An immutable table of options, each declared with `option`."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", strict=True, allow_inf_nan=False, defer_build=True
    )

    @classmethod
    @cache
    def specs(cls) -> dict[str, OptionSpec]:
        specs = {}
        for name, field in cls.model_fields.items():
            extra: Any = field.json_schema_extra
            assert isinstance(extra, dict), f"declare {name} with option()"
            kinds, literals = _kinds_and_literals(field.annotation)
            specs[name] = OptionSpec(
                name=name,
                label=field.title or name.replace("_", " ").capitalize(),
                help=field.description or "",
                default=field.default,
                kind=kinds[0] if kinds and extra["names"] is None else None,
                literals=tuple(literals),
                **extra,
            )
        return specs

    @classmethod
    def parse(cls, table: Any, where: str) -> Self:
        """Check a TOML table found at the dotted key `where`."""
        specs = cls.specs()
        prefix = f"{where}." if where else ""

        def wrong_value(name: str) -> InputError:
            found = repr(table[name])[:80]
            message = f"{prefix}{name} must be {specs[name].expects}, not {found}."
            return InputError(message, prefix + name)

        for name in as_table(table, where):
            if name not in specs:
                key = f"{prefix}{name}"
                raise InputError(f"Unknown key '{key}'. {suggest(name, specs, most=40)}", key)
        try:
            parsed = cls(**{name: _with_tuples(value) for name, value in table.items()})
        except ValidationError as error:
            raise wrong_value(str(error.errors()[0]["loc"][0])) from None
        for name in table:
            if not specs[name].allows(getattr(parsed, name)):
                raise wrong_value(name)
        return parsed

    def to_table(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


def idle_options(options: Options, key: str) -> list[str]:
    """A warning for each option that differs from its default but does not apply."""
    return [
        f"{key}.{name} has no effect while {spec.when[0]} is '{getattr(options, spec.when[0])}'."
        for name, spec in options.specs().items()
        if not spec.applies(options) and getattr(options, name) != spec.default
    ]


def as_table(value: Any, where: str) -> Mapping[str, Any]:
    """Return the value at the dotted key `where`, or raise `InputError` if it is not a table."""
    if not isinstance(value, Mapping):
        raise InputError(f"'{where}' must be a table of keys, not {repr(value)[:80]}.", where)
    return value


def _with_tuples(value: Any) -> Any:
    """TOML gives lists, and options hold tuples so that they cannot change."""
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value


def _kinds_and_literals(annotation: Any) -> tuple[list[type], list[Any]]:
    """For `int | Literal["auto"]`, returns `[int]` and `["auto"]`."""
    kinds: list[type] = []
    literals: list[Any] = []
    for member in _union_members(annotation):
        if get_origin(member) is Literal:
            literals.extend(get_args(member))
        else:
            kinds.append(get_origin(member) or member)
    return kinds, literals


def _union_members(annotation: Any) -> Iterator[Any]:
    if get_origin(annotation) in (Union, UnionType):
        for member in get_args(annotation):
            yield from _union_members(member)
    elif get_origin(annotation) is Annotated:
        yield from _union_members(get_args(annotation)[0])
    else:
        yield annotation
