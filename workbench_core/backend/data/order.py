"""The order in which samples are visited. It is the same for every loader and rank count."""

import numpy as np

from workbench_core.backend.data import keyed


def epoch_order(samples: np.ndarray, seed: int, epoch: int) -> np.ndarray:
    """The samples in the order that an epoch visits them."""
    return keyed.shuffled(samples, seed, keyed.ORDER, epoch)


def round_at(epoch: int, consumed: int, size: int, rounds_per_epoch: int) -> int:
    """The round of a step that begins after `consumed` of an epoch's `size` draws.

    A round has an order and an augmentation of its own. Usually it is a whole epoch.
    """
    return epoch * rounds_per_epoch + consumed * rounds_per_epoch // size


def order_by_chances(
    samples: np.ndarray, groups: np.ndarray, chances: np.ndarray, count: int, seed: int, epoch: int
) -> np.ndarray:
    """An order of `count` draws from the samples, each of which has a group and a chance.

    The samples lie along a line, group by group, each as wide as its chance. The draws are evenly
    spaced on it, so every group and every sample comes within one draw of its due.
    """
    line = np.lexsort((keyed.uniform(samples, seed, keyed.BALANCE, epoch, 0), groups))
    ends = np.cumsum(chances[line])
    offset = keyed.uniform(np.zeros(1), seed, keyed.BALANCE, epoch, 1)
    points = (np.arange(count) + offset) * ends[-1] / count
    drawn = samples[line[np.searchsorted(ends[:-1], points, side="right")]]
    return drawn[keyed.shuffled(np.arange(count), seed, keyed.ORDER, epoch)]


def evenly_spaced(count: int, most: int) -> list[int]:
    """Up to `most` distinct indices below `count`, with the first and the last among them."""
    return np.unique(np.linspace(0, count - 1, most).astype(int)).tolist()


def in_batches(samples: np.ndarray, size: int) -> list[np.ndarray]:
    """Consecutive batches of `size` samples. The last may be smaller."""
    return np.split(samples, range(size, len(samples), size))
