"""Checks a model's output against the shape that its task needs, and offers the editor a fix."""

from torch import Tensor

from workbench_core.backend.models.layer_context import format_shape
from workbench_core.errors import InputError
from workbench_core.spec.experiment.faults import AppendLayers, Fix, InsertLayers, SetArguments
from workbench_core.spec.experiment.nodes import Node, NodeTable


def as_heads(output: Tensor | tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    """The outputs of a model that may have one or several."""
    return output if isinstance(output, tuple) else (output,)


def check_number(shape: tuple[int, ...], key: str) -> None:
    """Raises `InputError`, at the experiment's `key`, unless the output is a single number."""
    if shape != (1,):
        raise InputError(
            f"The model puts out {format_shape(shape)}, and the task needs one number. End it "
            'with a flatten and a linear node whose out_features is "outputs".',
            key,
        )


def check_map(shape: tuple[int, ...], wanted: tuple[int, ...], key: str) -> None:
    """Raises `InputError`, at the experiment's `key`, unless the output is the `wanted` image."""
    if shape != wanted:
        raise InputError(
            f"The model puts out {format_shape(shape)}, and the task needs {format_shape(wanted)}. "
            'End it with a conv2d whose out_channels is "outputs", and make data.image_size a '
            "size that its strides and upsampling come back to.",
            key,
        )


def linear_head(shape: tuple[int, ...], last: Node, out_features: str) -> Fix:
    """The fix that ends a graph in a linear layer. `out_features` is "classes" or "outputs"."""
    is_flat = len(shape) == 1
    if last.op == "linear" and is_flat:
        return SetArguments(f"Set out_features to {out_features}", {"out_features": out_features})
    layers: list[NodeTable] = [] if is_flat else [{"op": "flatten"}]
    layers.append({"op": "linear", "id": "head", "out_features": out_features})
    if last.op == "output":
        return InsertLayers("Add a linear head", layers)
    return AppendLayers("Add a linear head", layers)


def conv_head(shape: tuple[int, ...], wanted: tuple[int, ...]) -> Fix | None:
    """The fix for an output that has the `wanted` height and width, but other channels."""
    if shape[1:] != wanted[1:]:
        return None
    head: NodeTable = {"op": "conv2d", "id": "head", "out_channels": "outputs", "kernel_size": 1}
    return AppendLayers("Add a 1x1 convolution", [head])
