"""The edits that can be made to a drawn graph.

A node is named by its key: the ids of the blocks around it and its own, joined by dots. A scope is
the key of a block, or the empty text for the top level of the model.
"""

import copy
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Self

from workbench_core.errors import InputError
from workbench_core.spec.catalog.layers import LAYERS
from workbench_core.spec.experiment.nodes import INPUT, Node, NodeTable, parse_nodes


def split_key(key: str) -> tuple[str, str]:
    """A node's scope and its id."""
    scope, _, name = key.rpartition(".")
    return scope, name


def join_key(scope: str, name: str) -> str:
    return f"{scope}.{name}" if scope else name


@dataclass(eq=False)
class EditableNode:
    """A `Node` that can be changed, and whose arguments have not been checked."""

    id: str
    op: str
    inputs: list[str] = field(default_factory=list)
    arguments: NodeTable = field(default_factory=dict)
    nodes: list["EditableNode"] = field(default_factory=list)
    nudge: tuple[int, int] = (0, 0)

    @classmethod
    def of(cls, node: Node) -> Self:
        inner: list[EditableNode] = [cls.of(each) for each in node.nodes]
        return cls(node.id, node.op, list(node.inputs), node.argument_table(), inner, node.nudge)

    def to_table(self) -> NodeTable:
        table: NodeTable = {"id": self.id, "op": self.op, "inputs": list(self.inputs)}
        table.update(self.arguments)
        if any(self.nudge):
            table["nudge"] = list(self.nudge)
        if self.op == "block":
            table["nodes"] = [node.to_table() for node in self.nodes]
        return table


