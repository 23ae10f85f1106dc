"""The Experiment: an immutable, validated description of everything a run does."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import MappingProxyType
from typing import Any, Literal, Self

import tomlkit

from workbench_core.errors import InputError, suggest
from workbench_core.spec.catalog import trick_queries
from workbench_core.spec.catalog.options import Auto, Options, as_table
from workbench_core.spec.catalog.registry import Registry
from workbench_core.spec.catalog.tasks import DEFAULT_TASK, TASKS
from workbench_core.spec.catalog.trick_entry import TrickEntry
from workbench_core.spec.catalog.trick_options import Ddp
from workbench_core.spec.catalog.trick_traits import Trait
from workbench_core.spec.catalog.tricks import TRICKS
from workbench_core.spec.experiment.changes import Change, parse_changes, refusals
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.experiment.imported_optimizers import class_reference
from workbench_core.spec.experiment.model import ModelSpec
from workbench_core.spec.experiment.own_code.references import (
    absolute,
    plugin_file,
    split_reference,
)
from workbench_core.spec.experiment.plugins import trick_catalog
from workbench_core.spec.experiment.sections import FORMAT, Header, TrainOptions
from workbench_core.spec.experiment.table_edits import plain, set_values

DISTRIBUTED_KEY = trick_queries.trick_for(Trait.STARTS_RANKS).key
"""The dotted key of the trick that spreads training over several processes."""
_TABLES = ("task_options", "data", "model", "models", "train", "tricks", "changes")


@dataclass(frozen=True)
class Experiment:
    """The data, the models, the training options and the tricks of one run.

    Make one with `load_experiment` or `Experiment.from_table`, and vary it with `with_values`.
    """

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
    auto_tricks: tuple[str, ...] = ()
    """The tricks that are set to "auto". A run adds them to `tricks` if they suit its device."""
    catalog: Registry[TrickEntry] = field(default=TRICKS, compare=False, repr=False)
    """The tricks that it can name: the built-in ones, and those of its plugins."""
    copies: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)
    """The text of its Python files as a run stored it, so the run opens even if they are gone."""
    follows_rate: Literal["auto", "unset"] | None = field(default=None, compare=False, repr=False)
    """How its table left `train.lr` to the optimizer, if it did. `with_values` then does too.

    `to_table` writes the number, so a saved experiment or a run keeps its rate.
    """

    @classmethod
    def from_table(
        cls,
        table: Mapping[str, Any],
        folder: Path | None = None,
        copies: Mapping[str, str] | None = None,
    ) -> Self:
        """Check a parsed TOML file. Relative paths start at `folder`, else at the current one."""
        table = plain(table)
        version = table.get("format")
        if isinstance(version, int) and version > FORMAT:
            raise InputError(
                f"This experiment has format {version}, and this Trickbench reads up to {FORMAT}. "
                "Upgrade Trickbench to open it.",
                "format",
            )
        _refuse_unknown_keys(table)
        task = TASKS.get(table.get("task", DEFAULT_TASK), "task")
        data = {"source": task.data, **as_table(table.get("data", {}), "data")}
        header = Header.parse({k: v for k, v in table.items() if k not in _TABLES}, "")
        listed = (header.plugins,) if isinstance(header.plugins, str) else header.plugins
        plugins = tuple(dict.fromkeys(plugin_file(file, folder) for file in listed))
        catalog = trick_catalog(plugins, copies or {})
        tricks = as_table(table.get("tricks", {}), "tricks")
        auto_tricks = _auto_tricks(tricks)
        settled_tricks = {name: value for name, value in tricks.items() if name not in auto_tricks}
        experiment = cls(
            name=header.name,
            seed=header.seed,
            task=header.task,
            data=DataOptions.parse(data, "data").anchored(folder),
            task_options=task.options.parse(table.get("task_options", {}), "task_options"),
            models=_parse_models(table, task.models, folder),
            train=TrainOptions.parse(table.get("train", {}), "train").anchored(folder),
            follows_rate=_how_rate_is_left_open(table.get("train", {})),
            tricks=_parse_tricks(settled_tricks, catalog, folder),
            auto_tricks=auto_tricks,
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
        """The experiment as plain TOML values, with every default filled in."""
        table: dict[str, Any] = {
            "format": FORMAT,
            "name": self.name,
            "seed": self.seed,
            "task": self.task,
            "plugins": list(self.plugins),
        }
        if task_options := self.task_options.to_table():
            table["task_options"] = task_options
        table["data"] = self.data.to_table()
        if list(self.models) == ["main"]:
            table["model"] = self.models["main"].to_table()
        else:
            table["models"] = {name: model.to_table() for name, model in self.models.items()}
        table["train"] = self.train.to_table()
        table["tricks"] = dict.fromkeys(TRICKS.names(), False)
        table["tricks"] |= dict.fromkeys(self.auto_tricks, "auto")
        for name, options in self.tricks.items():
            table["tricks"][name] = options.to_table() or True  # True if it has no options.
        if self.changes:
            table["changes"] = [change.to_table() for change in self.changes]
        return table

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
        """The experiment once its first `count` changes have been made, with no more to come."""
        experiment = replace(self, changes=(), follows_rate=None)
        for change in self.changes[:count]:
            experiment = experiment.with_values(change.values)
        return experiment

    def with_change(self, change: Change) -> Self:
        """A copy with one more change. Its keys are taken out of the changes at later steps."""
        changes = [each for each in self.changes if each.step <= change.step]
        changes.append(change)
        for later in self.changes:
            if later.step > change.step:
                kept = {k: value for k, value in later.values.items() if k not in change.values}
                changes.append(Change(later.step, kept))
        return self.with_values({"changes": [each.to_table() for each in changes if each.values]})

    def python_files(self) -> list[Path]:
        """The user's Python files that it names. They run only once they are trusted."""
        files = []
        for source in (*self.data.sources, self.data.collate):
            if reference := split_reference(source):
                files.append(reference[0])
        if reference := class_reference(self.train.optimizer):
            files.append(reference[0])
        files.extend(map(Path, self.plugins))
        for model in self.models.values():
            files.extend(model.python_files())
        return list(dict.fromkeys(files))

    def earlier_runs(self) -> list[Path]:
        """The run files whose models its tricks use, now or after one of its changes."""
        stages = [self, *(self.after(count) for count, _ in enumerate(self.changes, 1))]
        paths = [
            getattr(stage.tricks[trick], option)
            for stage in stages
            for trick, option in trick_queries.run_options()
            if TRICKS.get(trick).is_among(stage.tricks)
        ]
        return [Path(path) for path in dict.fromkeys(paths) if path]

    def to_toml(self) -> str:
        return format_toml(self.to_table())

    def with_values(self, values: Mapping[str, Any], folder: Path | None = None) -> Self:
        """A copy with dotted keys changed, such as `{"train.lr": 0.01, "tricks.amp": True}`.

        A table such as `{"train": {"lr": 0.01}}` changes only the keys that it holds. But a table
        under `tricks` is the whole set of tricks, and a model with a source is a whole new model.
        """
        table = self.to_table()
        if self.follows_rate == "auto":
            table["train"]["lr"] = "auto"
        elif self.follows_rate == "unset":
            del table["train"]["lr"]
        set_values(table, values)
        if "plugins" in values and isinstance(table["tricks"], dict):
            # A trick that is switched off may leave together with its plugin.
            table["tricks"] = {
                name: value
                for name, value in table["tricks"].items()
                if value is not False or name not in self.catalog
            }
        return self.from_table(table, folder, self.copies)


