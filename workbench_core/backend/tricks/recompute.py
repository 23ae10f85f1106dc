"""Wraps parts of a model so that their activations are recomputed instead of kept.

An exported script gets a copy of these definitions, so they use nothing but torch.
"""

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
        self.block = nn.Sequential(*layers) if len(layers) > 1 else layers[0]
        self.may_overwrite_input = any(getattr(layer, "inplace", False) for layer in self.modules())

    def __getattr__(self, name: str) -> Any:
        """Pass on the block's attributes, which its parent module may read."""
        try:
            return super().__getattr__(name)
        except AttributeError:
            return getattr(super().__getattr__("block"), name)

    def run(self, *args: Any, **kwargs: Any) -> Any:
        if self.may_overwrite_input:
            args = tuple(arg.clone() if isinstance(arg, torch.Tensor) else arg for arg in args)
        return self.block(*args, **kwargs)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        # Lists are copied because DenseNet appends to its list before the second pass reads it.
        args = tuple(list(arg) if isinstance(arg, list) else arg for arg in args)
        if not torch.compiler.is_compiling():  # A compiled graph updates statistics once anyway.
            kwargs["context_fn"] = lambda: (nullcontext(), self.temporary_buffers())
        # Reentrant checkpointing gives no gradients when all the layers before it are frozen.
        return checkpoint(self.run, *args, use_reentrant=False, **kwargs)

    @contextmanager
    def temporary_buffers(self) -> Iterator[None]:
        """Keep the second pass from counting the batch in BatchNorm's statistics again."""
        originals = []
        for layer in self.modules():
            for name, buffer in layer.named_buffers(recurse=False):
                originals.append((layer, name, buffer))
        for layer, name, buffer in originals:
            setattr(layer, name, buffer.clone())
        try:
            yield
        finally:
            for layer, name, buffer in originals:
                setattr(layer, name, buffer)


def with_checkpoints(model: nn.Module, blocks: list[list[str]]) -> nn.Module:
    """Return a model that shares the layers of `model`, and recomputes the blocks.

    A block is a list of the paths of layers, each of which feeds the next.
    """

    def shallow_copy(module: nn.Module) -> nn.Module:
        duplicate = copy.copy(module)
        duplicate._modules = dict(module._modules)
        return duplicate

    root = shallow_copy(model)
    for block in blocks:
        layers = [model.get_submodule(path) for path in block]
        for path in block:
            *ancestors, name = path.split(".")
            parent = root
            for ancestor in ancestors:
                child = shallow_copy(parent.get_submodule(ancestor))
                parent._modules[ancestor] = child
                parent = child
            # The whole block runs in the place of its first layer.
            parent._modules[name] = Recomputed(*layers) if path == block[0] else nn.Identity()
    return root
