"""Records which operation reads which in one real pass, so it needs no traceable code."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves
from torch.utils.weak import WeakIdKeyDictionary

from workbench_core.backend.data.input_group import InputGroup, tensors_of


@dataclass(eq=False)
class Operation:
    """One call of a layer, or of a function between layers, on values that come from the input."""

    position: int
    kind: str
    """The layer's class or the function's name, such as `Conv2d` or `add`."""
    inputs: list["Operation"]
    shape: tuple[int, ...]
    layer: nn.Module | None = None
    readers: list["Operation"] = field(default_factory=list)
    returned_by: list[str] = field(default_factory=list)
    """The paths of the modules that return its output, from the innermost outwards."""
    is_zero: bool = False
    """Whether its output was all zeros. Only the terms of a sum are looked at."""


@dataclass
class DataFlow:
    """The operations of one pass, in the order in which they ran."""

    operations: list[Operation] = field(default_factory=list)
    calls: Counter[str] = field(default_factory=Counter)
    """How often each module was called, by its path."""


def record_data_flow(model: nn.Module, arguments: tuple[Any, ...]) -> DataFlow:
    """Calls the model. The caller sets its mode, and undoes what its `forward` does on the side."""
    recorder = _Recorder()
    for tensor in _tensors_in(arguments):
        recorder.add("input", [], tensor)
    with ExitStack() as hooks, torch.no_grad():
        for path, module in model.named_modules():
            if path:
                enter, leave = recorder.enter_module, partial(recorder.leave_module, path)
                hooks.enter_context(module.register_forward_pre_hook(enter, with_kwargs=True))
                hooks.enter_context(module.register_forward_hook(leave))
        with recorder:
            model(*arguments)
    return recorder.flow


class _Recorder(TorchFunctionMode):
    """Sees every torch function, and records those that are called outside any layer."""

    def __init__(self) -> None:
        super().__init__()
        self.flow = DataFlow()
        self._producers = WeakIdKeyDictionary()
        self._layer: nn.Module | None = None
        """The layer that is running, if one is."""
        self._layer_inputs: list[Tensor] = []

    def __torch_function__(
        self,
        func: Callable[..., object],
        types: object,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, object] | None = None,
    ) -> object:
        if self._layer is not None:
            return func(*args, **(kwargs or {}))
        name = getattr(func, "__name__", "")
        kind = {"__iadd__": "add", "__radd__": "add", "__rmul__": "mul"}.get(name, name.strip("_"))
        tensors = _tensors_in((args, kwargs))
        inputs = self._producers_of(tensors)
        if kind == "add":
            for tensor in tensors:
                if tensor in self._producers:
                    self._producers[tensor].is_zero = not tensor.any()
        versions = [tensor._version for tensor in tensors]
        output = func(*args, **(kwargs or {}))
        # Functions such as `contiguous` may hand back their very input, which others still read.
        is_unchanged = any(
            output is tensor and tensor._version == version
            for tensor, version in zip(tensors, versions, strict=True)
        )
        if inputs and not is_unchanged:
            self.add(kind, inputs, output)
        return output

    def enter_module(self, module: nn.Module, args: object, kwargs: object) -> None:
        tensors = _tensors_in((args, kwargs))
        if self._layer is None and _is_layer(module, len(tensors)):
            self._layer = module
            self._layer_inputs = tensors

    def leave_module(self, path: str, module: nn.Module, args: object, output: object) -> object:
        self.flow.calls[path] += 1
        if module is self._layer:
            if any(output is tensor for tensor in self._layer_inputs):
                # A skip connection may hold the same tensor, and has not passed through here.
                assert isinstance(output, Tensor)
                output = output.clone()
            if inputs := self._producers_of(self._layer_inputs):
                self.add(type(module).__name__, inputs, output, module)
            self._layer = None
        elif self._layer is not None or next(module.children(), None) is None:
            return output  # A script writes a drawn merge as an expression, so it has no path.
        first = output[0] if type(output) is tuple and output else output
        if isinstance(first, Tensor) and first in self._producers:
            self._producers[first].returned_by.append(path)
        return output

    def add(
        self, kind: str, inputs: list[Operation], output: object, layer: nn.Module | None = None
    ) -> None:
        tensors = _tensors_in(output)
        if not tensors:
            return
        operations = self.flow.operations
        operation = Operation(len(operations), kind, inputs, tuple(tensors[0].shape), layer)
        operations.append(operation)
        for source in inputs:
            source.readers.append(operation)
        for tensor in tensors:
            self._producers[tensor] = operation

    def _producers_of(self, tensors: list[Tensor]) -> list[Operation]:
        known = [self._producers[tensor] for tensor in tensors if tensor in self._producers]
        return list(dict.fromkeys(known))


def _is_layer(module: nn.Module, input_count: int) -> bool:
    """Whether the module counts as one operation. One that merges its inputs is looked into."""
    if isinstance(module, nn.MultiheadAttention | nn.modules.batchnorm._BatchNorm):
        return True
    return next(module.children(), None) is None and input_count == 1


def _tensors_in(value: object) -> list[Tensor]:
    tensors = []
    for leaf in tree_leaves(value):
        if isinstance(leaf, Tensor):
            tensors.append(leaf)
        elif isinstance(leaf, InputGroup):
            tensors += tensors_of(leaf)
    return tensors
