"""Sets dotted keys, such as `train.lr`, in the plain table that an experiment is made from."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from workbench_core.errors import InputError
from workbench_core.spec.catalog.tasks import TASKS

_SCALARS = (str, int, float)
_KEYS_OF_ONE_MODEL = ("source", "nodes", "replace", "arguments")


def set_values(table: dict[str, Any], values: Mapping[str, Any]) -> None:
    """Change a table from `Experiment.to_table` in place. The values are checked later."""
    if values.get("task", table["task"]) != table["task"]:
        task = TASKS.get(values["task"], "task")
        # The models and options of the old task give way to the defaults of the new one.
        for key in ("model", "models", "task_options"):
            table.pop(key, None)
        table["models"] = {name: {} for name in task.models}
        if table["data"]["source"] == TASKS.get(table["task"]).data:
            table["data"]["source"] = task.data
    for key, value in values.items():
        # `model` is short for `models.main`. Use whichever spelling the table has.
        if "model" in table:
            key = key.replace("models.main", "model", 1)
        elif key.split(".")[0] == "model":
            key = key.replace("model", "models.main", 1)
        _assign(table, key, _plain(value))


def _plain(value: Any) -> Any:
    """A copy made of TOML's types. It must be a copy, since a later key may assign inside it."""
    if isinstance(value, _SCALARS):
        return value
    if isinstance(value, dict | Mapping):  # Testing for dict first is much quicker.
        return {key: _plain(item) for key, item in value.items()}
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
    in_a_model = len(parents) in (1, 2) and parents[0] in ("model", "models")
    replaces_it = last == "nodes" or (last == "source" and table.get(last) != value)
    if in_a_model and replaces_it:
        for stale in _KEYS_OF_ONE_MODEL:
            table.pop(stale, None)
    table[last] = value
