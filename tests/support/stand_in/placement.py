"""Where each tensor is said to be. The note is kept on its storage, which all its views share."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch._C._functorch import get_unwrapped, is_functorch_wrapped_tensor
from torch.utils._mode_utils import no_dispatch


@dataclass
class Placement:
    device: int | None = None
    """The number of the CUDA device, or None for the host."""
    pinned: bool = False
    written_by: object = None
    """The queued `Work` that last wrote this memory."""
    read_by: object = None
    """The queued `Work` that last copied this pinned memory to a device."""


def placement(tensor: Tensor) -> Placement:
    while is_functorch_wrapped_tensor(tensor):
        tensor = get_unwrapped(tensor)
    with torch._C.DisableTorchFunction():
        if tensor.is_sparse:
            with no_dispatch():
                tensor = tensor._values()
        storage = tensor.untyped_storage()
    if not hasattr(storage, "placement"):
        storage.placement = Placement()
    return storage.placement


def device_of(tensor: Tensor) -> int | None:
    return placement(tensor).device


def device_name(device: int | None) -> str:
    return "cpu" if device is None else f"cuda:{device}"


def tensors_in(*values) -> list[Tensor]:
    """The tensors among these values, and inside their lists, tuples and dicts."""
    found = []
    for value in values:
        if isinstance(value, Tensor):
            found.append(value)
        elif isinstance(value, list | tuple):
            found += tensors_in(*value)
        elif isinstance(value, dict):
            found += tensors_in(*value.values())
    return found
