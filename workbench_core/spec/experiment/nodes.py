"""The nodes of a drawn graph.

A graph may be unfinished, with loose ends and shapes that do not fit, so that an edit in progress
can be undone and saved. Only what cannot even be drawn, such as a cycle, is refused here.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Self

from pydantic import JsonValue

from workbench_core.errors import InputError, suggest
from workbench_core.spec.catalog.layer_options import Block, Module
from workbench_core.spec.catalog.layers import LAYERS, LayerEntry
from workbench_core.spec.catalog.options import Options, as_table
from workbench_core.spec.experiment.user_code import absolute_reference

INPUT = "input"
"""The id by which nodes refer to the input of their model, or of their block."""

NodeTable = dict[str, JsonValue]
"""A node as an experiment file writes it: `op`, `id`, `inputs` and the layer's own arguments."""

_MAX_NODES = 20_000
_MAX_BLOCK_DEPTH = 8


@dataclass(frozen=True)
class Node:
    """One layer of a graph, with its arguments and the ids of the nodes that it reads."""

    id: str
    op: str
    """The layer's name in the catalog."""
    inputs: tuple[str, ...]
    arguments: Options
    nodes: tuple["Node", ...] = ()
    """The graph inside it, if it is a block."""
    nudge: tuple[int, int] = (0, 0)
    """How far the user dragged it from where the automatic layout puts it."""

    @classmethod
    def parse(cls, table: object, previous: str, where: str, folder: Path | None) -> Self:
        """A node that lists no inputs reads the `previous` one."""
        rest = dict(as_table(table, where))
        name = _parse_id(rest.pop("id", None), where)
        where = f"{where}.{name}"
        layer = LAYERS.get(rest.pop("op", ""), f"{where}.op")
        default_inputs = [previous] if layer.max_inputs else []
        inputs = _parse_inputs(rest.pop("inputs", default_inputs), name, layer, where)
        nudge = _parse_nudge(rest.pop("nudge", [0, 0]), where)
        inner: tuple[Node, ...] = ()
        if layer.name == "block":
            inner = parse_nodes(rest.pop("nodes", []), where, folder)
        arguments = layer.options.parse(rest, where)
        if isinstance(arguments, Module) and arguments.source:
            source = absolute_reference(arguments.source, folder, f"{where}.source")
            arguments = arguments.model_copy(update={"source": source})
        return cls(name, layer.name, inputs, arguments, inner, nudge)

    def to_table(self) -> NodeTable:
        table: NodeTable = {"id": self.id, "op": self.op, "inputs": list(self.inputs)}
        table.update(self.argument_table())
        if any(self.nudge):
            table["nudge"] = list(self.nudge)
        if self.op == "block":
            table["nodes"] = [node.to_table() for node in self.nodes]
        return table

    def argument_table(self) -> NodeTable:
        """The layer's arguments, as a table that the caller may change."""
        table = dict(self._dumped_arguments)
        if isinstance(self.arguments, Module):
            table["arguments"] = dict(self.arguments.arguments)
        return table

    @cached_property
    def _dumped_arguments(self) -> NodeTable:
        return self.arguments.to_table()

    @cached_property
    def signature(self) -> str:
        """A text that is equal for nodes with the same layer and the same arguments."""
        return f"{self.op} {self._dumped_arguments}"

    @property
    def repeat(self) -> int:
        return self.arguments.repeat if isinstance(self.arguments, Block) else 1


def _parse_id(name: object, where: str) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"[^\W\d_]\w*", name) or name == INPUT:
        raise InputError(
            f"Each of {where} needs an id that starts with a letter, holds only letters, "
            f"digits and '_', and is not '{INPUT}'. Found {name!r}.",
            where,
        )
    return name


def _parse_inputs(inputs: object, name: str, layer: LayerEntry, where: str) -> tuple[str, ...]:
    if isinstance(inputs, str):
        inputs = [inputs]
    if not isinstance(inputs, list) or not all(isinstance(each, str) for each in inputs):
        raise InputError(f"{where}.inputs must be a list of node ids.", where)
    if len(inputs) > layer.max_inputs:
        few = {0: "no input", 1: "one input"}
        allowed = few.get(layer.max_inputs, f"up to {layer.max_inputs} inputs")
        raise InputError(f"Node '{name}' takes {allowed}, but has {len(inputs)}.", where)
    return tuple(inputs)


def _parse_nudge(nudge: object, where: str) -> tuple[int, int]:
    if (
        not isinstance(nudge, list)
        or len(nudge) != 2
        or not all(type(offset) is int and abs(offset) < 10**7 for offset in nudge)
    ):
        raise InputError(f"{where}.nudge must be two whole numbers.", where)
    return nudge[0], nudge[1]


