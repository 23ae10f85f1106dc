"""Changes to an experiment that take effect part-way through its run."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from workbench_core.errors import InputError
from workbench_core.spec.catalog.options import Options, as_table
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.experiment.sections import Header, TrainOptions

if TYPE_CHECKING:
    from workbench_core.spec.experiment.experiment import Experiment

_SECTIONS: dict[str, type[Options]] = {"data": DataOptions, "train": TrainOptions}


@dataclass(frozen=True)
class Change:
    step: int
    """It applies once this many steps have been taken."""
    values: Mapping[str, Any]

    def to_table(self) -> dict[str, Any]:
        return {"step": self.step, "set": dict(self.values)}

    def describe(self) -> str:
        return f"after step {self.step:,}: {describe_values(self.values)}"


def parse_changes(tables: Any) -> tuple[Change, ...]:
    changes = []
    for table in tables if isinstance(tables, list) else [None]:
        table = table if isinstance(table, Mapping) else {}
        step = table.get("step")
        if type(step) is not int or step < 0 or set(table) != {"step", "set"}:
            raise InputError(
                'Each of changes needs a step and a set, such as set = { "train.lr" = 0.01 }.',
                "changes",
            )
        changes.append(Change(step, flattened(as_table(table["set"], "changes.set"))))
    return tuple(sorted(changes, key=lambda change: change.step))


def flattened(table: Mapping[str, Any]) -> dict[str, Any]:
    """By dotted key, down to each option of the data and the training, and each whole trick."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        inner = key in (*_SECTIONS, "tricks") and isinstance(value, Mapping)
        flat |= {f"{key}.{name}": each for name, each in value.items()} if inner else {key: value}
    return flat


def dotted(table: Mapping[str, Any], above: str = "") -> dict[str, Any]:
    """TOML reads a.b = 1, without quotes, as a table, which must not replace all of `a`.

    A key that has dots of its own was quoted, and its value stays whole.
    """
    flat: dict[str, Any] = {}
    for key, value in table.items():
        opens = isinstance(value, Mapping) and value and "." not in key and above.count(".") < 2
        flat |= dotted(value, f"{above}{key}.") if opens else {above + key: value}
    return flat


def differences(old: "Experiment", new: "Experiment") -> dict[str, Any]:
    """The values that turn `old` into `new`."""
    before, after = flattened(old.to_table()), flattened(new.to_table())
    after |= {key: False for key in before.keys() - after.keys() if key.startswith("tricks.")}
    return {key: value for key, value in after.items() if before.get(key, False) != value}


def refusals(old: "Experiment", new: "Experiment") -> Iterator[InputError]:
    """For each difference that cannot come about part-way through a run."""
    for key in differences(old, new):
        section, _, name = key.partition(".")
        if section == "tricks":
            allowed = name in old.catalog and old.catalog.get(name).branch
        else:
            spec = _SECTIONS.get(section, Header).specs().get(name or section)
            allowed = spec is not None and spec.branch
        if not allowed:
            yield InputError(
                f"{key} cannot change part-way through a run. Start a new run instead.", key
            )
        elif key == "train.lr" and getattr(new.tricks.get("lr_finder"), "use", False):
            yield InputError(
                "The finder sets this run's rate, so train.lr would do nothing. Start a new run.",
                key,
            )


def describe_values(values: Mapping[str, Any]) -> str:
    def text(value: Any) -> str:
        if isinstance(value, Mapping):
            return "{" + describe_values(value) + "}"
        return str(value).lower() if isinstance(value, bool) else str(value)

    return ", ".join(f"{key}={text(value)}" for key, value in values.items())
