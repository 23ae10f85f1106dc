"""Keeps recurrent layers out of bf16 autocast on an NVIDIA GPU."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only


def keep_rnns_in_fp32(model: nn.Module) -> None:
    """Autocast runs cuDNN's RNNs in fp16 even under bf16, where no scaler protects gradients."""
    for layer in model.modules():
        if isinstance(layer, nn.RNNBase):
            layer.forward = partial(run_in_fp32, layer)


def run_in_fp32(layer: nn.RNNBase, *arguments: Any, **keywords: Any) -> Any:
    def widened(tensor: Tensor) -> Tensor:
        return tensor.float() if tensor.is_floating_point() else tensor

    arguments, keywords = tree_map_only(Tensor, widened, (arguments, keywords))
    with torch.autocast("cuda", enabled=False):
        return type(layer).forward(layer, *arguments, **keywords)
