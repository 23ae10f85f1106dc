"""Checks the end of a model against what a task needs there, and offers the fix."""

from typing import Any

from workbench_core.backend.models.layer_context import format_shape
from workbench_core.errors import InputError
from workbench_core.spec.experiment.nodes import Node


def linear_head(shape: tuple[int, ...], last: Node, word: str) -> dict[str, Any]:
    """The fix that ends a graph in as many numbers as `word` stands for."""
    if last.op == "linear" and len(shape) == 1:
        return {"title": f"Set out_features to {word}", "set": {"out_features": word}}
    head = {"op": "linear", "id": "head", "out_features": word}
    layers = [{"op": "flatten"}] * (len(shape) != 1) + [head]
    where = {"insert": layers, "place": 0} if last.op == "output" else {"append": layers}
    return {"title": "Add a linear head", **where}


def check_map(shape: tuple[int, ...], wanted: tuple[int, ...], where: str) -> None:
    if shape != wanted:
        raise InputError(
            f"The model puts out {format_shape(shape)}, and the task needs {format_shape(wanted)}. "
            'End it with a conv2d whose out_channels is "outputs", and make data.image_size a '
            "size that its strides and upsampling come back to.",
            where,
        )


def conv_head(shape: tuple[int, ...], wanted: tuple[int, ...]) -> dict[str, Any] | None:
    head = {"op": "conv2d", "id": "head", "out_channels": "outputs", "kernel_size": 1}
    return {"title": "Add a 1x1 convolution", "append": [head]} if shape[1:] == wanted[1:] else None


def check_number(shape: tuple[int, ...], where: str) -> None:
    if shape != (1,):
        raise InputError(
            f"The model puts out {format_shape(shape)}, and the task needs one number. End it "
            'with a flatten and a linear node whose out_features is "outputs".',
            where,
        )
