"""The Experiment: an immutable, checked statement of everything a run does."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import MappingProxyType
from typing import Any, Self

import tomlkit

from workbench_core.errors import InputError, suggest
from workbench_core.spec.catalog import trick_queries
from workbench_core.spec.catalog.options import Auto, Options, as_table
from workbench_core.spec.catalog.registry import Registry
from workbench_core.spec.catalog.tasks import TASKS, TaskEntry
from workbench_core.spec.catalog.trick_options import Ddp
from workbench_core.spec.catalog.trick_traits import Trait
from workbench_core.spec.catalog.tricks import TRICKS, TrickEntry
from workbench_core.spec.experiment.changes import Change, parse_changes, refusals
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.experiment.model import ModelSpec
from workbench_core.spec.experiment.plugins import trick_catalog
from workbench_core.spec.experiment.sections import FORMAT, Header, TrainOptions
from workbench_core.spec.experiment.user_code import absolute, split_reference

DISTRIBUTED_KEY = trick_queries.trick_for(Trait.STARTS_RANKS).key
"""The dotted key of the trick that spreads training over several processes."""
_SCALARS = (str, int, float)
_TABLES = ("task_options", "data", "model", "models", "train", "tricks", "changes")


@dataclass(frozen=True)
class Experiment:
    """Make one with `load_experiment` or `Experiment.from_table`; vary it with `with_values`."""

    name: str
    seed: int
    task: str
    data: DataOptions
    models: Mapping[str, ModelSpec]
    train: TrainOptions
    tricks: Mapping[str, Options]
    """The options of each trick that is on, in the order they are applied."""
    changes: tuple[Change, ...] = ()
    task_options: Options = field(default_factory=Options)
    plugins: tuple[str, ...] = ()
    catalog: Registry[TrickEntry] = field(default=TRICKS, compare=False, repr=False)
    """Our tricks, and those of the plugins."""
    copies: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)
    """A run's copies of its Python files, so that it opens whatever became of them."""

    @classmethod
    def from_table(
        cls,
        table: Mapping[str, Any],
        folder: Path | None = None,
        copies: Mapping[str, str] | None = None,
    ) -> Self:
        """Check a parsed TOML file. Relative paths start at `folder`, else at the current one."""
        version = table.get("format")
        if isinstance(version, int) and version > FORMAT:
            raise InputError(
                f"This experiment has format {version}, and this Trickbench reads up to {FORMAT}. "
                "Upgrade Trickbench to open it.",
                "format",
            )
        _refuse_unknown_keys(table)
        task = TASKS.get(table.get("task", "classification"), "task")
        data = {"source": task.data, **as_table(table.get("data", {}), "data")}
        header = Header.parse({k: v for k, v in table.items() if k not in _TABLES}, "")
        listed = (header.plugins,) if isinstance(header.plugins, str) else header.plugins
        plugins = tuple(dict.fromkeys(absolute(file, folder, "plugins") for file in listed))
        catalog = trick_catalog(plugins, copies or {})
        experiment = cls(
            name=header.name,
            seed=header.seed,
            task=header.task,
            data=DataOptions.parse(data, "data").anchored(folder),
            task_options=task.options.parse(table.get("task_options", {}), "task_options"),
            models=_parse_models(table, task.models, folder),
            train=TrainOptions.parse(table.get("train", {}), "train"),
            tricks=_parse_tricks(table.get("tricks", {}), catalog, folder),
            plugins=plugins,
            catalog=catalog,
            copies=copies or {},
            changes=parse_changes(table.get("changes", [])),
        )
        for count, change in enumerate(experiment.changes):
            before = experiment.after(count)
            for refusal in refusals(before, before.with_values(change.values)):
                raise refusal
        return experiment

    def to_table(self) -> dict[str, Any]:
        """Plain values, with every default filled in."""
        models = {name: model.to_table() for name, model in self.models.items()}
        tricks: dict[str, Any] = {entry.name: False for entry in TRICKS}
        tricks.update({name: options.to_table() or True for name, options in self.tricks.items()})
        return {
            "format": FORMAT,
            "name": self.name,
            "seed": self.seed,
            "task": self.task,
            "plugins": list(self.plugins),
            **({"task_options": own} if (own := self.task_options.to_table()) else {}),
            "data": self.data.to_table(),
            **({"model": models["main"]} if list(models) == ["main"] else {"models": models}),
            "train": self.train.to_table(),
            "tricks": tricks,
            **({"changes": [change.to_table() for change in self.changes]} if self.changes else {}),
        }

    @property
    def distribution(self) -> Ddp | None:
        """How training is spread over processes. None if it stays in one."""
        return trick_queries.rank_options(self.tricks)

    @property
    def is_distributed(self) -> bool:
        """Whether training runs in a process group, even if that holds a single rank."""
        return self.distribution is not None

    @property
    def ranks(self) -> int | Auto:
        """How many processes train. "auto" leaves that to the machine."""
        distribution = self.distribution
        return 1 if distribution is None else distribution.ranks

    @property
    def micro_batches(self) -> int:
        """How many batches each rank adds up into one optimizer step."""
        return trick_queries.micro_batches(self.tricks)

    def after(self, count: int) -> Self:
        """As it stands once the first `count` changes have been made, and with none to come."""
        experiment = replace(self, changes=())
        for change in self.changes[:count]:
            experiment = experiment.with_values(change.values)
        return experiment

    def with_change(self, change: Change) -> Self:
        """Later changes of the same keys give way to it."""
        earlier = [each for each in self.changes if each.step <= change.step]
        later = [
            Change(each.step, {k: v for k, v in each.values.items() if k not in change.values})
            for each in self.changes[len(earlier) :]
        ]
        changes = [each.to_table() for each in (*earlier, change, *later) if each.values]
        return self.with_values({"changes": changes})

    def python_files(self) -> list[Path]:
        """The user's code that it names, which runs only once it is trusted."""
        references = filter(None, map(split_reference, self.data.sources))
        files = [*(file for file, _ in references), *map(Path, self.plugins)]
        files += [file for model in self.models.values() for file in model.python_files()]
        return list(dict.fromkeys(files))

    def to_toml(self) -> str:
        return format_toml(self.to_table())

    def with_values(self, values: Mapping[str, Any], folder: Path | None = None) -> Self:
        """A copy with dotted keys changed, such as `{"train.lr": 0.01, "tricks.amp": True}`."""
        table = self.to_table()
        if values.get("task", self.task) != self.task:
            _change_task(table, TASKS.get(values["task"], "task"))
        for key, value in values.items():
            if "model" in table:
                key = key.replace("models.main", "model", 1)
            elif key.split(".")[0] == "model":
                key = key.replace("model", "models.main", 1)
            _assign(table, key, _plain(value))
        return self.from_table(table, folder, self.copies)