def format_toml(table: Mapping[str, Any]) -> str:
    """TOML text with one line for each trick."""
    tricks = tomlkit.table()
    for name, value in table["tricks"].items():
        if isinstance(value, dict):
            value = _inline(value)
        tricks[name] = value
    train = dict(table["train"])
    if "optimizer_options" in train:
        train["optimizer_options"] = _inline(train["optimizer_options"])
    return dump_toml({**table, "train": train, "tricks": tricks})


def dump_toml(table: Mapping[str, Any]) -> str:
    # tomlkit writes ESC as \e, which TOML 1.0 readers refuse. Splitting at escaped backslashes
    # leaves a real backslash that is followed by an e alone.
    text = tomlkit.dumps(table)
    return "\\\\".join(part.replace("\\e", "\\u001b") for part in text.split("\\\\"))


def _inline(values: Mapping[str, Any]) -> Any:
    table = tomlkit.inline_table()
    table.update({k: _inline(v) if isinstance(v, dict) else v for k, v in values.items()})
    return table


def _how_rate_is_left_open(train: Mapping[str, object]) -> Literal["auto", "unset"] | None:
    if "lr" not in train:
        return "unset"
    return "auto" if train["lr"] == "auto" else None


def _refuse_unknown_keys(table: Mapping[str, Any]) -> None:
    known = [*Header.model_fields, *_TABLES]
    sections = dict.fromkeys(DataOptions.model_fields, "data")
    sections |= dict.fromkeys(TrainOptions.model_fields, "train")
    sections |= dict.fromkeys(TRICKS.names(), "tricks")
    for key in table:
        if key in known:
            continue
        hint = f"Did you mean '{sections[key]}.{key}'?" if key in sections else suggest(key, known)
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


def _auto_tricks(table: Mapping[str, Any]) -> tuple[str, ...]:
    entries = trick_queries.tricks_with(Trait.FOLLOWS_HARDWARE, table)
    return tuple(entry.name for entry in entries if table[entry.name] == "auto")


def _parse_tricks(
    table: Mapping[str, Any], catalog: Registry[TrickEntry], folder: Path | None
) -> Mapping[str, Options]:
    switched_on = {}
    for name, value in table.items():
        entry = catalog.get(name, f"tricks.{name}")
        if value is not False:
            switched_on[name] = _parse_trick(entry, value, folder)
    for name in switched_on:
        for other, reason in catalog.get(name).conflicts:
            if other in switched_on:
                raise InputError(
                    f"The tricks '{name}' and '{other}' conflict: {reason} Switch one off.",
                    f"tricks.{name}",
                )
    in_order = {name: switched_on[name] for name in catalog.names() if name in switched_on}
    return MappingProxyType(in_order)


def _parse_trick(entry: TrickEntry, value: object, folder: Path | None) -> Options:
    if value is True:
        value = {}
    if not isinstance(value, Mapping):
        keys = ", ".join(entry.options.model_fields)
        forms = f"true, false or a table of options ({keys})" if keys else "true or false"
        if Trait.FOLLOWS_HARDWARE in entry.traits:
            forms = f'"auto", {forms}'
        raise InputError(f"{entry.key} must be {forms}, not {value!r}.", entry.key)
    options = entry.options.parse(value, entry.key)
    for name, spec in options.specs().items():
        if spec.editor in ("folder", "run") and getattr(options, name) != spec.default:
            path = absolute(getattr(options, name), folder, f"{entry.key}.{name}")
            options = options.model_copy(update={name: path})
    return options
