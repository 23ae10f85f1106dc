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


def freeze_batch_norm(model: nn.Module, eps: float | None) -> int:
    """Fixes each BatchNorm2d, which a detector's small batches would ruin. Returns their number.

    `eps` replaces each layer's own, unless it is None.
    """
    from torchvision.ops import FrozenBatchNorm2d

    count = 0
    for path, layer in list(model.named_modules()):
        if type(layer) is nn.BatchNorm2d and layer.track_running_stats:
            frozen = FrozenBatchNorm2d(layer.num_features, layer.eps if eps is None else eps)
            frozen.load_state_dict(layer.state_dict(), strict=False)  # It may have no weights.
            model.set_submodule(path, frozen)
            count += 1
    return count
