"""Checks the end of a model against what a task needs there, and offers the fix."""

from workbench_core.backend.models.layer_context import format_shape
from workbench_core.errors import InputError
from workbench_core.spec.experiment.faults import AppendLayers, Fix, InsertLayers, SetArguments
from workbench_core.spec.experiment.nodes import Node, NodeTable


def linear_head(shape: tuple[int, ...], last: Node, word: str) -> Fix:
    """The fix that ends a graph in as many numbers as `word` stands for."""
    if last.op == "linear" and len(shape) == 1:
        return SetArguments(f"Set out_features to {word}", {"out_features": word})
    layers: list[NodeTable] = [{"op": "linear", "id": "head", "out_features": word}]
    if len(shape) != 1:
        layers.insert(0, {"op": "flatten"})
    if last.op == "output":
        return InsertLayers("Add a linear head", layers)
    return AppendLayers("Add a linear head", layers)


def check_map(shape: tuple[int, ...], wanted: tuple[int, ...], where: str) -> None:
    if shape != wanted:
        raise InputError(
            f"The model puts out {format_shape(shape)}, and the task needs {format_shape(wanted)}. "
            'End it with a conv2d whose out_channels is "outputs", and make data.image_size a '
            "size that its strides and upsampling come back to.",
            where,
        )


def conv_head(shape: tuple[int, ...], wanted: tuple[int, ...]) -> Fix | None:
    """The fix for a graph whose maps have the right size, but the wrong number of channels."""
    if shape[1:] != wanted[1:]:
        return None
    head: NodeTable = {"op": "conv2d", "id": "head", "out_channels": "outputs", "kernel_size": 1}
    return AppendLayers("Add a 1x1 convolution", [head])


def check_number(shape: tuple[int, ...], where: str) -> None:
    if shape != (1,):
        raise InputError(
            f"The model puts out {format_shape(shape)}, and the task needs one number. End it "
            'with a flatten and a linear node whose out_features is "outputs".',
            where,
        )
