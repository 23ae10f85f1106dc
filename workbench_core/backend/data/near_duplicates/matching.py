"""Finds which of some images are copies of which others, from their miniatures.

In data such as product photographs, different things look much alike. So a copy must also be far
closer to its original than to the images that merely resemble it, which are called its rivals.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from workbench_core.backend.data.near_duplicates.comparison import outlines, similarities

CANDIDATES = 3
"""How many of an image's nearest neighbours by outline are compared with it in detail."""
_NEIGHBOURS = 10
_RIVALS = 3
"""The furthest of those neighbours are its rivals."""
_QUERIES_AT_ONCE = 128
_LEAST_OUTLINE = 0.5
_LEAST_SIMILARITY = 0.9
_CERTAIN_SIMILARITY = 0.997
"""From here on rivals do not count, since they may be further copies."""
_OUTLINE_RATIO = 0.07
_DETAIL_RATIO = 0.08
"""A copy's distance from its original is at most this share of its distance from its rivals."""


class Match(NamedTuple):
    """A copy and its original, by their positions among the queries and the references."""

    query: int
    reference: int
    similarity: float
    mirrored: bool


class _Neighbours(NamedTuple):
    """Each array has a row for each query, with its nearest reference first."""

    references: np.ndarray
    closeness: np.ndarray
    mirrored: np.ndarray


def find_matches(
    queries: np.ndarray, references: np.ndarray, on_progress: Callable[[int], None]
) -> Iterator[Match]:
    """Both are stacks of miniatures. `on_progress` is told how many queries are done."""
    reference_outlines, _ = outlines(references)
    for start in range(0, len(queries), _QUERIES_AT_ONCE):
        on_progress(start)
        block = queries[start : start + _QUERIES_AT_ONCE]
        for match in _confirmed(block, references, _neighbours(block, reference_outlines)):
            yield match._replace(query=start + match.query)


def _neighbours(queries: np.ndarray, reference_outlines: Tensor) -> _Neighbours:
    upright, mirrored = (each @ reference_outlines.T for each in outlines(queries))
    count = min(_NEIGHBOURS, len(reference_outlines))
    closeness, nearest = torch.maximum(upright, mirrored, out=mirrored).topk(count)
    is_mirrored = closeness > upright.gather(1, nearest)
    return _Neighbours(nearest.numpy(), closeness.numpy(), is_mirrored.numpy())


def _confirmed(queries: np.ndarray, references: np.ndarray, near: _Neighbours) -> Iterator[Match]:
    def compare(rows: np.ndarray, ranks: np.ndarray) -> np.ndarray:
        if not len(rows):
            return np.zeros(0)
        is_mirrored = near.mirrored[rows, ranks][:, None, None]
        turned = np.where(is_mirrored, queries[rows, :, ::-1], queries[rows])
        return similarities(references[near.references[rows, ranks]], turned)

    rows, ranks = np.nonzero(near.closeness[:, :CANDIDATES] >= _LEAST_OUTLINE)
    similarity = compare(rows, ranks)
    is_alike = similarity >= _LEAST_SIMILARITY
    rows, ranks, similarity = rows[is_alike], ranks[is_alike], similarity[is_alike]

    count = near.closeness.shape[1]
    rival_outline, rival_detail = np.zeros((2, len(queries)))
    contested = np.unique(rows)
    for rank in range(max(count - _RIVALS, CANDIDATES), count):
        rival_outline = near.closeness[:, rank]
        detail = compare(contested, np.full(len(contested), rank))
        rival_detail[contested] = np.maximum(rival_detail[contested], detail)
    is_copy = (
        (similarity >= _CERTAIN_SIMILARITY)
        | (1 - near.closeness[rows, ranks] <= _OUTLINE_RATIO * (1 - rival_outline[rows]))
        | (1 - similarity <= _DETAIL_RATIO * (1 - rival_detail[rows]))
    )
    for row, rank, value in zip(rows[is_copy], ranks[is_copy], similarity[is_copy], strict=True):
        reference, is_mirrored = int(near.references[row, rank]), bool(near.mirrored[row, rank])
        yield Match(int(row), reference, min(float(value), 1.0), is_mirrored)
