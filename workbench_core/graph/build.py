"""Builds a graph of nodes into a module whose `state_dict` keys start with the node ids."""

import zlib

import psutil
import torch

from workbench_core.errors import InputError
from workbench_core.experiment.model import Node
from workbench_core.graph.module import GraphModule
from workbench_core.graph.shapes import Shape, infer_shapes, make_layer


def build_model(
    nodes: tuple[Node, ...], input_shape: Shape, classes: int, seed: int, where: str = "model"
) -> GraphModule:
    """Each node's initial weights depend on the seed and its own id, not on the other nodes."""
    shapes = infer_shapes(nodes, input_shape, classes, where)
    largest = max(shapes, key=lambda name: shapes[name].parameters)
    parameters = sum(node.parameters for node in shapes.values())
    if not parameters:
        raise InputError("The model has no weights to train. Add a linear or conv2d node.", where)
    if 4 * parameters > psutil.virtual_memory().total / 2:  # The other half is for gradients.
        raise InputError(
            f"The model has {parameters:,} parameters, too many for this machine's memory. "
            f"Shrink '{largest}', or lower data.image_size.",
            f"{where}.nodes.{largest}",
        )
    model = GraphModule(nodes)
    for node in nodes:
        if hasattr(model, node.id):
            raise InputError(
                f"The node id '{node.id}' is a name that torch's modules use. Rename the node.",
                f"{where}.nodes.{node.id}",
            )
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(zlib.crc32(f"{seed}/{where}/{node.id}".encode()))
            shape = shapes[node.inputs[0]].shape
            model.add_module(node.id, make_layer(node.op, node.arguments, shape, classes))
    return model
