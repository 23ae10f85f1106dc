"""Holds out a validation split and takes a share, class by class."""

import numpy as np

from workbench_core.backend.data import keyed


def _by_class(samples: np.ndarray, labels: np.ndarray, *keys: int) -> list[np.ndarray]:
    pool = keyed.shuffled(samples, *keys)
    pool = pool[np.argsort(labels[pool], kind="stable")]
    return np.split(pool, np.flatnonzero(np.diff(labels[pool])) + 1)


def hold_out(samples: np.ndarray, labels: np.ndarray, share: float, seed: int) -> np.ndarray:
    """The same share of each class: at least one sample, but never a class's last."""
    classes = _by_class(samples, labels, seed, keyed.SPLIT)
    return np.concatenate([c[: min(max(round(share * len(c)), 1), len(c) - 1)] for c in classes])


def hold_out_groups(
    samples: np.ndarray, labels: np.ndarray, groups: np.ndarray, share: float, seed: int
) -> np.ndarray:
    """Whole groups, taken in random order while they bring each class nearer its share."""
    members = dict(enumerate(_by_class(samples, groups, seed, keyed.SPLIT)))
    totals = np.bincount(labels[samples])
    held, taken, spare = np.zeros(len(totals)), [], []
    for group in keyed.shuffled(np.arange(len(members)), seed, keyed.SPLIT):
        classes, counts = np.unique(labels[members[group]], return_counts=True)
        wanted, after = share * totals[classes], held[classes] + counts
        if (after < totals[classes]).all():  # Training keeps some of every class.
            if np.abs(after - wanted).sum() < np.abs(held[classes] - wanted).sum():
                held[classes] = after
                taken.append(members[group])
            else:
                spare.append(members[group])
    return np.concatenate(taken) if taken else min(spare, key=len, default=samples[:0])


def take_share(samples: np.ndarray, labels: np.ndarray, share: float, seed: int) -> np.ndarray:
    """The same share of each class. A smaller share is a subset of a larger one."""
    classes = _by_class(samples, labels, seed, keyed.SHARE)
    return np.sort(np.concatenate([c[: max(round(share * len(c)), 1)] for c in classes]))
