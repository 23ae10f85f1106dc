"""Splits samples that have several tags each, so that every part gets its share of every tag.

This is iterative stratification: the rarest tag's samples are dealt out first, and each later tag
makes up for where its samples have already gone.
"""

import numpy as np

from workbench_core.backend.data import keyed

_UNDEALT = -1


def hold_out_by_tags(samples: np.ndarray, tags: np.ndarray, share: float, seed: int) -> np.ndarray:
    """Picks that share of each tag. A tag's first sample trains, and its second is held out."""
    return _deal(samples, tags, np.array([1 - share, share]), np.array([0, 1]), seed)[1]


def folds_by_tags(samples: np.ndarray, tags: np.ndarray, count: int, seed: int) -> list[np.ndarray]:
    """Folds of about one size, with about as many samples of each tag."""
    return _deal(samples, tags, np.full(count, 1 / count), np.zeros(count), seed)


def _deal(
    samples: np.ndarray, tags: np.ndarray, shares: np.ndarray, turns: np.ndarray, seed: int
) -> list[np.ndarray]:
    """The samples of each part. `turns` is the order in which parts get a tag's first samples."""
    pool = keyed.shuffled(samples, seed, keyed.SPLIT)
    tag_of, rows = np.nonzero(tags[pool].T)
    members_by_tag = np.split(rows, np.flatnonzero(np.diff(tag_of)) + 1)
    parts = np.full(len(pool), _UNDEALT)
    sizes = np.zeros(len(shares), np.int64)
    everyone = np.arange(len(pool))  # The samples without tags come last, and even out the sizes.
    for members in [*sorted(members_by_tag, key=len), everyone]:
        is_dealt = parts[members] != _UNDEALT
        if is_dealt.all():
            continue
        held = np.bincount(parts[members[is_dealt]], minlength=len(shares))
        chosen = _neediest(len(members), held, sizes, shares, turns)
        parts[members[~is_dealt]] = chosen
        sizes += np.bincount(chosen, minlength=len(shares))
    return np.split(pool[np.argsort(parts, kind="stable")], np.cumsum(sizes)[:-1])


def _neediest(
    total: int, held: np.ndarray, sizes: np.ndarray, shares: np.ndarray, turns: np.ndarray
) -> np.ndarray:
    """The part for each of a tag's `total` samples that is not among those `held` already.

    Parts without the tag come first, and then those furthest below their share. A tie goes to the
    part that is smallest for its share.
    """
    most = int(shares.max() * total) + 1
    part, added = np.divmod(np.arange(len(shares) * most), most)
    before = held[part] + added
    fullness = np.where(before == 0, turns[part] - len(shares), (before + 0.5) / shares[part])
    order = np.lexsort(((sizes / shares)[part], fullness))
    return part[order[: total - held.sum()]]
