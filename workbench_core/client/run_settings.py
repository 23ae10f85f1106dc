"""A run's settings by their dotted keys, and the settings in which some runs differ."""

import re
import tomllib
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from typing import Any

from pydantic import JsonValue

from workbench_core.spec.experiment.changes import describe_values, flattened
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.experiment.model import ModelOptions
from workbench_core.spec.experiment.sections import TrainOptions
from workbench_core.spec.experiment.watched import SCRIPT_KEY

Settings = dict[str, JsonValue]
MOST_COLUMNS = 6
"""A list of runs shows at most this many settings, so that unrelated runs do not flood it."""
_NOT_SETTINGS = ("name", "format")
_SAME_IN_RELATED_RUNS = ("task", "data.source", "model.source")
_SECTION_START = re.compile(r"^(?=\[(?:data|model|train|tricks)\]$)", re.MULTILINE)


def parse_settings_of_run(experiment: str) -> Settings:
    """Reads the TOML that a run stores. A key that its release did not have gets its default."""
    settings: Settings = {}
    for section in _SECTION_START.split(experiment):
        settings |= _parse_section(section)
    if _is_watched(settings):
        return settings
    for key, default in _defaults().items():
        settings.setdefault(key, default)
    return settings


@lru_cache(maxsize=4096)
def _parse_section(text: str) -> Settings:
    """TOML is slow to parse, and most of a folder's runs have most of their sections in common."""
    return flat_settings(tomllib.loads(text))


@cache
def _defaults() -> Settings:
    defaults = flattened({"data": DataOptions().to_table(), "train": TrainOptions().to_table()})
    del defaults["train.optimizer_options"]  # Each of them is a setting of its own.
    return defaults


def flat_settings(table: Mapping[str, Any]) -> Settings:
    """An experiment's table by dotted keys. A trick that is on is True, and its options follow."""
    flat: Settings = {}
    for key, value in flattened(table).items():
        if key in ("model", "task_options"):
            flat |= _chosen_options(key, value)
        elif key == "train.optimizer_options":
            flat |= _optimizer_options(table["train"])
        elif key == "settings":  # Those that the user has given to `tb.watch`.
            flat |= {name: inner for name, inner in value.items() if name != SCRIPT_KEY}
        elif key == "models":
            for name, model in value.items():
                flat |= _chosen_options(f"models.{name}", model)
        elif key.startswith("tricks.") and isinstance(value, dict):
            flat[key] = True
            flat |= {f"{key}.{name}": inner for name, inner in value.items()}
        elif key not in _NOT_SETTINGS:
            flat[key] = value
    return flat


def _optimizer_options(train: Mapping[str, Any]) -> Settings:
    """An experiment lists only the options that differ from their defaults."""
    return {
        f"train.optimizer_options.{name}": value
        for name, value in train["optimizer_options"].items()
    }


def _chosen_options(prefix: str, options: Mapping[str, JsonValue]) -> Settings:
    """Leaves out `auto`, and a model's advanced options at their defaults, which old runs lack."""
    unchosen = _advanced_model_defaults()
    return {
        f"{prefix}.{name}": value
        for name, value in options.items()
        if value not in ("auto", unchosen.get(name))
    }


@cache
def _advanced_model_defaults() -> Settings:
    specs = ModelOptions.specs()
    return {
        name: value for name, value in ModelOptions().to_table().items() if specs[name].advanced
    }


def setting_of(settings: Settings, key: str) -> JsonValue:
    """The value of a key, or None if the run has none. A trick that it does not list is off."""
    is_trick = key.startswith("tricks.") and key.count(".") == 1
    return settings.get(key, False if is_trick and not _is_watched(settings) else None)


def later_values(settings: Settings, key: str) -> list[JsonValue]:
    """The values that a key was changed to part-way, as it is in a branch."""
    changes: Any = [] if _is_watched(settings) else settings.get("changes", [])
    all_values = (flattened(change["set"]) for change in changes)
    return [values[key] for values in all_values if key in values]


def _is_watched(settings: Settings) -> bool:
    """Of a watched run only a few settings are known. The others are neither on nor default."""
    return SCRIPT_KEY in settings


def differing_keys(runs: Sequence[Settings]) -> list[str]:
    """The keys that do not have the same value in all runs. An unreadable run has no settings."""
    runs = [run for run in runs if run]
    keys: Settings = {}
    for run in runs:
        keys |= run
    return [key for key in keys if _differs(key, runs)]


def _differs(key: str, runs: Sequence[Settings]) -> bool:
    """A trick's own option is compared only among the runs that have the trick on.

    An experiment's key is compared with a watched run only if that was given the same key.
    """
    is_trick_option = key.startswith("tricks.") and key.count(".") >= 2
    if is_trick_option:
        runs = [run for run in runs if key in run]
    if any(key in run and not _is_watched(run) for run in runs):
        runs = [run for run in runs if key in run or not _is_watched(run)]
    first = runs[0].get(key, False)
    return any(run.get(key, False) != first for run in runs)


def most_telling(keys: Sequence[str], runs: Sequence[Settings]) -> list[str]:
    """Up to `MOST_COLUMNS` of the keys: first those that tell most related runs apart.

    Runs are related if they train the same model on the same data, as those of a sweep do.
    """
    families: dict[str, list[Settings]] = {}
    for run in runs:
        family = repr([run.get(key) for key in _SAME_IN_RELATED_RUNS])
        families.setdefault(family, []).append(run)

    def runs_told_apart(key: str) -> int:
        return sum(_count_unusual(key, family) for family in families.values())

    telling = sorted(keys, key=runs_told_apart, reverse=True)[:MOST_COLUMNS]
    return sorted(telling, key=lambda key: key == "seed")  # The seed says least, so it goes last.


def _count_unusual(key: str, runs: Sequence[Settings]) -> int:
    """The number of runs that do not have the key's commonest value."""
    counts = Counter(repr(run.get(key, False)) for run in runs)
    return len(runs) - max(counts.values())


def compared_cell(settings: Settings, key: str) -> str | int | float:
    """A cell of a table of differences. What a watched run does not know stays empty."""
    return setting_cell(settings.get(key, None if _is_watched(settings) else False))


def setting_order(value: JsonValue) -> tuple[int, float, str]:
    """Sorts numbers as numbers, then all other values by their text, and a missing value last."""
    if value is None:
        return 2, 0, ""
    if isinstance(value, int | float):
        return 0, value, ""
    return 1, 0, str(setting_cell(value)).casefold()


def setting_cell(value: Any) -> str | int | float:
    """A value as a table shows it."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return "on" if value else "-"
    if isinstance(value, int | float | str):
        return value
    if not (isinstance(value, list) and value and isinstance(value[0], dict)):
        return str(value)
    # A list of tables is a graph's nodes, the experiment's changes, or its augmentations.
    if "id" in value[0]:
        return f"{len(value)} nodes"
    if "set" in value[0]:
        return "; ".join(describe_values({"at": each["step"], **each["set"]}) for each in value)
    return "; ".join(each["op"] for each in value)
