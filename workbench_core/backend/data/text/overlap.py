"""Finds the passages of held-out text that the training text has too."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_MOST_CHECKED = 2**21
"""How many held-out tokens are looked for. All of the training text is searched for them."""
_AT_ONCE = 2**20
_FILTER_BITS = 24
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class Overlap(NamedTuple):
    share: float
    """Of the held-out tokens that were checked, those that lie in a repeated passage."""
    first: int
    """The position of the first such token."""


def find_overlap(
    ids: np.ndarray, train: Sequence[range], held_out: Sequence[range], length: int
) -> Overlap | None:
    """Looks for passages of `length` tokens, a power of two, wherever they start."""
    checked = _evenly_thinned(held_out)
    hashes = [_passage_hashes(ids[part.start : part.stop], length) for part in checked]
    if not sum(map(len, hashes)):
        return None
    wanted = np.unique(np.concatenate(hashes))
    # Most passages can be ruled out by one look-up, which is far quicker than a search.
    may_be_wanted = np.zeros(2**_FILTER_BITS, bool)
    may_be_wanted[wanted >> np.uint64(64 - _FILTER_BITS)] = True
    is_trained_on = np.zeros(len(wanted), bool)
    for part in train:
        for start in part[::_AT_ONCE]:
            stop = min(start + _AT_ONCE + length - 1, part.stop)
            seen = _passage_hashes(ids[start:stop], length)
            seen = seen[may_be_wanted[seen >> np.uint64(64 - _FILTER_BITS)]]
            places = np.minimum(np.searchsorted(wanted, seen), len(wanted) - 1)
            is_trained_on[places[wanted[places] == seen]] = True
    repeated, firsts = 0, []
    for part, own in zip(checked, hashes, strict=True):
        starts = np.flatnonzero(is_trained_on[np.searchsorted(wanted, own)])
        if len(starts):
            repeated += length + int(np.minimum(np.diff(starts), length).sum())
            firsts.append(part.start + int(starts[0]))
    return Overlap(repeated / sum(map(len, checked)), firsts[0]) if firsts else None


def _evenly_thinned(parts: Sequence[range]) -> list[range]:
    total = sum(map(len, parts))
    if total <= _MOST_CHECKED:
        return list(parts)
    size = 2**13
    blocks = [part[start : start + size] for part in parts for start in range(0, len(part), size)]
    return blocks[:: -(-total // _MOST_CHECKED)]


def _passage_hashes(ids: np.ndarray, length: int) -> np.ndarray:
    """A hash of the `length` tokens from each position on, made by joining halves."""
    hashes = ids.astype(np.uint64) + np.uint64(1)
    width = 1
    while width < length:
        first_half = hashes[:-width] * _MULTIPLIER
        hashes = (first_half ^ (first_half >> np.uint64(29))) + hashes[width:]
        width *= 2
    return hashes * _MULTIPLIER
