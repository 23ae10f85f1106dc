"""A multi-label model's scores on each label, with their intervals."""

from collections.abc import Sequence

import numpy as np

from workbench_core.spec.protocol.inference import Bounds, LabelScore
from workbench_core.studies.evaluation.average_precision import Ranking
from workbench_core.studies.evaluation.class_intervals import Shares, f1_of_overlap, share_bounds


def score_labels(
    names: Sequence[str], tags: np.ndarray, logits: np.ndarray, groups: np.ndarray
) -> list[LabelScore]:
    """The arrays have a row for each sample. A label is predicted where its logit is above 0."""
    groups = np.unique(groups, return_inverse=True)[1]
    return [
        _score_label(name, tags[:, label], logits[:, label], groups)
        for label, name in enumerate(names)
    ]


def _score_label(name: str, has: np.ndarray, logits: np.ndarray, groups: np.ndarray) -> LabelScore:
    predicted = logits > 0

    def hits_among(chosen: np.ndarray) -> Shares:
        one_class = np.zeros(np.count_nonzero(chosen), np.int64)
        return Shares.count(one_class, groups[chosen], (has & predicted)[chosen], 1)

    precision, recall, overlap = hits_among(predicted), hits_among(has), hits_among(has | predicted)
    ap = None
    ap_bounds = Bounds(low=None, high=None)
    if has.any():
        ranking = Ranking(has, logits)
        ap = ranking.average_precision
        ap_bounds = _bounds(_ap_bounds(ranking, groups, len(np.unique(groups[has]))))
    return LabelScore(
        name=name,
        ap=ap,
        precision=float(precision.shares[0]),
        recall=float(recall.shares[0]),
        f1=float(f1_of_overlap(overlap.shares)[0]),
        support=np.count_nonzero(has),
        intervals={
            "ap": ap_bounds,
            "precision": _bounds(precision.bounds),
            "recall": _bounds(recall.bounds),
            "f1": _bounds(f1_of_overlap(overlap.bounds)),
        },
    )


def _ap_bounds(ranking: Ranking, groups: np.ndarray, groups_with_positives: int) -> np.ndarray:
    """Treats AP as a share of as many trials as would have the jackknife's variance.

    A few positives that all rank well show no variance. So there are at most as many trials as
    there are groups with a positive.
    """
    ap = min(ranking.average_precision, 1)
    trials = float(groups_with_positives)
    if ranking.support > 1:
        without_each = ranking.without_each()
        variance = np.square(np.bincount(groups, without_each - without_each.mean())).sum()
        if variance * trials > ap * (1 - ap) > 0:
            trials = ap * (1 - ap) / variance
    return share_bounds(np.array([ap]), np.array([trials]))


def _bounds(ends: np.ndarray) -> Bounds:
    low, high = ends[:, 0].tolist()
    return Bounds(low=low, high=high)
