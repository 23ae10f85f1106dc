"""A drawn graph. It may be unfinished, so that an edit in progress can be undone and saved."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any, Self

from workbench_core.errors import InputError, suggest
from workbench_core.spec.catalog.layer_options import Block, Module
from workbench_core.spec.catalog.layers import LAYERS
from workbench_core.spec.catalog.options import Options, as_table
from workbench_core.spec.experiment.user_code import absolute_reference

INPUT = "input"
"""The id by which nodes refer to the input of their model, or of their block."""
_MOST_NODES, _DEEPEST = 20_000, 8


@dataclass(frozen=True)
class Node:
    id: str
    op: str
    inputs: tuple[str, ...]
    arguments: Options
    nodes: tuple["Node", ...] = ()
    """What a block holds."""
    nudge: tuple[int, int] = (0, 0)
    """How far it was dragged from where the automatic layout puts it."""

    @classmethod
    def parse(cls, table: Any, previous: str, where: str, folder: Path | None) -> Self:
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
        inputs = arguments.pop("inputs", [previous][: layer.inputs[1]])
        inputs = [inputs] if isinstance(inputs, str) else inputs
        if not isinstance(inputs, list) or not all(isinstance(i, str) for i in inputs):
            raise InputError(f"{where}.inputs must be a list of node ids.", where)
        if len(inputs) > layer.inputs[1]:
            most = {0: "no input", 1: "one input"}.get(
                layer.inputs[1], f"up to {layer.inputs[1]} inputs"
            )
            raise InputError(f"Node '{name}' takes {most}, but has {len(inputs)}.", where)
        nudge = arguments.pop("nudge", [0, 0])
        if not (
            isinstance(nudge, list)
            and [type(n) is int and abs(n) < 10**7 for n in nudge] == [True] * 2
        ):
            raise InputError(f"{where}.nudge must be two whole numbers.", where)
        inner = (
            parse_nodes(arguments.pop("nodes", []), where, folder) if layer.name == "block" else ()
        )
        parsed = layer.options.parse(arguments, where)
        if isinstance(parsed, Module) and parsed.source:
            source = absolute_reference(parsed.source, folder, f"{where}.source")
            parsed = parsed.model_copy(update={"source": source})
        return cls(name, layer.name, tuple(inputs), parsed, inner, (nudge[0], nudge[1]))

    def to_table(self) -> dict[str, Any]:
        table = {
            "id": self.id,
            "op": self.op,
            "inputs": list(self.inputs),
            **self._arguments,
        }
        if self.op == "module":  # The one table among the arguments, which a caller may change.
            table["arguments"] = dict(table["arguments"])
        if any(self.nudge):
            table["nudge"] = list(self.nudge)
        if self.op == "block":
            table["nodes"] = [node.to_table() for node in self.nodes]
        return table

    @cached_property
    def _arguments(self) -> dict[str, Any]:
        return self.arguments.to_table()

    @cached_property
    def signature(self) -> str:
        """Equal for layers that are alike, and quick to compare."""
        return f"{self.op} {self._arguments}"

    @property
    def repeat(self) -> int:
        return self.arguments.repeat if isinstance(self.arguments, Block) else 1


_parsed: dict[object, Node] = {}


def walk(nodes: tuple[Node, ...], prefix: str = "") -> Iterator[tuple[str, Node]]:
    """Every node with its key: the ids of the blocks around it and its own, joined by dots."""
    for node in nodes:
        yield prefix + node.id, node
        yield from walk(node.nodes, f"{prefix}{node.id}.")


def ends_of(nodes: tuple[Node, ...]) -> list[str]:
    """The nodes that nothing reads."""
    read = {name for node in nodes for name in node.inputs}
    return [node.id for node in nodes if node.id not in read]


def outputs_of(nodes: tuple[Node, ...]) -> list[str]:
    """Those marked as outputs; with no mark, the end of the longest path from the input."""
    depths = {INPUT: 0}
    for node in nodes:
        depths[node.id] = 1 + max(
            (depths[name] for name in node.inputs), default=0 if node.op == INPUT else -_MOST_NODES
        )
    marked = [node.id for node in nodes if node.op == "output"]
    return marked or sorted(ends_of(nodes), key=depths.__getitem__)[-1:]


def parse_nodes(tables: Any, where: str, folder: Path | None = None) -> tuple[Node, ...]:
    """Each node comes after its inputs. Refuses cycles, and graphs too large to look at."""
    if not isinstance(tables, list):
        raise InputError(f"{where} must be a list of nodes, as [[{where}]] tables.", where)
    if where.partition("nodes")[2].count(".") > _DEEPEST:
        raise InputError(f"Blocks lie over {_DEEPEST} deep at {where}. Flatten some.", where)
    nodes: dict[str, Node] = {}
    previous = INPUT
    for table in tables:
        # An edit parses the whole graph again, and leaves nearly all of it as it was.
        if (node := _parsed.get(key := (repr(table), previous, where, folder))) is None:
            if len(_parsed) > _MOST_NODES:
                _parsed.clear()
            node = Node.parse(table, previous, where, folder)
            _parsed.update({} if node.op in ("module", "block") else {key: node})
        if node.id in nodes:
            raise InputError(f"Two nodes have the id '{node.id}'. Rename one.", where)
        nodes[node.id] = node
        previous = node.id
    if (count := _count(tuple(nodes.values()))) > _MOST_NODES:
        raise InputError(
            f"With its repeats, the model has {count:,} nodes. Keep it under {_MOST_NODES:,}.",
            where,
        )
    return _in_order(nodes, where)


def _count(nodes: tuple[Node, ...]) -> int:
    return sum(node.repeat * (1 + _count(node.nodes)) if node.nodes else 1 for node in nodes)


def _in_order(nodes: dict[str, Node], where: str) -> tuple[Node, ...]:
    """As listed, but that a node's inputs move up before it."""
    places = {INPUT: -1} | {name: place for place, name in enumerate(nodes)}
    if all(
        places.get(n, len(nodes)) < places[node.id] for node in nodes.values() for n in node.inputs
    ):
        return tuple(nodes.values())
    for node in nodes.values():
        for name in node.inputs:
            if name != INPUT and name not in nodes:
                hint = suggest(name, [INPUT, *nodes])
                raise InputError(
                    f"Node '{node.id}' reads '{name}', which does not exist. {hint}",
                    f"{where}.{node.id}",
                )
    try:
        TopologicalSorter({node.id: node.inputs for node in nodes.values()}).prepare()
    except CycleError as error:
        cycle = " -> ".join(error.args[1])
        raise InputError(f"The model has a cycle: {cycle}. Remove an edge.", where) from None
    placed: dict[str, Node] = {}
    waiting = list(reversed(nodes))
    while waiting:
        if missing := [n for n in nodes[waiting[-1]].inputs if n != INPUT and n not in placed]:
            waiting += reversed(missing)
        else:
            placed.setdefault(name := waiting.pop(), nodes[name])
    return tuple(placed.values())
