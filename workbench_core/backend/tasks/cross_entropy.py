"""Cross-entropy that also runs under deterministic algorithms on a GPU."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor


def repeatable_cross_entropy(logits: Tensor, targets: Tensor, **options: Any) -> Tensor:
    """The summed or mean `F.cross_entropy`, for logits that may have a score for each pixel.

    CUDA has no deterministic kernel that adds up the losses of an image. It has one for rows.
    """
    if logits.ndim > 2 and logits.is_cuda and torch.are_deterministic_algorithms_enabled():
        logits, targets = logits.movedim(1, -1).flatten(0, -2), targets.flatten()
    return F.cross_entropy(logits, targets, **options)
