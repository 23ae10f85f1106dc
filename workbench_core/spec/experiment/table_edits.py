"""Sets dotted keys, such as `train.lr`, in the plain table that an experiment is made from."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from workbench_core.errors import InputError
from workbench_core.spec.catalog.optimizers import OPTIMIZERS
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.experiment.node_edits import set_in_nodes

DEEPEST = 200
"""How deeply tables and lists may be nested."""
TOO_DEEP = f"A key is nested more than {DEEPEST} deep, and no setting is. Remove it."

_SCALARS = (str, int, float, bool)
_MERGED_SECTIONS = ("data", "train", "task_options", "models")
_KEYS_OF_ONE_MODEL = ("source", "nodes", "replace", "arguments", "config", "own_code")
_NODE_BY_ID = re.compile(r"(model|models\.\w+)\.nodes\.(\D.*)")
"""A key that names a node by its id. One that gives its place in the list starts with a digit."""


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
    edits = list(_merged(plain(values)))
    _drop_options_of_another_optimizer(table["train"], dict(edits).get("train.optimizer"))
    if not {"task", "data.tokenizer", "model", "model.source"}.isdisjoint(dict(edits)):
        table["data"].pop("stored_tokenizer", None)  # It is that of the run that this came from.
    for key, value in edits:
        # `model` is short for `models.main`. Use whichever spelling the table has.
        if "model" in table:
            key = key.replace("models.main", "model", 1)
        elif key.split(".")[0] == "model":
            key = key.replace("model", "models.main", 1)
        if match := _NODE_BY_ID.fullmatch(key):
            where, path = match.groups()
            set_in_nodes(_model_table(table, where), where, path, value)
        else:
            _assign(table, key, value)


def _model_table(table: dict[str, Any], where: str) -> dict[str, Any]:
    """The table at the key `where`. If it leaves the model to the task, its source is added."""
    name = where.partition(".")[2] or "main"
    models = table.get("models", {"main": table.get("model")})
    usual_sources = TASKS.get(table["task"], "task").models
    model = models.get(name) if isinstance(models, dict) else None
    if not isinstance(model, dict) or name not in usual_sources:
        raise InputError(f"Cannot set the nodes of '{where}': there is no such model.", where)
    if "nodes" not in model:
        model.setdefault("source", usual_sources[name][0])
    return model


def _drop_options_of_another_optimizer(train: dict[str, Any], optimizer: object) -> None:
    """A new optimizer keeps only those options of the old one that it has too."""
    if not isinstance(optimizer, str) or optimizer == train.get("optimizer"):
        return
    shared = OPTIMIZERS.get(optimizer).options.specs() if optimizer in OPTIMIZERS else {}
    options = train.get("optimizer_options", {})
    train["optimizer_options"] = {name: options[name] for name in options if name in shared}


def _merged(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The dotted keys and values. A section's table stands for its keys, so the others are kept.

    A table of tricks is the whole set that is on, and a model with a source or nodes is a new one.
    """
    for name, value in values.items():
        key = f"{prefix}{name}"
        is_model = key == "model" or (key.startswith("models.") and key.count(".") == 1)
        if not isinstance(value, dict):
            yield key, value
        elif key in _MERGED_SECTIONS or (is_model and value.keys().isdisjoint(("source", "nodes"))):
            yield from _merged(value, f"{key}.")
        else:
            yield key, value


def plain(value: Any, depth: int = 0) -> Any:
    """A copy made of TOML's types. It must be a copy, since a later key may assign inside it."""
    if type(value) in _SCALARS:
        return value
    if depth > DEEPEST:
        raise InputError(TOO_DEEP)
    if isinstance(value, dict | Mapping):  # Testing for dict first is much quicker.
        return {key: plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item, depth + 1) for item in value]
    if hasattr(value, "tolist"):  # A number or an array of NumPy's or of torch's.
        return value.tolist()
    return os.fspath(value) if isinstance(value, Path) else value


def _assign(table: Any, key: str, value: Any) -> None:
    *parents, last = key.split(".")
    if len(parents) > DEEPEST:
        raise InputError(TOO_DEEP)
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
