"""Builds a drawn graph into a module, and gives it its initial weights."""

import zlib
from collections.abc import Iterator, Mapping

import torch
from torch import nn

from workbench_core.backend.data.memory import host_memory
from workbench_core.backend.models.graph_traits import tied_paths
from workbench_core.backend.models.layer_context import Shape
from workbench_core.backend.models.measuring import BYTES_PER_VALUE, Placed
from workbench_core.backend.models.module import GraphModule
from workbench_core.backend.models.shapes import infer_shapes
from workbench_core.spec.experiment.faults import Fault
from workbench_core.spec.experiment.nodes import INPUT, Node, module_paths


def build_model(
    nodes: tuple[Node, ...],
    input_shape: Shape,
    classes: int,
    seed: int,
    where: str = "model",
    sizes: Mapping[str, int] | None = None,
) -> GraphModule:
    """Raises `InputError` for a graph with a fault, before any memory is spent on it."""
    placed = infer_shapes(nodes, input_shape, classes, where, sizes)
    fault = size_fault(placed)
    if fault is not None and torch.get_default_device().type != "meta":  # There, any size fits.
        raise fault.error(where)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        model = _graph_module(nodes, placed)
        seed_weights(model, f"{seed}/{where}", tuple(own_paths(nodes)))
    for head, embedding in tied_paths(nodes):
        model.get_submodule(head).weight = model.get_submodule(embedding).weight
    return model


def seed_weights(model: nn.Module, seed: str, skip: tuple[str, ...] = ()) -> None:
    """Initialises each layer from the seed and its own name, so that no other layer affects it."""
    for name, layer in model.named_modules():
        if hasattr(layer, "reset_parameters") and not f"{name}.".startswith(skip):
            torch.default_generator.manual_seed(zlib.crc32(f"{seed}/{name}".encode()))
            layer.reset_parameters()


def own_paths(nodes: tuple[Node, ...]) -> Iterator[str]:
    """The paths of the user's own modules, which initialise themselves. Each ends in a dot."""
    for path, node in module_paths(nodes):
        if node.op == "module":
            yield f"{path}."


def size_fault(placed: dict[str, Placed]) -> Fault | None:
    """The fault of a model that has no weights, or is too large to train at any batch size."""
    memory = host_memory().total / 2  # The other half is for gradients.
    parameters = sum(node.parameters for node in placed.values())
    if not parameters:
        return Fault("", "The model has no weights to train. Add a linear or conv2d node.")
    if BYTES_PER_VALUE * parameters > memory:
        largest = max(placed, key=lambda name: placed[name].parameters)
        return Fault(
            largest,
            f"The model has {parameters:,} parameters, too many for this machine's memory. "
            f"Shrink '{largest}', or lower data.image_size.",
        )
    largest = max((name for name in placed if name != INPUT), key=lambda name: placed[name].bytes)
    if 2 * placed[largest].bytes > memory:
        return Fault(
            largest,
            f"'{largest}' puts out {placed[largest].bytes / 2**30:,.0f} GiB for each sample, "
            "too much for this machine's memory. Shrink it.",
        )
    return None


def _graph_module(nodes: tuple[Node, ...], placed: dict[str, Placed]) -> GraphModule:
    model = GraphModule(nodes)
    for node in nodes:
        model.add_module(node.id, _node_module(node, placed[node.id]))
    return model


def _node_module(node: Node, placed: Placed) -> nn.Module:
    if placed.call is not None:
        return placed.call.make()
    repeats = [_graph_module(node.nodes, inner) for inner in placed.repeats]
    return repeats[0] if len(repeats) == 1 else nn.Sequential(*repeats)
