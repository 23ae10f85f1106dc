"""Blends pairs of samples, and their labels in the same proportion."""

import numpy as np
from torch import Tensor

from workbench_core.catalog import trick_options as declared
from workbench_core.data import keyed
from workbench_core.tricks.mixing import Mixing


def mixup(
    inputs: Tensor, labels: Tensor, draws: np.random.Generator, alpha: float
) -> tuple[Tensor, Tensor, float]:
    """Blend some of its neighbour, at most half, into each sample."""
    share = draws.beta(alpha, alpha)
    share = min(share, 1 - share)
    return inputs.lerp(inputs.roll(1, 0), share), labels.lerp(labels.roll(1, 0), share), share


class Mixup(Mixing[declared.Mixup]):
    mix, salt = staticmethod(mixup), keyed.MIXUP
