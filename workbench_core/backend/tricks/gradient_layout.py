"""Keeps the gradient of a ReLU in channels_last where a Flatten follows it.

Flatten hands its gradient back channels first. A CPU's ReLU then meets two layouts, cannot use
vector instructions, and takes seven times as long as copying the gradient first does. Its result
has the layout of its output either way, so no number changes.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn


def match_gradient_layouts(model: nn.Module) -> None:
    """Hooks each ReLU that is listed just before a Flatten. A wrong guess does no harm."""
    for layer, following in pairwise(model.modules()):
        if type(layer) is nn.ReLU and isinstance(following, nn.Flatten):
            layer.register_forward_hook(_watch_output)


def _watch_output(layer: nn.Module, inputs: object, output: Tensor) -> None:
    if torch.compiler.is_compiling():  # The compiler chooses its own layouts.
        return
    strides = output.stride()
    # Where two strides are equal, the gradient's layout would have a say in the result's.
    is_channels_last = len(strides) == 4 and strides[1] == 1 and len(set(strides)) == 4
    if is_channels_last and output.requires_grad:
        output.register_hook(_to_channels_last)


def _to_channels_last(gradient: Tensor | None) -> Tensor | None:
    if gradient is None:
        return None
    return gradient.movedim(1, -1).contiguous().movedim(-1, 1)  # vmap refuses a memory_format.
