"""Pastes a box of one image into another, and mixes their labels by area."""

import numpy as np
from torch import Tensor

from workbench_core.backend.data import keyed
from workbench_core.backend.tricks.mixing import Mixing
from workbench_core.spec.catalog import trick_options as declared


def cutmix(
    inputs: Tensor, labels: Tensor, draws: np.random.Generator, alpha: float
) -> tuple[Tensor, Tensor, float]:
    """Paste a box of its neighbour, at most half the area, into each image."""
    share = draws.beta(alpha, alpha)
    height, width = inputs.shape[2:]
    tall, wide = (int(side * min(share, 1 - share) ** 0.5) for side in (height, width))
    top, left = draws.integers(height - tall + 1), draws.integers(width - wide + 1)
    box = ..., slice(top, top + tall), slice(left, left + wide)
    inputs = inputs.clone()
    inputs[box] = inputs[box].roll(1, 0)
    share = tall * wide / (height * width)  # Of the box as it was cut, not as it was drawn.
    return inputs, labels.lerp(labels.roll(1, 0), share), share


class Cutmix(Mixing[declared.Cutmix]):
    mix, salt = staticmethod(cutmix), keyed.CUTMIX

    def unsupported_reason(self) -> str | None:
        return None if len(self.task.dataset.shape) == 3 else "CutMix needs images. Use mixup."
