"""Finds out whether a model ends in a softmax or a sigmoid, be it a module or a function."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from workbench_core.spec.catalog.layers import LAYERS
from workbench_core.spec.experiment.nodes import Node, outputs_of

_ACTIVATIONS = ("softmax", "sigmoid")
_KEEPS_PROBABILITIES = (
    *("view", "reshape", "flatten", "squeeze", "unsqueeze", "permute", "transpose", "getitem"),
    *("contiguous", "clone", "float", "to", "clamp", "mean", "interpolate", "cat", "stack"),
)
"""The functions that may follow the last activation, and leave probabilities what they are."""


class ActivationTracker(TorchFunctionMode):
    """While it is active, it notes which tensors come out of a softmax or a sigmoid."""

    def __init__(self) -> None:
        super().__init__()
        self._found: dict[int, tuple[Tensor, str]] = {}
        """By each tensor's id. Holding the tensor keeps another from getting that id."""

    def __torch_function__(
        self,
        func: Callable[..., object],
        types: object,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, object] | None = None,
    ) -> object:
        result = func(*args, **(kwargs or {}))
        if not isinstance(result, Tensor):
            return result
        name = getattr(func, "__name__", "").strip("_")
        activation = name if name in _ACTIVATIONS else ""
        if name in _KEEPS_PROBABILITIES and args:
            sources = {self._tracked(source) for source in tree_leaves(args[0])}
            activation = sources.pop() if len(sources) == 1 else ""
        if activation:
            self._found[id(result)] = (result, activation)
        else:
            self._found.pop(id(result), None)  # The function may have worked in place.
        return result

    def activation_of(self, output: Tensor) -> str:
        """Its name, or nothing. A softmax that is written out by hand is known by its values."""
        if tracked := self._tracked(output):
            return tracked
        if output.is_meta or output.ndim < 2 or output.shape[1] < 2 or output.min() < 0:
            return ""
        totals = output.float().sum(dim=1)
        return "softmax" if torch.allclose(totals, torch.ones_like(totals), atol=1e-5) else ""

    def _tracked(self, tensor: object) -> str:
        return self._found[id(tensor)][1] if id(tensor) in self._found else ""


def activations_of_graph(nodes: tuple[Node, ...]) -> list[str]:
    """For each output of a drawn graph: "softmax", "sigmoid" or nothing."""
    by_id = {node.id: node for node in nodes}

    def activation_at(name: str) -> str:
        node = by_id.get(name)
        if node is None:
            return ""
        if node.nodes:
            return activations_of_graph(node.nodes)[0]
        if node.inputs and (node.op == "output" or LAYERS.get(node.op).family == "shape"):
            return activation_at(node.inputs[0])
        return node.op if node.op in _ACTIVATIONS else ""

    return [activation_at(name) for name in outputs_of(nodes)]
