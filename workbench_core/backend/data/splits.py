"""Names the splits, holds out a validation split or a fold, and takes a share of the rest."""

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


def stratified_folds(
    samples: np.ndarray, labels: np.ndarray, count: int, seed: int
) -> list[np.ndarray]:
    """Deals the samples out class by class. Folds differ by at most one sample of any class."""
    by_class = np.concatenate(_shuffled_by_label(samples, labels, seed, keyed.SPLIT))
    return [by_class[fold::count] for fold in range(count)]


def grouped_folds(
    samples: np.ndarray, labels: np.ndarray, groups: np.ndarray, count: int, seed: int
) -> list[np.ndarray]:
    """Gives each group to the fold that has the least of its classes. Needs `count` groups.

    Large groups go first, so that the small ones can even the folds out. That order is partly
    random, or every seed would give the same folds whenever no two groups are of one size.
    """
    members = _shuffled_by_label(samples, groups, seed, keyed.SPLIT)
    jitter = 1 + keyed.uniform(np.arange(len(members)), seed, keyed.SPLIT)
    totals = np.bincount(labels[samples])
    shares = np.zeros((count, len(totals)))
    sizes = np.zeros(count, np.int64)
    folds: list[list[np.ndarray]] = [[] for _ in range(count)]
    for group in np.argsort(-jitter * [len(each) for each in members], kind="stable"):
        classes, counts = np.unique(labels[members[group]], return_counts=True)
        added = counts / totals[classes]
        crowding = (shares[:, classes] * added).sum(axis=1)
        fold = np.lexsort((sizes, crowding))[0]  # A tie goes to the smallest fold.
        shares[fold, classes] += added
        sizes[fold] += len(members[group])
        folds[fold].append(members[group])
    return [np.concatenate(fold) for fold in folds]


def take_share(samples: np.ndarray, labels: np.ndarray, share: float, seed: int) -> np.ndarray:
    """Picks the same share of each class. A smaller share is a subset of a larger one."""
    classes = _shuffled_by_label(samples, labels, seed, keyed.SHARE)
    kept = [members[: max(round(share * len(members)), 1)] for members in classes]
    return np.sort(np.concatenate(kept))
