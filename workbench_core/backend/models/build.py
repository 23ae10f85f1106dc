"""Builds a drawn graph into a module."""

import zlib
from collections.abc import Iterator

import psutil
import torch
from torch import nn

from workbench_core.backend.models.layer_context import Shape
from workbench_core.backend.models.module import GraphModule
from workbench_core.backend.models.shapes import Fault, Placed, infer_shapes
from workbench_core.spec.experiment.nodes import INPUT, Node


def seed_weights(model: nn.Module, seed: str, skip: tuple[str, ...] = ()) -> None:
    """Each layer's first weights depend on the seed and its own name, not on the other layers."""
    for name, layer in model.named_modules():
        if hasattr(layer, "reset_parameters") and not f"{name}.".startswith(skip):
            torch.default_generator.manual_seed(zlib.crc32(f"{seed}/{name}".encode()))
            layer.reset_parameters()


def build_model(
    nodes: tuple[Node, ...], input_shape: Shape, classes: int, seed: int, where: str = "model"
) -> GraphModule:
    placed = infer_shapes(nodes, input_shape, classes, where)
    if fault := size_fault(placed):
        raise fault.error(where)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        model = _module(nodes, placed)
        seed_weights(model, f"{seed}/{where}", tuple(own_paths(nodes)))
    return model


def size_fault(placed: dict[str, Placed]) -> Fault | None:
    """For a model that cannot train here at any batch size."""
    room = psutil.virtual_memory().total / 2  # The other half is for gradients.
    parameters = sum(node.parameters for node in placed.values())
    if not parameters:
        return Fault("", "The model has no weights to train. Add a linear or conv2d node.")
    if 4 * parameters > room:
        largest = max(placed, key=lambda name: placed[name].parameters)
        text = f"The model has {parameters:,} parameters, too many for this machine's memory."
        return Fault(largest, f"{text} Shrink '{largest}', or lower data.image_size.")
    largest = max(placed.keys() - {INPUT}, key=lambda name: placed[name].bytes)
    if 2 * placed[largest].bytes > room:
        text = f"'{largest}' puts out {placed[largest].bytes / 2**30:,.0f} GiB for each sample"
        return Fault(largest, f"{text}, too much for this machine's memory. Shrink it.")
    return None


def own_paths(nodes: tuple[Node, ...], prefix: str = "") -> Iterator[str]:
    """Those of the user's own modules, each with a dot after it. They initialise themselves."""
    for node in nodes:
        if node.op == "module":
            yield f"{prefix}{node.id}."
        for n in range(node.repeat if node.nodes else 0):
            yield from own_paths(node.nodes, f"{prefix}{node.id}." + f"{n}." * (node.repeat > 1))


def _module(nodes: tuple[Node, ...], placed: dict[str, Placed]) -> GraphModule:
    model = GraphModule(nodes)
    for node in nodes:
        call = placed[node.id].call
        parts = (
            [call.make()]
            if call
            else [_module(node.nodes, inner) for inner in placed[node.id].repeats]
        )
        model.add_module(node.id, nn.Sequential(*parts) if parts[1:] else parts[0])
    return model
