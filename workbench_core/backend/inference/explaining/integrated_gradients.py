"""Integrated gradients (Sundararajan et al., 2017): each pixel's share in a score."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from workbench_core.spec.protocol.base import Progress

_STEPS = 32
_SMOOTHED_SHARE = 0.1
"""The side of the window that `smoothed` averages over, as a share of the image's."""


def integrated_gradients(
    score: Callable[[Tensor], Tensor],
    image: Tensor,
    blank: Tensor,
    batch_size: int,
    progress: Progress,
) -> Tensor | None:
    """A value for each pixel of a batch of one image, or None if `score` has no gradient.

    The values add up to about what the score gains on the straight way from `blank` to the image.
    """
    evenly = ((torch.arange(_STEPS) + 0.5) / _STEPS).to(image.device, image.dtype).view(-1, 1, 1, 1)
    # Normalised layers react most to the first trace of the image, so the steps begin small.
    shares, lengths = evenly**3, 3 * evenly**2 / _STEPS
    total = torch.zeros_like(image[0])
    for start in range(0, _STEPS, batch_size):
        progress("Taking gradient", start + 1, _STEPS)
        blends = (blank + shares[start : start + batch_size] * (image - blank)).requires_grad_()
        with torch.enable_grad():
            summed = score(blends.clone()).sum()  # The model may overwrite its input.
        if not summed.requires_grad:
            return None
        (gradients,) = torch.autograd.grad(summed, blends, allow_unused=True)
        if gradients is None:
            return None
        total += (gradients * lengths[start : start + batch_size]).sum(dim=0)
    return ((image - blank)[0] * total).sum(dim=0).float()


def smoothed(values: Tensor) -> Tensor:
    """Neighbouring pixels often cancel, so only their local mean can be read."""
    radii = [int(side * _SMOOTHED_SHARE / 2) for side in values.shape]
    window = [2 * radius + 1 for radius in radii]
    return functional.avg_pool2d(values[None], window, stride=1, padding=radii)[0]
