"""Follows the shapes through a graph, and finds the faults that keep it from training."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from torch import fx, nn

from workbench_core.backend.models.graph_traits import GraphTraits
from workbench_core.backend.models.layer_context import (
    LayerContext,
    Mismatch,
    Shape,
    fix_by_setting,
    format_shape,
)
from workbench_core.backend.models.measuring import BYTES_PER_VALUE, Placed, place_layer
from workbench_core.backend.models.module import GraphModule
from workbench_core.errors import InputError, first_line
from workbench_core.spec.catalog.layers import LAYERS
from workbench_core.spec.experiment.boxes import NodeFigures
from workbench_core.spec.experiment.faults import ConnectInput, Fault, Fix, RemoveNode, RenameNode
from workbench_core.spec.experiment.nodes import INPUT, Node, ends_of, outputs_of

_RESERVED_IDS = frozenset([*dir(nn.Module()), *dir(GraphModule), *dir(fx.GraphModule), "meta"])
"""A node becomes an attribute of the model, and of the `fx.GraphModule` that exporting makes."""


@dataclass
class ShapeInference:
    """One pass over a graph. After a fault it goes on with the nodes that do not depend on it."""

    classes: int
    sizes: Mapping[str, int] = field(default_factory=dict)
    """The task's further sizes, such as that of its vocabulary."""
    faults: dict[str, Fault] = field(default_factory=dict)
    """The first fault of each node, by the node's key."""
    _unfinished_blocks: dict[str, dict[str, Placed]] = field(default_factory=dict)
    """The nodes that could be placed inside each block that has a fault."""
    _graph: GraphTraits = field(default_factory=GraphTraits)

    def place(self, nodes: tuple[Node, ...], shape: Shape, prefix: str = "") -> dict[str, Placed]:
        """The input and each node that could be placed, by id. `prefix` starts the nodes' keys."""
        if not prefix:
            self._graph = GraphTraits.of(nodes)
        sizes = tuple(self.sizes.items())
        placed = {INPUT: Placed(shape, bytes=BYTES_PER_VALUE * math.prod(shape))}
        for index, node in enumerate(nodes):
            key = prefix + node.id
            self._check_id(key, node)
            if vars(node.arguments).get("inplace"):
                self._check_overwriting(key, node, later=nodes[index + 1 :])
            sources = node.inputs or (INPUT,)
            if len(node.inputs) < LAYERS.get(node.op).min_inputs:
                self._report_unconnected(key, node, earlier=nodes[:index])
            elif all(name in placed for name in sources):
                shapes = tuple(placed[name].shape for name in sources)
                context = LayerContext(shapes, self.classes, sizes, self._graph)
                place_node = self._place_block if node.op == "block" else self._place_layer
                result = place_node(key, node, context)
                if result is not None:
                    placed[node.id] = result
        self._check_ends(nodes, prefix)
        return placed

    def figures(self, placed: dict[str, Placed]) -> dict[str, NodeFigures]:
        """The shape and costs of every node that `place` got to, by its key."""
        figures = dict(_figures_of([placed], ""))
        for key, inner in self._unfinished_blocks.items():
            figures.update(_figures_of([inner], f"{key}."))
        return figures

    def _place_layer(self, key: str, node: Node, context: LayerContext) -> Placed | None:
        try:
            return place_layer(node, context)
        except InputError as error:
            self._report(key, str(error), None)
        except Exception as error:  # torch and the user's modules may raise anything.
            fix = error.fix if isinstance(error, Mismatch) and error.fix else RemoveNode()
            given = " and ".join(map(format_shape, context.inputs))
            reason = first_line(error).rstrip(".")
            self._report(
                key, f"Node '{key}' ({node.op}) cannot take {given}: {reason}. {fix.title}.", fix
            )
        return None

    def _place_block(self, key: str, node: Node, context: LayerContext) -> Placed | None:
        repeats = []
        shape = context.shape
        for _ in range(node.repeat):
            inner = self.place(node.nodes, shape, f"{key}.")
            if not node.nodes or any(each.id not in inner for each in node.nodes):
                self._unfinished_blocks[key] = inner
                return None
            repeats.append(inner)
            shape = inner[outputs_of(node.nodes)[0]].shape
        parts = [repeat[each.id] for repeat in repeats for each in node.nodes]
        return Placed(
            shape,
            parameters=sum(part.parameters for part in parts),
            flops=sum(part.flops for part in parts),
            bytes=sum(part.bytes for part in parts),
            repeats=tuple(repeats),
        )

    def _check_id(self, key: str, node: Node) -> None:
        if node.id in _RESERVED_IDS:
            self._report(
                key,
                f"The node id '{node.id}' is a name that torch's modules use. Rename the node.",
                RenameNode(f"Rename it {node.id}1", f"{node.id}1"),
            )

    def _check_overwriting(self, key: str, node: Node, later: tuple[Node, ...]) -> None:
        if any(name in other.inputs for other in later for name in node.inputs):
            self._report(
                key,
                f"Node '{key}' would overwrite what another node still reads. Switch inplace off.",
                fix_by_setting(inplace=False),
            )

    def _report_unconnected(self, key: str, node: Node, earlier: tuple[Node, ...]) -> None:
        wanted = "an input" if LAYERS.get(node.op).min_inputs == 1 else "two or more inputs"
        earlier_ids = [INPUT, *(each.id for each in earlier)]
        unread = [name for name in earlier_ids if name not in node.inputs]
        fix = ConnectInput(f"Connect '{unread[-1]}' to it", unread[-1]) if unread else RemoveNode()
        self._report(
            key, f"Node '{key}' takes {wanted}, but has {len(node.inputs)}. Connect it.", fix
        )

    def _check_ends(self, nodes: tuple[Node, ...], prefix: str) -> None:
        in_block = bool(prefix)
        if not nodes and in_block:
            self._report(prefix.removesuffix("."), "The block is empty. Add a layer.", RemoveNode())
        elif not nodes:
            self._report("", "The model is empty. Add a layer.", None)
        outputs = outputs_of(nodes)
        if in_block:
            for name in outputs[1:]:
                message = "A block has one output. Merge its ends."
                self._report(prefix + name, message, RemoveNode())
        for name in ends_of(nodes):
            if name in outputs:
                continue
            key = prefix + name
            message = f"Node '{key}' is a loose end: nothing reads it. Connect or remove it."
            if not in_block:
                message += " Further outputs need Output nodes."
            self._report(key, message, RemoveNode())

    def _report(self, key: str, message: str, fix: Fix | None) -> None:
        self.faults.setdefault(key, Fault(key, message, fix))


