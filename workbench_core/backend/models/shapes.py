"""Works out each node's shape and cost on the meta device, so a wrong graph takes no memory."""

import math
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import fx, nn
from torch.utils.flop_counter import FlopCounterMode

from workbench_core.backend.models.call import Call
from workbench_core.backend.models.layer_context import (
    LayerContext,
    Mismatch,
    Shape,
    change,
    format_shape,
)
from workbench_core.backend.models.module import GraphModule
from workbench_core.errors import InputError, first_line
from workbench_core.spec.catalog.layer_options import Module
from workbench_core.spec.catalog.layers import LAYERS, LayerEntry
from workbench_core.spec.experiment import user_code
from workbench_core.spec.experiment.boxes import NodeFigures
from workbench_core.spec.experiment.faults import ConnectInput, Fault, Fix, RemoveNode, RenameNode
from workbench_core.spec.experiment.nodes import INPUT, Node, ends_of, outputs_of

_REMOVE = RemoveNode()
_RESERVED = frozenset([*dir(nn.Module()), *dir(GraphModule), *dir(fx.GraphModule), "meta"])
"""Names that the model has a use for, or its exported twin, such as `code`."""
_MOST_CACHED = 8192


@dataclass(frozen=True)
class Placed:
    """A node in its place. Figures are for one sample, and a block's cover all its repeats."""

    shape: Shape
    parameters: int = 0
    flops: int = 0
    """Of matrix products and convolutions in the forward pass; a multiply-add counts as two."""
    bytes: int = 0
    """Of its output."""
    call: Call | None = None
    repeats: tuple[dict[str, "Placed"], ...] = ()
    """A block's nodes, by id, in each repeat."""


@dataclass
class ShapeInference:
    """Goes on past a fault, for all nodes that do not depend on it."""

    classes: int
    faults: dict[str, Fault] = field(default_factory=dict)
    partial: dict[str, dict[str, Placed]] = field(default_factory=dict)
    """What is known inside each block that has a fault."""

    def place(self, nodes: tuple[Node, ...], shape: Shape, scope: str = "") -> dict[str, Placed]:
        found = {INPUT: Placed(shape, bytes=4 * math.prod(shape))}
        for place, node in enumerate(nodes):
            key, fewest = scope + node.id, LAYERS.get(node.op).inputs[0]
            sources = node.inputs or (INPUT,)
            if node.id in _RESERVED:
                text = (
                    f"The node id '{node.id}' is a name that torch's modules use. Rename the node."
                )
                self._fault(key, text, RenameNode(f"Rename it {node.id}1", f"{node.id}1"))
            if vars(node.arguments).get("inplace") and any(
                {*node.inputs} & {*later.inputs} for later in nodes[place + 1 :]
            ):
                text = (
                    f"Node '{key}' would overwrite what another node still reads. Switch "
                    "inplace off."
                )
                self._fault(key, text, change(inplace=False))
            if len(node.inputs) < fewest:
                self._unconnected(key, node, nodes[:place], fewest)
            elif all(name in found for name in sources):
                context = LayerContext(tuple(found[name].shape for name in sources), self.classes)
                if (
                    placed := self._block(key, node, context)
                    if node.op == "block"
                    else self._layer(key, node, context)
                ):
                    found[node.id] = placed
        self._check_ends(nodes, scope)
        return found

    def figures(self, placed: dict[str, Placed]) -> dict[str, NodeFigures]:
        """The shape and costs of every node that `place` got to, by its key."""
        figures = dict(_figures_of([placed], ""))
        for key, inner in self.partial.items():
            figures.update(_figures_of([inner], f"{key}."))
        return figures

    def _layer(self, key: str, node: Node, context: LayerContext) -> Placed | None:
        try:
            return place_layer(node, context)
        except InputError as error:
            self._fault(key, str(error), None)
        except Exception as error:
            given = " and ".join(map(format_shape, context.inputs))
            fix = (error.fix if isinstance(error, Mismatch) else None) or _REMOVE
            text = f"Node '{key}' ({node.op}) cannot take {given}: {first_line(error).rstrip('.')}."
            self._fault(key, f"{text} {fix.title}.", fix)
        return None

    def _block(self, key: str, node: Node, context: LayerContext) -> Placed | None:
        repeats, shape = [], context.shape
        for _ in range(node.repeat):
            repeats.append(inner := self.place(node.nodes, shape, f"{key}."))
            if len(inner) <= len(node.nodes) or not node.nodes:
                self.partial[key] = inner
                return None
            shape = inner[outputs_of(node.nodes)[0]].shape
        parts = [placed for inner in repeats for name, placed in inner.items() if name != INPUT]
        totals = (
            sum(getattr(part, name) for part in parts) for name in ("parameters", "flops", "bytes")
        )
        return Placed(shape, next(totals), next(totals), next(totals), repeats=tuple(repeats))

    def _unconnected(self, key: str, node: Node, before: tuple[Node, ...], fewest: int) -> None:
        wanted = "an input" if fewest == 1 else "two or more inputs"
        free = [name for name in (INPUT, *(each.id for each in before)) if name not in node.inputs]
        fix = ConnectInput(f"Connect '{free[-1]}' to it", free[-1]) if free else _REMOVE
        self._fault(
            key, f"Node '{key}' takes {wanted}, but has {len(node.inputs)}. Connect it.", fix
        )

    def _check_ends(self, nodes: tuple[Node, ...], scope: str) -> None:
        outputs, ends = outputs_of(nodes), ends_of(nodes)
        if not nodes:
            self._fault(
                scope[:-1],
                f"The {'block' if scope else 'model'} is empty. Add a layer.",
                _REMOVE if scope else None,
            )
        for name in outputs[1:] if scope else ():
            self._fault(scope + name, "A block has one output. Merge its ends.", _REMOVE)
        for name in (name for name in ends if name not in outputs):
            text = f"Node '{scope + name}' is a loose end: nothing reads it. Connect or remove it."
            self._fault(
                scope + name, text + " Further outputs need Output nodes." * (not scope), _REMOVE
            )

    def _fault(self, key: str, message: str, fix: Fix | None) -> None:
        self.faults.setdefault(key, Fault(key, message, fix))


