"""Edits of a drawn graph. Each takes node keys, and changes the draft's plain tables."""

import copy
import re
from collections.abc import Iterable, Mapping
from typing import Any

from workbench_core.errors import InputError
from workbench_core.spec.catalog.layers import LAYERS
from workbench_core.spec.experiment.nodes import INPUT, Node

Table = dict[str, Any]


def split_key(key: str) -> tuple[str, str]:
    """The key of the block around a node, which is empty at the top, and the node's id."""
    scope, _, name = key.rpartition(".")
    return scope, name


def join_key(scope: str, name: str) -> str:
    return f"{scope}.{name}" if scope else name


class Draft:
    """`tables` are what `model.nodes` takes. Parsing them is what refuses a cycle."""

    def __init__(self, nodes: tuple[Node, ...]) -> None:
        self.tables: list[Table] = [node.to_table() for node in nodes]
        self.moved: dict[str, list[str]] = {}
        """What became of each node that was renamed, regrouped or removed."""

    def scope(self, key: str) -> list[Table]:
        return self.node(key)["nodes"] if key else self.tables

    def node(self, key: str) -> Table:
        scope, name = split_key(key)
        for table in self.scope(scope):
            if table["id"] == name:
                return table
        raise InputError(f"The model no longer has a node '{key}'.")

    def add(self, scope: str, layer: Mapping[str, Any], inputs: Iterable[str] = ()) -> str:
        """`layer` has `op` and any arguments. Returns the new node's key."""
        name = self._free_id(scope, layer.get("id", layer["op"]))
        table = {**layer, "id": name, "inputs": list(inputs)[: LAYERS.get(layer["op"]).inputs[1]]}
        if layer["op"] == "block" and "nodes" not in table:
            table["nodes"] = [{"id": "identity1", "op": "identity", "inputs": [INPUT]}]
        self.scope(scope).append(table)
        return join_key(scope, name)

    def insert(self, target: str, place: int, layer: Mapping[str, Any]) -> str:
        """Put a new node on the edge that is `target`'s input number `place`."""
        inputs = self.node(target)["inputs"]
        key = self.add(split_key(target)[0], layer, [inputs[place]])
        if self.node(key)["inputs"]:
            inputs[place] = split_key(key)[1]
        return key

    def append(self, source: str, layer: Mapping[str, Any]) -> str:
        """Put a new node after `source`, and before all that read it."""
        scope, name = split_key(source)
        key = self.add(scope, layer, [name])
        if self.node(key)["inputs"]:
            self._redirect(scope, name, split_key(key)[1], skip=self.node(key))
        return key

    def splice(self, key: str, target: str, place: int) -> None:
        """Put a node that has no input yet on an edge."""
        inputs = self.node(target)["inputs"]
        self.node(key)["inputs"], inputs[place] = [inputs[place]], split_key(key)[1]
        self.node(key).pop("nudge", None)

    def connect(self, source: str, target: str) -> None:
        """A node that takes no more inputs gives up its last."""
        (scope, name), table = split_key(source), self.node(target)
        if scope != split_key(target)[0]:
            raise InputError(
                "An edge cannot cross the border of a block. Connect the block itself."
            )
        if not (most := LAYERS.get(table["op"]).inputs[1]):
            raise InputError(f"'{table['id']}' is an input, and reads no other node.")
        table["inputs"] = [*table["inputs"][: most - 1], name]

    def disconnect(self, edges: Iterable[tuple[str, int]]) -> None:
        for target, place in sorted(edges, reverse=True):
            del self.node(target)["inputs"][place]

    def remove(self, keys: Iterable[str]) -> None:
        """Whatever read a node reads that node's first input instead."""
        for key in _outermost(keys):
            (scope, name), table = split_key(key), self.node(key)
            self.scope(scope).remove(table)
            self._redirect(scope, name, next(iter(table["inputs"]), None))
            self.moved[key] = []

    def set(self, key: str, arguments: Mapping[str, Any]) -> None:
        self.node(key).update(arguments)

    def change_op(self, key: str, op: str) -> None:
        """Keeps the id, the wiring, and the arguments that the new layer has too."""
        table, layer = self.node(key), LAYERS.get(op)
        old = LAYERS.get(table["op"]).options.model_fields
        for name in old:
            alike = (
                name in layer.options.model_fields
                and layer.options.model_fields[name].annotation == old[name].annotation
            )
            if not alike:
                del table[name]
        table.pop("nodes", None)
        table.update(op=op, inputs=table["inputs"][: layer.inputs[1]])

    def rename(self, key: str, name: str) -> str:
        scope, old = split_key(key)
        self.node(key)["id"] = name
        self._redirect(scope, old, name)
        self.moved[key] = [join_key(scope, name)]
        return join_key(scope, name)

    def nudge(self, key: str, right: float, down: float) -> None:
        x, y = self.node(key).get("nudge", (0, 0))
        self.node(key)["nudge"] = [x + round(right), y + round(down)]

    def tidy(self, scope: str = "") -> None:
        for table in self.scope(scope):
            table.pop("nudge", None)
            if table["op"] == "block":
                self.tidy(join_key(scope, table["id"]))

    def copy(self, keys: Iterable[str]) -> list[Table]:
        """The nodes, with the edges among them."""
        _, tables = self._siblings(keys)
        names = {table["id"] for table in tables}
        return [
            copy.deepcopy(t) | {"inputs": [n for n in t["inputs"] if n in names]} for t in tables
        ]

    def paste(self, scope: str, tables: list[Table], after: str | None = None) -> list[str]:
        """With `after`, the nodes go between that node and what reads it."""
        readers = [t for t in self.scope(scope) if after in t["inputs"]]
        names: dict[str, str] = {}
        for table in tables:
            inputs = [names[name] for name in table["inputs"]] or ([after] if after else [])
            layer = {key: value for key, value in table.items() if key != "nudge"}
            names[table["id"]] = split_key(self.add(scope, layer, inputs))[1]
        for reader in readers:
            reader["inputs"] = [
                names[tables[-1]["id"]] if n == after else n for n in reader["inputs"]
            ]
        return [join_key(scope, name) for name in names.values()]

    def group(self, keys: Iterable[str]) -> str:
        scope, tables = self._siblings(keys)
        names, siblings = {table["id"] for table in tables}, self.scope(scope)
        sources = {name for table in tables for name in table["inputs"]} - names
        outside = [table for table in siblings if table["id"] not in names]
        leaving = {name for table in outside for name in table["inputs"]} & names
        ends = names - {name for table in tables for name in table["inputs"]}
        if (
            len(sources) > 1
            or len(leaving | ends) > 1
            or any(t["op"] in (INPUT, "output") for t in tables)
        ):
            raise InputError("A block has one way in and one way out. Select nodes that have, too.")
        for table in tables:
            table["inputs"] = [name if name in names else INPUT for name in table["inputs"]]
            table.pop("nudge", None)
        key = self.add(scope, {"op": "block", "nodes": tables}, sources)
        siblings[:] = [*outside, siblings[-1]]
        self._redirect(scope, ends.pop(), split_key(key)[1])
        self.moved |= {join_key(scope, name): [f"{key}.{name}"] for name in names}
        return key

    def ungroup(self, key: str) -> list[str]:
        """Each repeat is written out."""
        (scope, name), block = split_key(key), self.node(key)
        last, keys = next(iter(block["inputs"]), None), []
        for _ in range(block.get("repeat", 1)):
            names = {INPUT: last}
            for table in copy.deepcopy(block["nodes"]):
                keys.append(self.add(scope, table, filter(None, map(names.get, table["inputs"]))))
                last = names[table["id"]] = split_key(keys[-1])[1]
                self.moved.setdefault(f"{key}.{table['id']}", []).append(keys[-1])
        self.scope(scope).remove(block)
        self._redirect(scope, name, last)
        self.moved[key] = keys
        return keys

    def keys_of(self, key: str) -> list[str]:
        """Those that a node has after the edits."""
        for old in sorted(self.moved, key=len, reverse=True):
            if f"{key}.".startswith(f"{old}."):
                return [new + key[len(old) :] for new in self.moved[old]]
        return [key]

    def _siblings(self, keys: Iterable[str]) -> tuple[str, list[Table]]:
        chosen = _outermost(keys)
        scopes = {split_key(key)[0] for key in chosen}
        if len(scopes) != 1:
            raise InputError("Select some nodes first, all within the same block.")
        scope = scopes.pop()
        return scope, [t for t in self.scope(scope) if join_key(scope, t["id"]) in chosen]

    def _redirect(self, scope: str, old: str, new: str | None, skip: Table | None = None) -> None:
        for table in self.scope(scope):
            if table is not skip and old in table["inputs"]:
                table["inputs"] = [
                    new if n == old else n for n in table["inputs"] if new or n != old
                ]

    def _free_id(self, scope: str, wanted: str) -> str:
        taken = {INPUT, *(table["id"] for table in self.scope(scope))}
        if wanted not in taken and wanted not in LAYERS:
            return wanted
        stem = wanted if wanted in LAYERS else re.sub(r"\d+$", "", wanted)
        stem = re.sub(r"[12]d$", "", stem)
        return next(f"{stem}{n}" for n in range(1, len(taken) + 1) if f"{stem}{n}" not in taken)


def _outermost(keys: Iterable[str]) -> list[str]:
    """Without the inputs' markers, and without nodes whose block is there too."""
    chosen = [key for key in keys if split_key(key)[1] != INPUT]
    inside = tuple(f"{key}." for key in chosen)
    return [key for key in chosen if not key.startswith(inside)]


def apply_fix(draft: Draft, key: str, fix: Mapping[str, Any]) -> None:
    """Make the change that a fault at `key` offers."""
    if "insert" in fix:
        for layer in fix["insert"]:
            draft.insert(key, fix["place"], layer)
    elif "append" in fix:
        for layer in fix["append"]:
            key = draft.append(key, layer)
    elif "set" in fix:
        draft.set(key, fix["set"])
    elif "connect" in fix:
        draft.connect(join_key(split_key(key)[0], fix["connect"]), key)
    elif "rename" in fix:
        draft.rename(key, fix["rename"])
    else:
        draft.remove([key])
