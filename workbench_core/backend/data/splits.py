"""Names the splits, holds out a validation split, and takes a share of the training split."""

import re

import numpy as np

from workbench_core.backend.data import keyed

TRAIN, VAL, TEST = range(3)
SPLITS = ("train", "val", "test")
_SPLIT_WORDS = {
    "train": TRAIN,
    "training": TRAIN,
    "val": VAL,
    "valid": VAL,
    "validation": VAL,
    "dev": VAL,
    "test": TEST,
    "testing": TEST,
}


def split_named(word: str) -> int | None:
    """The split that a word such as `Training` or `dev` names, if it names one."""
    return _SPLIT_WORDS.get(word.strip().lower())


def split_within(*names: str) -> int | None:
    """The split that names such as `instances_val2017` mention, if they mention exactly one."""
    words = (word for name in names for word in re.split(r"[\W\d_]+", name))
    splits = set(map(split_named, words)) - {None}
    return splits.pop() if len(splits) == 1 else None


def _shuffled_by_label(samples: np.ndarray, labels: np.ndarray, *keys: int) -> list[np.ndarray]:
    """The samples of each label that occurs, in random order."""
    pool = keyed.shuffled(samples, *keys)
    pool = pool[np.argsort(labels[pool], kind="stable")]
    return np.split(pool, np.flatnonzero(np.diff(labels[pool])) + 1)


def hold_out(samples: np.ndarray, labels: np.ndarray, share: float, seed: int) -> np.ndarray:
    """Picks the same share of each class: at least one sample, but never all of a class."""
    held = []
    for members in _shuffled_by_label(samples, labels, seed, keyed.SPLIT):
        wanted = max(round(share * len(members)), 1)
        held.append(members[: min(wanted, len(members) - 1)])
    return np.concatenate(held)


def hold_out_groups(
    samples: np.ndarray, labels: np.ndarray, groups: np.ndarray, share: float, seed: int
) -> np.ndarray:
    """Picks whole groups in random order, as long as they bring the classes nearer their share.

    If no group does, it picks the smallest one that training can spare.
    """
    members = _shuffled_by_label(samples, groups, seed, keyed.SPLIT)
    totals = np.bincount(labels[samples])
    held = np.zeros(len(totals))
    taken, spare = [], []
    for group in keyed.shuffled(np.arange(len(members)), seed, keyed.SPLIT):
        classes, counts = np.unique(labels[members[group]], return_counts=True)
        wanted = share * totals[classes]
        with_group = held[classes] + counts
        if (with_group >= totals[classes]).any():
            continue  # Training must keep some of every class.
        if np.abs(with_group - wanted).sum() < np.abs(held[classes] - wanted).sum():
            held[classes] = with_group
            taken.append(members[group])
        else:
            spare.append(members[group])
    if taken:
        return np.concatenate(taken)
    return min(spare, key=len, default=samples[:0])


def take_share(samples: np.ndarray, labels: np.ndarray, share: float, seed: int) -> np.ndarray:
    """Picks the same share of each class. A smaller share is a subset of a larger one."""
    classes = _shuffled_by_label(samples, labels, seed, keyed.SHARE)
    kept = [members[: max(round(share * len(members)), 1)] for members in classes]
    return np.sort(np.concatenate(kept))
