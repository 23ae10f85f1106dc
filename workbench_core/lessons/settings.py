"""An arm's settings as a teacher reads and types them: one key and one short value in each row."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from workbench_core.errors import InputError
from workbench_core.lessons.draft import Cell
from workbench_core.lessons.lesson import values_between
from workbench_core.spec.catalog.optimizers import OPTIMIZERS
from workbench_core.spec.catalog.options import OptionSpec
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.experiment.changes import describe_value, dotted
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.experiment.experiment import Experiment, model_key
from workbench_core.spec.experiment.files import parse_settings
from workbench_core.spec.experiment.model import ModelOptions
from workbench_core.spec.experiment.sections import Header, TrainOptions
from workbench_core.spec.experiment.typed_numbers import read_number

Setting = tuple[str, Cell]


def read_cell(cell: Cell, key: str = "value") -> Any:
    """Reads a typed value as `--set` does, and also takes a number from any keyboard."""
    if not isinstance(cell, str):
        return cell
    (value,) = parse_settings([f"{key}={cell}"]).values()
    if value == cell.strip() and ("," in cell or not cell.isascii()):
        return read_number(cell)
    return value


def cell_of(value: Any, key: str = "value") -> Cell:
    """The shortest text that `read_cell` reads as this value. A table stays a table."""
    if isinstance(value, tuple):
        value = list(value)
    texts = [json.dumps(value, ensure_ascii=False), json.dumps(value)]
    if isinstance(value, str) and value and value.isprintable():
        texts.insert(0, value)
    for text in texts:
        with suppress(InputError):
            if not isinstance(value, dict) and read_cell(text, key) == value:
                return text
    return value if isinstance(value, dict | list) else texts[-1]


def describe_cell(cell: Cell) -> str:
    """What a form shows in place of a value that is too large to type."""
    nodes = cell.get("nodes") if isinstance(cell, dict) else cell
    if nodes and isinstance(nodes, list) and isinstance(nodes[0], dict) and "op" in nodes[0]:
        return f"{len(nodes)} layers"
    return describe_value(cell)


def values_of(settings: Iterable[Setting]) -> dict[str, Any]:
    """The dotted keys and their values. Empty rows are passed over."""
    values = {}
    for typed_key, cell in settings:
        key = typed_key.strip()
        is_blank = isinstance(cell, str) and not cell.strip()
        if not key and is_blank:
            continue
        if not key or "=" in key:
            raise InputError("Put a key, such as train.lr, on the left and its value on the right.")
        if is_blank:
            raise InputError(f"Give {key} a value, or remove its row.", key)
        if key in values:
            raise InputError(f"{key} is set twice. Remove one of its rows.", key)
        values[key] = read_cell(cell, key)
    return values


def with_settings(base: Experiment, settings: Iterable[Setting], folder: Path | None) -> Experiment:
    """The experiment that a lesson file with these settings gives."""
    return base.with_values(dotted(values_of(settings)), folder)


def settings_between(base: Experiment, arm: Experiment) -> tuple[Setting, ...]:
    """The rows that turn `base` into `arm`. A table is split into its keys wherever that works."""
    values = values_between(base, arm)
    for key, value in list(values.items()):
        if not isinstance(value, dict):
            continue
        for simpler in _simpler_forms(key, value, base):
            candidate = _with_replaced(values, key, simpler)
            with suppress(InputError):
                if base.with_values(dotted(candidate)) == arm:
                    values = candidate
                    break
    return tuple((key, cell_of(value, key)) for key, value in values.items())


def _simpler_forms(key: str, table: dict[str, Any], base: Experiment) -> Iterator[dict[str, Any]]:
    """Settings that may do what setting the whole table does, the shortest first."""
    section, _, name = key.partition(".")
    before: Any = base.to_table()
    if section == "models":
        key = model_key(name)
        before = base.models[name].to_table() if name in base.models else {}
    elif section == "tricks":
        yield {key: True}
        before = {}
        if name in base.tricks:
            before = base.tricks[name].to_table()
        elif name in base.catalog:
            before = base.catalog.get(name).options().to_table()
    else:
        for part in key.split("."):
            before = before.get(part, {})
    yield {f"{key}.{name}": value for name, value in table.items() if before.get(name) != value}


def _with_replaced(values: Mapping[str, Any], key: str, new: Mapping[str, Any]) -> dict[str, Any]:
    """Keeps the order, since settings apply one after another."""
    replaced: dict[str, Any] = {}
    for name, value in values.items():
        replaced.update(new if name == key else {name: value})
    return replaced


def known_keys(experiment: Experiment) -> dict[str, tuple[str, ...]]:
    """The keys to offer for this experiment, each with any values that there are to choose from."""
    keys: dict[str, tuple[str, ...]] = {}

    def add(prefix: str, specs: Mapping[str, OptionSpec]) -> None:
        for name, spec in specs.items():
            choices = (True, False) if spec.kind is bool else spec.choices
            if spec.editor == "optimizer":
                choices = OPTIMIZERS.names()
            keys[prefix + name] = tuple(map(describe_value, choices))

    add("train.", TrainOptions.specs())
    if experiment.train.optimizer in OPTIMIZERS:
        add("train.optimizer_options.", OPTIMIZERS.get(experiment.train.optimizer).options.specs())
    for name, sources in TASKS.get(experiment.task).models.items():
        add(f"{model_key(name)}.", ModelOptions.specs())
        keys[f"{model_key(name)}.source"] = sources
    add("data.", DataOptions.specs())
    add("task_options.", experiment.task_options.specs())
    add("", {"seed": Header.specs()["seed"]})
    for entry in experiment.catalog:
        keys[entry.key] = ("true", "false")
        add(f"{entry.key}.", entry.options.specs())
    return keys


def describe_experiment(experiment: Experiment) -> str:
    """One sentence on the network, the data and the training."""
    models = []
    for model in experiment.models.values():
        table = model.to_table()
        models.append(Path(table["source"]).name if table.get("source") else describe_cell(table))
    data = ", ".join(Path(source).name for source in experiment.data.sources)
    train = experiment.train
    length = f"epochs: {train.epochs}" if train.steps == "auto" else f"steps: {train.steps}"
    tricks = ", ".join([*experiment.tricks, *experiment.auto_tricks]) or "none"
    return (
        f"Model: {', '.join(models)}. Data: {data}. Optimizer: {Path(train.optimizer).name}, "
        f"learning rate: {train.lr:g}, batch size: {train.batch_size}, {length}. Tricks: {tricks}."
    )