def infer_shapes(
    nodes: tuple[Node, ...],
    input_shape: Shape,
    classes: int,
    where: str = "model",
    sizes: Mapping[str, int] | None = None,
) -> dict[str, Placed]:
    """Places every node of the graph, or raises its first fault as an `InputError`."""
    inference = ShapeInference(classes, sizes or {})
    placed = inference.place(nodes, input_shape)
    if inference.faults:
        fault = next(iter(inference.faults.values()))
        if isinstance(fault.fix, RemoveNode) and (
            size := _suited_size(nodes, input_shape, classes)
        ):
            advice = f"Or set data.image_size to {size}, which the model's strides divide."
            fault = replace(fault, message=f"{fault.message} {advice}")
        raise fault.error(where)
    return placed


def _suited_size(nodes: tuple[Node, ...], shape: Shape, classes: int) -> int | list[int] | None:
    """A slightly larger image size at which the graph has no fault, if there is one."""
    if len(shape) != 3:
        return None
    for multiple in (2, 4, 8, 16, 32, 64):
        height, width = (math.ceil(side / multiple) * multiple for side in shape[1:])
        inference = ShapeInference(classes)
        inference.place(nodes, (shape[0], height, width))
        if not inference.faults:
            return height if height == width else [height, width]
    return None


def _figures_of(repeats: list[dict[str, Placed]], prefix: str) -> Iterator[tuple[str, NodeFigures]]:
    """Inside a repeated block, a shape is that of the first repeat, and a cost is that of all."""
    for name, first in repeats[0].items():
        copies = [repeat[name] for repeat in repeats]
        figures = NodeFigures(
            first.shape,
            parameters=sum(each.parameters for each in copies),
            flops=sum(each.flops for each in copies),
            bytes=sum(each.bytes for each in copies),
        )
        yield prefix + name, figures
        if first.repeats:
            inner = [repeat for each in copies for repeat in each.repeats]
            yield from _figures_of(inner, f"{prefix}{name}.")