def walk(nodes: tuple[Node, ...], prefix: str = "") -> Iterator[tuple[str, Node]]:
    """Every node with its key: the ids of the blocks around it and its own, joined by dots."""
    for node in nodes:
        yield prefix + node.id, node
        yield from walk(node.nodes, f"{prefix}{node.id}.")


def module_paths(nodes: tuple[Node, ...], prefix: str = "") -> Iterator[tuple[str, Node]]:
    """Every node with its path in the built model, once for each repeat of its blocks."""
    for node in nodes:
        path = prefix + node.id
        yield path, node
        if node.repeat == 1:
            yield from module_paths(node.nodes, f"{path}.")
        else:
            for repeat in range(node.repeat):
                yield from module_paths(node.nodes, f"{path}.{repeat}.")


def ends_of(nodes: tuple[Node, ...]) -> list[str]:
    """The ids of the nodes that no other node reads."""
    read = {name for node in nodes for name in node.inputs}
    return [node.id for node in nodes if node.id not in read]


def outputs_of(nodes: tuple[Node, ...]) -> list[str]:
    """The ids of the `output` nodes, or else of the end of the longest path from the input."""
    marked = [node.id for node in nodes if node.op == "output"]
    if marked or not nodes:
        return marked
    depths = {INPUT: 0}
    for node in nodes:
        if node.inputs:
            depths[node.id] = 1 + max(depths[name] for name in node.inputs)
        elif node.op == INPUT:
            depths[node.id] = 1
        else:
            depths[node.id] = 1 - _MAX_NODES  # Unconnected, so shallower than any real path.
    # Of ends that are equally deep, the one listed last is the output.
    return [max(reversed(ends_of(nodes)), key=depths.__getitem__)]


def parse_nodes(tables: object, where: str, folder: Path | None = None) -> tuple[Node, ...]:
    """Returns each node after its inputs. Refuses cycles, and graphs too large to draw."""
    if not isinstance(tables, list):
        raise InputError(f"{where} must be a list of nodes, as [[{where}]] tables.", where)
    if where.partition("nodes")[2].count(".") > _MAX_BLOCK_DEPTH:
        raise InputError(
            f"Blocks are nested over {_MAX_BLOCK_DEPTH} deep at {where}. Ungroup some.", where
        )
    nodes: dict[str, Node] = {}
    previous = INPUT
    for table in tables:
        node = _parse_cached(table, previous, where, folder)
        if node.id in nodes:
            raise InputError(f"Two nodes have the id '{node.id}'. Rename one.", where)
        nodes[node.id] = node
        previous = node.id
    count = _count_with_repeats(tuple(nodes.values()))
    if count > _MAX_NODES:
        raise InputError(
            f"With its repeats, the model has {count:,} nodes. Keep it under {_MAX_NODES:,}.",
            where,
        )
    return _sorted_by_inputs(nodes, where)


_parse_cache: dict[tuple[str, str, str, Path | None], Node] = {}


def _parse_cached(table: object, previous: str, where: str, folder: Path | None) -> Node:
    """Every edit parses the whole graph again, though nearly all of its nodes are unchanged."""
    key = (repr(table), previous, where, folder)
    node = _parse_cache.get(key)
    if node is None:
        if len(_parse_cache) > _MAX_NODES:
            _parse_cache.clear()
        node = Node.parse(table, previous, where, folder)
        # The path of a module's file may depend on the current folder, and a block may hold one.
        if node.op not in ("module", "block"):
            _parse_cache[key] = node
    return node


def _count_with_repeats(nodes: tuple[Node, ...]) -> int:
    return sum(
        node.repeat * (1 + _count_with_repeats(node.nodes)) if node.nodes else 1 for node in nodes
    )


def _sorted_by_inputs(nodes: dict[str, Node], where: str) -> tuple[Node, ...]:
    """Keeps the listed order, except that a node's inputs move up before it."""
    if _is_sorted(nodes):
        return tuple(nodes.values())
    _check_edges(nodes, where)
    ordered: dict[str, Node] = {}
    stack = list(reversed(nodes.values()))
    while stack:
        node = stack[-1]
        missing = [nodes[name] for name in node.inputs if name != INPUT and name not in ordered]
        if missing:
            stack.extend(reversed(missing))
        else:
            ordered.setdefault(node.id, stack.pop())
    return tuple(ordered.values())


def _is_sorted(nodes: dict[str, Node]) -> bool:
    seen = {INPUT}
    for node in nodes.values():
        if not seen.issuperset(node.inputs):
            return False
        seen.add(node.id)
    return True


def _check_edges(nodes: dict[str, Node], where: str) -> None:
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
