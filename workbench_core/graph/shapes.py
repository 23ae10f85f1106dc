"""Infers every node's shape on the meta device, so a wrong graph costs no memory."""

from dataclasses import dataclass
from functools import lru_cache

import torch
from torch import nn

from workbench_core.catalog.layers import LAYERS
from workbench_core.catalog.options import Options
from workbench_core.errors import InputError, first_line
from workbench_core.experiment.model import INPUT, Node
from workbench_core.graph.layers import Site

Shape = tuple[int, ...]


@dataclass(frozen=True)
class NodeShape:
    shape: Shape
    """Of one output sample."""
    parameters: int


def make_layer(op: str, arguments: Options, shape: Shape, classes: int) -> nn.Module:
    return LAYERS.get(op).load()(arguments, Site(shape, classes))


def infer_shapes(
    nodes: tuple[Node, ...], input_shape: Shape, classes: int, where: str = "model"
) -> dict[str, NodeShape]:
    found = {INPUT: NodeShape(input_shape, 0)}
    for node in nodes:
        inputs = tuple(found[name].shape for name in node.inputs)
        try:
            found[node.id] = _infer(node.op, node.arguments, inputs, classes)
        except (RuntimeError, ValueError, IndexError) as error:
            given = " and ".join(map(format_shape, inputs))
            raise InputError(
                f"Node '{node.id}' ({node.op}) cannot take {given}: "
                f"{first_line(error).rstrip('.')}. Change the node, or data.image_size.",
                f"{where}.nodes.{node.id}",
            ) from None
    return found


def format_shape(shape: Shape) -> str:
    return "x".join(map(str, shape))


@lru_cache(maxsize=4096)
def _infer(op: str, arguments: Options, inputs: tuple[Shape, ...], classes: int) -> NodeShape:
    if len({len(shape) for shape in inputs}) > 1:  # Broadcasting would mix up the samples.
        raise ValueError("its inputs differ in their number of dimensions")
    with torch.device("meta"):
        layer = make_layer(op, arguments, inputs[0], classes).eval()
        output = layer(*(torch.empty(2, *shape) for shape in inputs))
    return NodeShape(tuple(output.shape[1:]), sum(p.numel() for p in layer.parameters()))
