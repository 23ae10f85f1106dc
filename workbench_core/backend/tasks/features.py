"""How far two sets of images lie apart, with no pretrained network and so no download.

It is the Fréchet distance, as in FID, but between the features of a fixed, random network.
"""

from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from workbench_core.backend.data import keyed

_WIDTHS, _SIDE = (16, 32, 32), 32


def normal(samples: np.ndarray, count: int, *keys: int) -> Tensor:
    """`count` standard normal numbers for each sample, which depend only on it and the keys."""
    places = samples[:, None].astype(np.int64) * count + np.arange(count)
    return torch.special.ndtri(
        torch.from_numpy(keyed.uniform(places, *keys)).clamp(min=1e-12)
    ).float()


@cache
def _kernels(channels: int) -> list[np.ndarray]:
    return [
        normal(np.arange(after), 9 * before, layer).numpy().reshape(after, before, 3, 3)
        * np.float32(2 / (9 * before)) ** 0.5
        for layer, (before, after) in enumerate(zip((channels, *_WIDTHS), _WIDTHS, strict=False))
    ]


def features_of(images: Tensor) -> np.ndarray:
    """128 numbers for each image of pixels in 0 to 1. On the CPU, so all devices agree."""
    with torch.autocast("cpu", enabled=False):
        x = functional.adaptive_avg_pool2d(images.float().cpu().contiguous(), _SIDE) * 2 - 1
        for kernel in _kernels(x.shape[1]):
            x = functional.conv2d(x, torch.from_numpy(kernel), stride=2, padding=1).relu()
        return functional.adaptive_avg_pool2d(x, 2).flatten(1).numpy()


def frechet_distance(first: np.ndarray, second: np.ndarray) -> float:
    if not (np.isfinite(first).all() and np.isfinite(second).all()):
        return float("nan")
    means = [each.mean(axis=0, dtype=np.float64) for each in (first, second)]
    a, b = (
        (x - mean) / max(len(x) - 1, 1) ** 0.5
        for x, mean in zip((first, second), means, strict=True)
    )
    small, other = (np.asarray(np.linalg.qr(each, "r")) for each in (a, b))
    # The trace of the root of the covariances' product, which stays sound at any rank.
    shared = np.linalg.norm(small @ other.T, "nuc")
    return float(
        np.square(means[0] - means[1]).sum() + np.square(a).sum() + np.square(b).sum() - 2 * shared
    )
