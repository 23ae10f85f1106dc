"""The order in which samples are visited. It is the same for every loader and rank count."""

import numpy as np

from workbench_core.backend.data import keyed


def epoch_order(samples: np.ndarray, seed: int, epoch: int) -> np.ndarray:
    """The samples in the order that an epoch visits them."""
    return keyed.shuffled(samples, seed, keyed.ORDER, epoch)


def evenly_spaced(count: int, most: int) -> list[int]:
    """Up to `most` distinct indices below `count`, with the first and the last among them."""
    return np.unique(np.linspace(0, count - 1, most).astype(int)).tolist()


def in_batches(samples: np.ndarray, size: int) -> list[np.ndarray]:
    """Consecutive batches of `size` samples. The last may be smaller."""
    return np.split(samples, range(size, len(samples), size))
