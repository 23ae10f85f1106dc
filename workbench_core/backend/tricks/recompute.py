"""Wraps parts of a model so that their activations are recomputed instead of kept."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint


class Recomputed(nn.Module):
    """Keeps only its input for the backward pass, and then runs its layers again."""

    def __init__(self, *layers: nn.Module) -> None:
        super().__init__()
        self.block = nn.Sequential(*layers) if layers[1:] else layers[0]
        self.may_overwrite_input = any(getattr(each, "inplace", False) for each in self.modules())

    def __getattr__(self, name: str) -> Any:
        """The block's parent may read its attributes."""
        try:
            return super().__getattr__(name)
        except AttributeError:
            return getattr(super().__getattr__("block"), name)

    def run(self, *inputs: Any, **named: Any) -> Any:
        if self.may_overwrite_input:
            inputs = tuple(x.clone() if isinstance(x, torch.Tensor) else x for x in inputs)
        return self.block(*inputs, **named)

    def forward(self, *inputs: Any, **named: Any) -> Any:
        inputs = tuple(
            list(x) if isinstance(x, list) else x for x in inputs
        )  # DenseNet adds to it.
        if not torch.compiler.is_compiling():  # A compiled graph updates statistics once anyway.
            named["context_fn"] = lambda: (nullcontext(), self.spare_statistics())
        # The reentrant kind gives no gradients behind a frozen stem.
        return checkpoint(self.run, *inputs, use_reentrant=False, **named)

    @contextmanager
    def spare_statistics(self) -> Iterator[None]:
        """Or the second pass would count the batch in BatchNorm's statistics a second time."""
        real = [(m, name, b) for m in self.modules() for name, b in m.named_buffers(recurse=False)]
        for layer, name, buffer in real:
            setattr(layer, name, buffer.clone())
        try:
            yield
        finally:
            for layer, name, buffer in real:
                setattr(layer, name, buffer)


def with_checkpoints(model: nn.Module, blocks: list[list[str]]) -> nn.Module:
    """A twin that shares the model's layers. A block is a run of them, each feeding the next."""

    def twin(module: nn.Module) -> nn.Module:
        made = copy.copy(module)
        made._modules = dict(module._modules)
        return made

    root = twin(model)
    for block in blocks:
        for path in block:
            *parents, name = path.split(".")
            parent = root
            for each in parents:
                parent._modules[each] = parent = twin(parent.get_submodule(each))
            layers = map(model.get_submodule, block)
            parent._modules[name] = Recomputed(*layers) if path == block[0] else nn.Identity()
    return root
