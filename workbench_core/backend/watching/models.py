"""Looks at the user's model from outside: through its wrappers, and at its weights."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch._dynamo import OptimizedModule
from torch.nn.parallel import DistributedDataParallel
from torch.utils._pytree import tree_leaves

from workbench_core.spec.protocol.checkpoint import Weights


def unwrapped(model: nn.Module) -> nn.Module:
    """The model inside `torch.compile`, DDP and `DataParallel`, in whichever order they wrap it."""
    if isinstance(model, OptimizedModule):
        return unwrapped(model._orig_mod)
    if isinstance(model, DistributedDataParallel | nn.DataParallel):
        return unwrapped(model.module)
    return model


def plain_name(name: str) -> str:
    """A layer's or a weight's name, as it is when no part of the model is compiled."""
    return ".".join(part for part in name.split(".") if part != "_orig_mod")


def has_compiled_parts(model: nn.Module) -> bool:
    return any(
        isinstance(module, OptimizedModule) or module._compiled_call_impl is not None
        for module in model.modules()
    )


def device_of(model: nn.Module) -> torch.device:
    return next((parameter.device for parameter in model.parameters()), torch.device("cpu"))


def tensors_in(tree: object) -> Iterator[Tensor]:
    """The tensors in a model's inputs or outputs, however they are nested."""
    for leaf in tree_leaves(tree):
        if isinstance(leaf, Tensor):
            yield leaf
        elif hasattr(leaf, "__dataclass_fields__"):
            yield from tensors_in([getattr(leaf, name) for name in leaf.__dataclass_fields__])


def is_sharded(model: nn.Module) -> bool:
    """Whether FSDP has spread the model's weights over the ranks."""
    classes = (kind for module in model.modules() for kind in type(module).__mro__)
    return any(kind.__module__.startswith("torch.distributed.fsdp") for kind in classes)


def weights_of(model: nn.Module) -> Weights:
    """The model's `state_dict` as arrays."""
    if is_sharded(model):
        raise ValueError("FSDP spreads them over the ranks, and watching never asks other ranks")
    weights = {}
    for key, tensor in model.state_dict().items():
        if isinstance(tensor, Tensor) and not nn.parameter.is_lazy(tensor):
            if tensor.dtype == torch.bfloat16:  # HDF5 has no such type; float32 holds it exactly.
                tensor = tensor.float()
            weights[plain_name(key)] = tensor.detach().cpu().contiguous().numpy()
    return weights