Inference = ShapeInference


def infer_shapes(
    nodes: tuple[Node, ...], input_shape: Shape, classes: int, where: str = "model"
) -> dict[str, Placed]:
    """Raises the first fault."""
    inference = ShapeInference(classes)
    found = inference.place(nodes, input_shape)
    for fault in inference.faults.values():
        raise fault.error(where)
    return found


def _figures_of(repeats: list[dict[str, Placed]], scope: str) -> Iterator[tuple[str, NodeFigures]]:
    """Inside a repeated block, a shape is that of the first repeat, and a cost is that of all."""
    for name, first in repeats[0].items():
        copies = [repeat[name] for repeat in repeats]
        yield (
            scope + name,
            NodeFigures(
                first.shape,
                parameters=sum(each.parameters for each in copies),
                flops=sum(each.flops for each in copies),
                bytes=sum(each.bytes for each in copies),
            ),
        )
        if first.repeats:
            inner = [repeat for each in copies for repeat in each.repeats]
            yield from _figures_of(inner, f"{scope}{name}.")


_cache: dict[Any, Placed] = {}


def place_layer(node: Node, context: LayerContext) -> Placed:
    key: tuple[Any, ...] = (node.signature, context.inputs, context.classes)
    if node.op == "module" and isinstance(node.arguments, Module):
        reference = user_code.split_reference(node.arguments.source)
        key += (reference and user_code.read_source(reference[0]),)
    if (placed := _cache.get(key)) is None:
        if len(_cache) >= _MOST_CACHED:
            _cache.clear()
        with torch.random.fork_rng(devices=[]):
            placed = _cache[key] = _measure(LAYERS.get(node.op), node, context)
    return placed


def _measure(entry: LayerEntry, node: Node, context: LayerContext) -> Placed:
    call = entry.load()(node.arguments, context)
    # The user's code may look at its values, which meta tensors lack.
    with torch.device("cpu" if node.op == "module" else "meta"):
        layer, inputs = call.make().eval(), [torch.zeros(2, *shape) for shape in context.inputs]
    shape, flops = context.shape, 0
    # Meta kernels are written in Python and take milliseconds, so they run only where needed.
    keeps_shape = entry.family in ("activation", "norm") or (
        node.op in ("add", "multiply") and len(set(context.inputs)) == 1
    )
    if not keeps_shape:
        counts = entry.family == "sequence" or node.op in ("einsum", "module")
        with FlopCounterMode(display=False) if counts else nullcontext() as counter:
            output = layer(*inputs)
        if not isinstance(output, torch.Tensor) or output.shape[:1] != (2,):
            raise Mismatch("it must return one tensor, with the batch first")
        shape, flops = tuple(output.shape[1:]), counter.get_total_flops() // 2 if counter else 0
    if entry.family == "weights":  # Each value on the narrow side of the kernel meets one filter.
        flops = (
            2
            * math.prod(context.shape if getattr(layer, "transposed", False) else shape)
            * layer.weight[0].numel()
        )
    parameters = sum(parameter.numel() for parameter in layer.parameters())
    return Placed(shape, parameters, flops, 4 * math.prod(shape), call)
