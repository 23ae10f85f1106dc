"""Measures how far two sets of images lie apart, without downloading a pretrained network.

The measure is the Fréchet distance, as in FID, but on the features of a fixed random network.
"""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from workbench_core.backend.data import keyed
from workbench_core.backend.tasks.metrics import Metric

_CHANNELS = (16, 32, 32)
"""The output channels of the random network's convolutions."""
_INPUT_SIDE = 32


def keyed_normal(samples: np.ndarray, count: int, *keys: int) -> Tensor:
    """`count` standard normal numbers for each sample. They depend only on it and the keys."""
    indices = samples[:, None].astype(np.int64) * count + np.arange(count)
    uniform = torch.from_numpy(keyed.uniform(indices, *keys)).clamp(min=1e-12)
    return torch.special.ndtri(uniform).float()


@cache
def random_kernels(image_channels: int) -> list[np.ndarray]:
    """The random network's 3x3 kernels, with He initialisation."""
    kernels = []
    for layer, (in_channels, out_channels) in enumerate(pairwise((image_channels, *_CHANNELS))):
        fan_in = 9 * in_channels
        values = keyed_normal(np.arange(out_channels), fan_in, layer).numpy()
        kernel = values.reshape(out_channels, in_channels, 3, 3)
        kernels.append(kernel * np.float32(2 / fan_in) ** 0.5)
    return kernels


def features_of(images: Tensor) -> np.ndarray:
    """128 features for each image, whose pixels lie between 0 and 1.

    They are computed on the CPU, so that runs on different devices can be compared.
    """
    with torch.autocast("cpu", enabled=False):
        x = functional.adaptive_avg_pool2d(images.float().cpu().contiguous(), _INPUT_SIDE) * 2 - 1
        for kernel in random_kernels(x.shape[1]):
            x = functional.conv2d(x, torch.from_numpy(kernel), stride=2, padding=1).relu()
        return functional.adaptive_avg_pool2d(x, 2).flatten(1).numpy()


def frechet_distance(first: np.ndarray, second: np.ndarray) -> float:
    """The squared Fréchet distance between Gaussians fitted to two tables of features."""
    if not (np.isfinite(first).all() and np.isfinite(second).all()):
        return float("nan")
    mean_a, a = _mean_and_deviations(first)
    mean_b, b = _mean_and_deviations(second)
    # This is the trace of the square root of the covariances' product. Unlike a matrix square
    # root, it stays accurate when there are fewer samples than features.
    root_a = np.asarray(np.linalg.qr(a, "r"))
    root_b = np.asarray(np.linalg.qr(b, "r"))
    shared = np.linalg.norm(root_a @ root_b.T, "nuc")
    between_means = np.square(mean_a - mean_b).sum()
    return float(between_means + np.square(a).sum() + np.square(b).sum() - 2 * shared)


@dataclass(frozen=True)
class FrechetDistance(Metric):
    """The distance as a metric, where each sample brings a real image and a generated one."""

    real: np.ndarray
    fake: np.ndarray

    def score(self, rows: np.ndarray) -> float:
        return frechet_distance(self.real[rows], self.fake[rows])

    def influence(self, rows: np.ndarray) -> np.ndarray:
        """The derivative of `frechet_distance` with respect to each sample's weight."""
        if not (np.isfinite(self.real).all() and np.isfinite(self.fake).all()):
            return np.zeros(len(rows))
        mean_a, a = _mean_and_deviations(self.real[rows])
        mean_b, b = _mean_and_deviations(self.fake[rows])
        basis_a, root_a = np.linalg.qr(a)
        basis_b, root_b = np.linalg.qr(b)
        left, singular_values, right = np.linalg.svd(root_a @ root_b.T)
        # Each sample's part in the two traces, and in twice the nuclear norm.
        own = (np.square(a) + np.square(b)).sum(axis=1)
        shared = (np.square(basis_a @ left) + np.square(basis_b @ right.T)) @ singular_values
        between_means = 2 * (len(rows) - 1) ** 0.5 * (a - b) @ (mean_a - mean_b)
        return between_means + (len(rows) - 1) * (own - shared)


def _mean_and_deviations(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The deviations are scaled so that `deviations.T @ deviations` is the covariance."""
    mean = features.mean(axis=0, dtype=np.float64)
    return mean, (features - mean) / max(len(features) - 1, 1) ** 0.5
