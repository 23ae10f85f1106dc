"""A model as the experiment states it: a template's name, or a graph of nodes."""

import re
import tomllib
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any, Self

from workbench_core.catalog import bundled
from workbench_core.catalog.layers import LAYERS
from workbench_core.catalog.options import Options, as_table
from workbench_core.errors import InputError, suggest

INPUT = "input"
"""The id by which nodes refer to the model's input."""


@dataclass(frozen=True)
class Node:
    id: str
    op: str
    inputs: tuple[str, ...]
    arguments: Options

    @classmethod
    def parse(cls, table: Any, previous: str, where: str) -> Self:
        arguments = dict(as_table(table, where))
        name = arguments.pop("id", None)
        if not isinstance(name, str) or not re.fullmatch(r"[^\W\d_]\w*", name) or name == INPUT:
            raise InputError(
                f"Each of {where} needs an id that starts with a letter, holds only letters, "
                f"digits and '_', and is not '{INPUT}'. Found {name!r}.",
                where,
            )
        where = f"{where}.{name}"
        layer = LAYERS.get(arguments.pop("op", ""), f"{where}.op")
        inputs = arguments.pop("inputs", [previous])
        inputs = [inputs] if isinstance(inputs, str) else inputs
        if not isinstance(inputs, list) or not all(isinstance(i, str) for i in inputs):
            raise InputError(f"{where}.inputs must be a list of node ids.", where)
        if len(inputs) < 2 if layer.merges else len(inputs) != 1:
            wanted = "two or more inputs" if layer.merges else "one input"
            raise InputError(f"Node '{name}' takes {wanted}, but has {len(inputs)}.", where)
        return cls(name, layer.name, tuple(inputs), layer.options.parse(arguments, where))

    def to_table(self) -> dict[str, Any]:
        wiring = {"id": self.id, "op": self.op, "inputs": list(self.inputs)}
        return wiring | self.arguments.to_table()


@dataclass(frozen=True)
class ModelSpec:
    source: str | None
    """The template that `nodes` came from; None for a drawn graph."""
    nodes: tuple[Node, ...]
    """Each node comes after its inputs, and the last is the output."""

    @classmethod
    def parse(cls, table: Any, where: str) -> Self:
        for key in as_table(table, where):
            if key not in ("source", "nodes"):
                hint = suggest(key, ("source", "nodes"))
                raise InputError(f"Unknown key '{where}.{key}'. {hint}", f"{where}.{key}")
        if "nodes" in table:
            if "source" in table:
                raise InputError(f"'{where}' has both a source and nodes. Remove one.", where)
            return cls(None, _parse_nodes(table["nodes"], f"{where}.nodes"))
        source, known = table.get("source", "small-cnn"), bundled.models()
        if not isinstance(source, str) or source not in known:
            hint = suggest(str(source), known)
            raise InputError(f"Unknown model '{source}'. {hint}", f"{where}.source")
        nodes = tomllib.loads(known[source].read_text("utf-8"))["nodes"]
        return cls(source, _parse_nodes(nodes, f"{where}.nodes"))

    def to_table(self) -> dict[str, Any]:
        if self.source is not None:
            return {"source": self.source}
        return {"nodes": [node.to_table() for node in self.nodes]}


def _parse_nodes(tables: Any, where: str) -> tuple[Node, ...]:
    if not isinstance(tables, list) or not tables:
        raise InputError(f"{where} must list at least one node, as [[{where}]] tables.", where)
    nodes: dict[str, Node] = {}
    previous = INPUT
    for table in tables:
        node = Node.parse(table, previous, where)
        if node.id in nodes:
            raise InputError(f"Two nodes have the id '{node.id}'. Rename one.", where)
        nodes[node.id] = node
        previous = node.id
    return _in_order(nodes, where)


def _in_order(nodes: dict[str, Node], where: str) -> tuple[Node, ...]:
    placed, listed_in_order = {INPUT}, True
    for node in nodes.values():
        for name in node.inputs:
            if name != INPUT and name not in nodes:
                hint = suggest(name, [INPUT, *nodes])
                raise InputError(
                    f"Node '{node.id}' reads '{name}', which does not exist. {hint}",
                    f"{where}.{node.id}",
                )
        listed_in_order &= placed.issuperset(node.inputs)
        placed.add(node.id)
    try:
        order = list(TopologicalSorter({n.id: n.inputs for n in nodes.values()}).static_order())
    except CycleError as error:
        cycle = " -> ".join(error.args[1])
        raise InputError(f"The model has a cycle: {cycle}. Remove an edge.", where) from None
    read = {name for node in nodes.values() for name in node.inputs}
    ends = [name for name in nodes if name not in read]
    if len(ends) > 1:
        raise InputError(
            f"The model has {len(ends)} ends ({', '.join(ends)}) but may have only one output. "
            "Connect or remove the others.",
            f"{where}.{ends[0]}",
        )
    return tuple(nodes[name] for name in (nodes if listed_in_order else order[1:]))
