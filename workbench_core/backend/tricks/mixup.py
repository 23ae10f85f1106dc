"""Blends pairs of samples, and their labels in the same proportion."""

import numpy as np
from torch import Tensor

from workbench_core.backend.data import keyed
from workbench_core.backend.tricks.mixing import Mixing
from workbench_core.spec.catalog import trick_options as declared


def mixup(
    inputs: Tensor, labels: Tensor, draws: np.random.Generator, alpha: float
) -> tuple[Tensor, Tensor, float]:
    """Blend some of its neighbour, at most half, into each sample."""
    share = draws.beta(alpha, alpha)
    share = min(share, 1 - share)
    return inputs.lerp(inputs.roll(1, 0), share), labels.lerp(labels.roll(1, 0), share), share


class Mixup(Mixing[declared.Mixup]):
    mix, salt = staticmethod(mixup), keyed.MIXUP
