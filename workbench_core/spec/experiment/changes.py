"""Changes to an experiment that take effect part-way through its run."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from pydantic import JsonValue

from workbench_core.errors import InputError
from workbench_core.spec.catalog import trick_queries
from workbench_core.spec.catalog.options import Options, as_table
from workbench_core.spec.catalog.registry import Registry
from workbench_core.spec.catalog.trick_entry import TrickEntry
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.experiment.imported_optimizers import OPTIONS_KEY, class_reference
from workbench_core.spec.experiment.sections import Header, TrainOptions

_SECTIONS: dict[str, type[Options]] = {"data": DataOptions, "train": TrainOptions}
_MALFORMED = 'Each of changes needs a step and a set, such as set = { "train.lr" = 0.01 }.'


class ExperimentLike(Protocol):
    """What this module needs of an `Experiment`, which it cannot import: that imports this."""

    @property
    def catalog(self) -> Registry[TrickEntry]: ...

    @property
    def tricks(self) -> Mapping[str, Options]: ...

    def to_table(self) -> Mapping[str, JsonValue]: ...


@dataclass(frozen=True)
class Change:
    """New values for some dotted keys, which apply once `step` steps have been taken."""

    step: int
    values: Mapping[str, Any]

    def to_table(self) -> dict[str, JsonValue]:
        return {"step": self.step, "set": dict(self.values)}

    def describe(self) -> str:
        return f"after step {self.step:,}: {describe_values(self.values)}"


def parse_changes(tables: object) -> tuple[Change, ...]:
    """Check an experiment's `[[changes]]`, and sort them by step."""
    if not isinstance(tables, list):
        raise InputError(_MALFORMED, "changes")
    changes = []
    for table in tables:
        if not isinstance(table, Mapping) or set(table) != {"step", "set"}:
            raise InputError(_MALFORMED, "changes")
        step = table["step"]
        if type(step) is not int or step < 0:
            raise InputError(_MALFORMED, "changes")
        changes.append(Change(step, flattened(as_table(table["set"], "changes.set"))))
    return tuple(sorted(changes, key=lambda change: change.step))


def flattened(table: Mapping[str, Any]) -> dict[str, Any]:
    """The table by dotted keys: one for each data or training option, and one for each trick."""
    flat = {}
    for key, value in table.items():
        if key in (*_SECTIONS, "tricks") and isinstance(value, Mapping):
            for name, inner in value.items():
                flat[f"{key}.{name}"] = inner
        else:
            flat[key] = value
    return flat


def dotted(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Turn TOML's nested tables back into the dotted keys that the user wrote.

    TOML reads `a.b = 1` as a table `a`, which must not replace all of the experiment's `a`.
    A key that contains a dot was written in quotes, so its value stays whole.
    """
    flat = {}
    for key, value in table.items():
        may_nest = "." not in key and prefix.count(".") < 2
        if may_nest and isinstance(value, Mapping) and value:
            flat.update(dotted(value, f"{prefix}{key}."))
        else:
            flat[prefix + key] = value
    return flat


def differences(old: ExperimentLike, new: ExperimentLike) -> dict[str, Any]:
    """The values that turn `old` into `new`."""
    before = flattened(old.to_table())
    after = flattened(new.to_table())
    for key in before:
        if key.startswith("tricks."):  # A table lists a plugin's trick only while it is on.
            after.setdefault(key, False)
        elif key.startswith("data.") and key not in after:  # It is left out at its default.
            after[key] = DataOptions.specs()[key.removeprefix("data.")].default
    changed = {key: value for key, value in after.items() if before.get(key, False) != value}
    if "train.optimizer" in changed and after[OPTIONS_KEY]:
        changed[OPTIONS_KEY] = after[OPTIONS_KEY]  # Another optimizer would drop equal ones.
    return changed


def refusals(old: ExperimentLike, new: ExperimentLike) -> Iterator[InputError]:
    """An error for each difference that cannot be made part-way through a run."""
    for key, value in differences(old, new).items():
        if not _may_change(key, old.catalog):
            yield InputError(
                f"{key} cannot change part-way through a run. Start a new run instead.", key
            )
        elif key == "train.optimizer" and class_reference(value):
            yield InputError(
                "A run stores your code when it starts, so it cannot change to an optimizer of "
                "your own part-way. Start a new run instead.",
                key,
            )
        elif key == "train.optimizer" and trick_queries.replaces_learning_rate(new.tricks):
            yield InputError(
                "The finder has set this run's rate for its first optimizer. Start a new run.", key
            )
        elif key == "train.lr" and trick_queries.replaces_learning_rate(new.tricks):
            yield InputError(
                "The finder sets this run's rate, so train.lr would do nothing. Start a new run.",
                key,
            )


def _may_change(key: str, catalog: Registry[TrickEntry]) -> bool:
    section, _, name = key.partition(".")
    if section == "tricks":
        return name in catalog and catalog.get(name).branch
    spec = _SECTIONS.get(section, Header).specs().get(name or section)
    return spec is not None and spec.branch


def describe_values(values: Mapping[str, Any]) -> str:
    """One line, such as `train.lr=0.01, tricks.amp=true`."""
    return ", ".join(f"{key}={describe_value(value)}" for key, value in values.items())


def describe_value(value: object) -> str:
    if isinstance(value, Mapping):
        return "{" + describe_values(value) + "}"
    return str(value).lower() if isinstance(value, bool) else str(value)
