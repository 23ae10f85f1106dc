"""What a model needs, besides its tensors, to take over pretrained weights.

Exported scripts hold copies of these functions.
"""

import math

import torch
from torch import Tensor, nn


def resize_positions(table: Tensor, count: int) -> Tensor:
    """A vision transformer's position embeddings, interpolated for `count` tokens.

    The patches form a square grid. The tokens before them, such as the class token, are kept.
    A table that is no such grid comes back as it is.
    """
    side, new_side = math.isqrt(table.shape[1]), math.isqrt(count)
    leading = table.shape[1] - side**2
    if leading != count - new_side**2:
        return table
    grid = table[:, leading:].mT.reshape(1, -1, side, side).float()
    grid = nn.functional.interpolate(grid, new_side, mode="bicubic", align_corners=True)
    return torch.cat([table[:, :leading], grid.flatten(2).mT.to(table.dtype)], dim=1)


def freeze_batch_norm(model: nn.Module, eps: float) -> None:
    """Fixes every BatchNorm, whose statistics a detector's small batches would ruin."""
    from torchvision.ops import FrozenBatchNorm2d

    for path, layer in list(model.named_modules()):
        if isinstance(layer, nn.BatchNorm2d):
            model.set_submodule(path, FrozenBatchNorm2d(layer.num_features, eps))