class GraphEditor:
    """A working copy of a graph. Edits are not checked until `to_tables()` is parsed again."""

    def __init__(self, nodes: tuple[Node, ...]) -> None:
        self._nodes = [EditableNode.of(node) for node in nodes]
        self.moved: dict[str, list[str]] = {}
        """The new keys of each node that was renamed, regrouped or removed, by its old key."""

    def to_tables(self) -> list[NodeTable]:
        """The edited graph, as the experiment key `model.nodes` takes it."""
        return [node.to_table() for node in self._nodes]

    def node(self, key: str) -> EditableNode:
        scope, name = split_key(key)
        for node in self._nodes_in(scope):
            if node.id == name:
                return node
        raise InputError(f"The model no longer has a node '{key}'.")

    def add(self, scope: str, layer: NodeTable, inputs: Iterable[str] = ()) -> str:
        """Returns the new node's key. `layer` holds `op`, and may hold `id` and arguments."""
        arguments = dict(layer)
        op = str(arguments.pop("op"))
        node = EditableNode(str(arguments.pop("id", op)), op, arguments=arguments)
        if op == "block":
            node.nodes = [EditableNode("identity1", "identity", [INPUT])]
        return self._add_node(scope, node, inputs)

    def insert(self, target: str, place: int, layer: NodeTable) -> str:
        """Puts a new node on the edge that is input number `place` of `target`."""
        inputs = self.node(target).inputs
        key = self.add(split_key(target)[0], layer, [inputs[place]])
        added = self.node(key)
        if added.inputs:
            inputs[place] = added.id
        return key

    def append(self, source: str, layer: NodeTable) -> str:
        """Puts a new node after `source`, and before every node that read `source`."""
        scope, name = split_key(source)
        key = self.add(scope, layer, [name])
        added = self.node(key)
        if added.inputs:
            self._redirect(scope, name, added.id, skip=added)
        return key

    def splice(self, key: str, target: str, place: int) -> None:
        """Puts an unconnected node on the edge that is input number `place` of `target`."""
        inputs = self.node(target).inputs
        node = self.node(key)
        node.inputs = [inputs[place]]
        node.nudge = (0, 0)
        inputs[place] = node.id

    def connect(self, source: str, target: str) -> None:
        """If `target` has all the inputs that it can take, `source` replaces the last one."""
        scope, name = split_key(source)
        node = self.node(target)
        if scope != split_key(target)[0]:
            raise InputError(
                "An edge cannot cross the border of a block. Connect the block itself."
            )
        max_inputs = LAYERS.get(node.op).max_inputs
        if not max_inputs:
            raise InputError(f"'{node.id}' is an input, and reads no other node.")
        node.inputs = [*node.inputs[: max_inputs - 1], name]

    def disconnect(self, edges: Iterable[tuple[str, int]]) -> None:
        """An edge is the key of its target, and its place among that node's inputs."""
        for target, place in sorted(edges, reverse=True):
            del self.node(target).inputs[place]

    def remove(self, keys: Iterable[str]) -> None:
        """The readers of a removed node read that node's first input instead."""
        for key in _outermost(keys):
            scope, name = split_key(key)
            node = self.node(key)
            self._nodes_in(scope).remove(node)
            self._redirect(scope, name, node.inputs[0] if node.inputs else None)
            self.moved[key] = []

    def set(self, key: str, arguments: NodeTable) -> None:
        self.node(key).arguments.update(arguments)

    def change_op(self, key: str, op: str) -> None:
        """Keeps the node's id, its edges, and the arguments that the new layer also has."""
        node = self.node(key)
        layer = LAYERS.get(op)
        new_fields = layer.options.model_fields
        for name, old_field in LAYERS.get(node.op).options.model_fields.items():
            if name not in new_fields or new_fields[name].annotation != old_field.annotation:
                node.arguments.pop(name, None)
        node.op = op
        node.inputs = node.inputs[: layer.max_inputs]
        node.nodes = []

    def rename(self, key: str, name: str) -> str:
        scope, old_name = split_key(key)
        self.node(key).id = name
        self._redirect(scope, old_name, name)
        self.moved[key] = [join_key(scope, name)]
        return join_key(scope, name)

    def nudge(self, key: str, right: float, down: float) -> None:
        node = self.node(key)
        node.nudge = (node.nudge[0] + round(right), node.nudge[1] + round(down))

    def tidy(self, scope: str = "") -> None:
        """Returns every dragged node to its place in the automatic layout."""
        for node in self._nodes_in(scope):
            node.nudge = (0, 0)
            if node.nodes:
                self.tidy(join_key(scope, node.id))

    def copy(self, keys: Iterable[str]) -> list[NodeTable]:
        """The nodes and the edges among them, for `paste`."""
        _, nodes = self._siblings(keys)
        names = {node.id for node in nodes}
        return [
            replace(node, inputs=[name for name in node.inputs if name in names]).to_table()
            for node in nodes
        ]

    def paste(self, scope: str, tables: list[NodeTable], after: str | None = None) -> list[str]:
        """With the id `after`, the new nodes go between that node and its readers."""
        readers = [node for node in self._nodes_in(scope) if after in node.inputs]
        new_ids: dict[str, str] = {}
        for original in parse_nodes(tables, "nodes"):
            inputs = [new_ids[name] for name in original.inputs]
            if not inputs and after:
                inputs = [after]
            node = EditableNode.of(original)
            node.nudge = (0, 0)
            self._add_node(scope, node, inputs)
            new_ids[original.id] = node.id
        pasted = list(new_ids.values())
        for reader in readers:
            reader.inputs = [pasted[-1] if name == after else name for name in reader.inputs]
        return [join_key(scope, name) for name in pasted]

    def group(self, keys: Iterable[str]) -> str:
        """Moves the nodes into a new block, and returns its key."""
        scope, inside = self._siblings(keys)
        siblings = self._nodes_in(scope)
        names = {node.id for node in inside}
        outside = [node for node in siblings if node.id not in names]
        read_inside = {name for node in inside for name in node.inputs}
        read_outside = {name for node in outside for name in node.inputs}
        entrances = read_inside - names
        exits = (names & read_outside) | (names - read_inside)
        has_marker = any(node.op in (INPUT, "output") for node in inside)
        if len(entrances) > 1 or len(exits) > 1 or has_marker:
            raise InputError(
                "A block has one way in and one way out. Select nodes that read a single node "
                "outside the selection, and that end in a single node."
            )
        for node in inside:
            node.inputs = [name if name in names else INPUT for name in node.inputs]
            node.nudge = (0, 0)
        block = EditableNode("block", "block", nodes=inside)
        key = self._add_node(scope, block, entrances)
        siblings[:] = [*outside, block]
        self._redirect(scope, exits.pop(), block.id)
        self.moved |= {join_key(scope, name): [f"{key}.{name}"] for name in names}
        return key

    def ungroup(self, key: str) -> list[str]:
        """Replaces a block by its nodes, once for each repeat, and returns their keys."""
        scope, name = split_key(key)
        block = self.node(key)
        last = block.inputs[0] if block.inputs else None
        repeat = block.arguments.get("repeat", 1)
        assert isinstance(repeat, int)
        keys = []
        for _ in range(repeat):
            new_ids = {INPUT: last} if last else {}
            for original in block.nodes:
                node = copy.deepcopy(original)
                inputs = [new_ids[each] for each in node.inputs if each in new_ids]
                keys.append(self._add_node(scope, node, inputs))
                self.moved.setdefault(f"{key}.{original.id}", []).append(keys[-1])
                new_ids[original.id] = node.id
                last = node.id
        self._nodes_in(scope).remove(block)
        self._redirect(scope, name, last)
        self.moved[key] = keys
        return keys

    def keys_of(self, key: str) -> list[str]:
        """The keys that the node which was at `key` has after the edits."""
        for old in sorted(self.moved, key=len, reverse=True):
            if f"{key}.".startswith(f"{old}."):
                return [new + key[len(old) :] for new in self.moved[old]]
        return [key]

    def _nodes_in(self, scope: str) -> list[EditableNode]:
        return self.node(scope).nodes if scope else self._nodes

    def _add_node(self, scope: str, node: EditableNode, inputs: Iterable[str]) -> str:
        node.id = self._unused_id(scope, node.id)
        node.inputs = list(inputs)[: LAYERS.get(node.op).max_inputs]
        self._nodes_in(scope).append(node)
        return join_key(scope, node.id)

    def _siblings(self, keys: Iterable[str]) -> tuple[str, list[EditableNode]]:
        chosen = _outermost(keys)
        scopes = {split_key(key)[0] for key in chosen}
        if len(scopes) != 1:
            raise InputError("Select some nodes first, all within the same block.")
        scope = scopes.pop()
        return scope, [node for node in self._nodes_in(scope) if join_key(scope, node.id) in chosen]

    def _redirect(
        self, scope: str, old: str, new: str | None, skip: EditableNode | None = None
    ) -> None:
        """Makes the readers of `old` read `new`. If `new` is None, they lose that input."""
        for node in self._nodes_in(scope):
            if node is skip or old not in node.inputs:
                continue
            if new:
                node.inputs = [new if name == old else name for name in node.inputs]
            else:
                node.inputs = [name for name in node.inputs if name != old]

    def _unused_id(self, scope: str, wanted: str) -> str:
        """A layer's own name always gets a number: conv2d becomes conv1, then conv2."""
        taken = {INPUT, *(node.id for node in self._nodes_in(scope))}
        if wanted not in taken and wanted not in LAYERS:
            return wanted
        stem = wanted if wanted in LAYERS else re.sub(r"\d+$", "", wanted)
        stem = re.sub(r"[12]d$", "", stem)
        return next(f"{stem}{n}" for n in range(1, len(taken) + 1) if f"{stem}{n}" not in taken)


def _outermost(keys: Iterable[str]) -> list[str]:
    """Leaves out the markers of inputs, and the nodes whose block is also among the keys."""
    chosen = [key for key in keys if split_key(key)[1] != INPUT]
    prefixes = tuple(f"{key}." for key in chosen)
    return [key for key in chosen if not key.startswith(prefixes)]