def _change_task(table: dict[str, Any], task: TaskEntry) -> None:
    """What belonged to the old task gives way to the new one's defaults."""
    for key in ("model", "models", "task_options"):
        table.pop(key, None)
    table["models"] = {name: {} for name in task.models}
    if table["data"]["source"] == TASKS.get(table["task"]).data:
        table["data"]["source"] = task.data


def format_toml(table: Mapping[str, Any]) -> str:
    """TOML text with one line for each trick."""
    tricks = tomlkit.table()
    for name, value in table["tricks"].items():
        if isinstance(value, dict):
            value = _inline(value)
        tricks[name] = value
    return dump_toml({**table, "tricks": tricks})


def dump_toml(table: Mapping[str, Any]) -> str:
    # tomlkit writes ESC as \e, which TOML 1.0 readers refuse.
    text = tomlkit.dumps(table)
    return "\\\\".join(part.replace("\\e", "\\u001b") for part in text.split("\\\\"))


def _inline(values: Mapping[str, Any]) -> Any:
    table = tomlkit.inline_table()
    table.update({k: _inline(v) if isinstance(v, dict) else v for k, v in values.items()})
    return table


def _plain(value: Any) -> Any:
    if isinstance(value, _SCALARS):
        return value
    if isinstance(value, dict | Mapping):  # A copy, since later keys may assign inside it.
        return {k: v if isinstance(v, _SCALARS) else _plain(v) for k, v in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return os.fspath(value) if isinstance(value, Path) else value


def _assign(table: Any, key: str, value: Any) -> None:
    *parents, last = key.split(".")
    for parent in parents:
        if isinstance(table, list) and parent.isdecimal() and int(parent) < len(table):
            table = table[int(parent)]
            continue
        if not isinstance(table, dict):
            break
        inner = table.setdefault(parent, {})
        if isinstance(inner, bool | str) and parents[0] == "tricks":
            inner = table[parent] = {}  # Setting a trick's option switches the trick on.
        table = inner
    if not isinstance(table, dict):
        raise InputError(f"Cannot set '{key}': '{'.'.join(parents)}' has no keys inside it.", key)
    of_a_model = 0 < len(parents) < 3 and parents[0] in ("model", "models")
    if of_a_model and (last == "nodes" or (last == "source" and table.get(last) != value)):
        for stale in ("source", "nodes", "replace", "arguments"):  # They were the old model's.
            table.pop(stale, None)
    table[last] = value


def _refuse_unknown_keys(table: Mapping[str, Any]) -> None:
    known = [*Header.model_fields, *_TABLES]
    homes = dict.fromkeys(DataOptions.model_fields, "data")
    homes |= dict.fromkeys(TrainOptions.model_fields, "train")
    homes |= {entry.name: "tricks" for entry in TRICKS}
    for key in table:
        if key not in known:
            hint = f"Did you mean '{homes[key]}.{key}'?" if key in homes else suggest(key, known)
            raise InputError(f"Unknown key '{key}'. {hint}", key)


def _parse_models(
    table: Mapping[str, Any], needed: Mapping[str, tuple[str, ...]], folder: Path | None
) -> Mapping[str, ModelSpec]:
    given = dict(as_table(table.get("models", {}), "models"))
    if "model" in table:
        if "main" in given:
            raise InputError("[model] is short for [models.main]. Keep only one.", "model")
        given["main"] = table["model"]
    for name in given:
        if name not in needed:
            raise InputError(f"This task has no model '{name}'. {suggest(name, needed)}", "models")
    return MappingProxyType(
        {
            name: ModelSpec.parse(given.get(name, {}), model_key(name), folder, sources[0])
            for name, sources in needed.items()
        }
    )


def model_key(name: str) -> str:
    """The dotted key of a model's table."""
    return "model" if name == "main" else f"models.{name}"


def _parse_tricks(
    table: Any, catalog: Registry[TrickEntry], folder: Path | None
) -> Mapping[str, Options]:
    on = {}
    for name, value in as_table(table, "tricks").items():
        key = f"tricks.{name}"
        entry = catalog.get(name, key)
        if not isinstance(value, bool | Mapping):
            keys = ", ".join(entry.options.model_fields)
            forms = f"true, false or a table of options ({keys})" if keys else "true or false"
            raise InputError(f"{key} must be {forms}, not {value!r}.", key)
        if value is not False:
            on[name] = entry.options.parse({} if value is True else value, key)
            for option, spec in entry.options.specs().items():
                if spec.editor == "folder" and (path := getattr(on[name], option)) != "auto":
                    on[name] = on[name].model_copy(
                        update={option: absolute(path, folder, f"{key}.{option}")}
                    )
    for name in on:
        for other, reason in catalog.get(name).conflicts:
            if other in on:
                raise InputError(
                    f"The tricks '{name}' and '{other}' conflict: {reason} Switch one off.",
                    f"tricks.{name}",
                )
    return MappingProxyType({entry.name: on[entry.name] for entry in catalog if entry.name in on})
