"""A multi-label model's scores on each label, and the intervals of their means."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from workbench_core.spec.protocol.inference import Bounds, LabelScore
from workbench_core.studies.evaluation.average_precision import Ranking
from workbench_core.studies.evaluation.class_intervals import (
    Shares,
    as_bounds,
    f1_of_overlap,
    jackknife_bounds,
    share_bounds,
)


class LabelScores(NamedTuple):
    """What `evaluate` adds to the metrics of a task whose samples can have several labels."""

    labels: list[LabelScore]
    intervals: dict[str, Bounds]
    """The intervals of the metrics that are means over labels, which allow for rare labels."""


class _AveragePrecisions(NamedTuple):
    """The AP of each label that has a positive."""

    scores: np.ndarray
    bounds: np.ndarray
    """A row of lower bounds, and one of upper bounds."""
    bounds_of_mean: tuple[float, float]


def score_labels(
    names: Sequence[str], tags: np.ndarray, logits: np.ndarray, groups: np.ndarray
) -> LabelScores:
    """The arrays have a row for each sample. A label is predicted where its logit is above 0."""
    groups = np.unique(groups, return_inverse=True)[1]
    predicted = logits > 0
    occurs = tags.any(axis=0)

    def hits_among(chosen: np.ndarray) -> Shares:
        rows, labels = np.nonzero(chosen)
        hits = tags[rows, labels] & predicted[rows, labels]
        return Shares.count(labels, groups[rows], hits, len(names))

    precision = hits_among(predicted)
    recall = hits_among(tags)
    overlap = hits_among((tags | predicted) & occurs)
    f1_bounds = f1_of_overlap(overlap.bounds)
    labels = [
        LabelScore(
            name=name,
            ap=None,
            precision=float(precision.shares[label]),
            recall=float(recall.shares[label]),
            f1=float(f1_of_overlap(overlap.shares[label])),
            support=int(recall.trials[label]),
            intervals={
                "ap": Bounds(low=None, high=None),
                "precision": as_bounds(*precision.bounds[:, label]),
                "recall": as_bounds(*recall.bounds[:, label]),
                "f1": as_bounds(*f1_bounds[:, label]),
            },
        )
        for label, name in enumerate(names)
    ]
    if not occurs.any():
        return LabelScores(labels, {})
    aps = _average_precisions(tags[:, occurs], logits[:, occurs], groups)
    for label, ap, bounds in zip(np.flatnonzero(occurs), aps.scores, aps.bounds.T, strict=True):
        intervals = labels[label].intervals | {"ap": as_bounds(*bounds)}
        labels[label] = labels[label].model_copy(update={"ap": float(ap), "intervals": intervals})
    means = {
        "map": as_bounds(*aps.bounds_of_mean),
        "macro_f1": as_bounds(*overlap.bounds_of_mean(f1_of_overlap)),
    }
    return LabelScores(labels, means)


def _average_precisions(
    tags: np.ndarray, logits: np.ndarray, groups: np.ndarray
) -> _AveragePrecisions:
    """Each AP is treated as a share of as many trials as would have its jackknife variance.

    A few positives that all rank well show no variance. So there are at most as many trials as
    there are groups with a positive.
    """
    count = tags.shape[1]
    scores, variances, trials = np.zeros((3, count))
    by_group = np.zeros(groups.max() + 1)
    for label, has in enumerate(tags.T):
        ranking = Ranking(has, logits[:, label])
        scores[label] = ap = min(ranking.average_precision, 1)
        changes = np.bincount(groups, np.nan_to_num(ranking.without_each() - ap))
        by_group += changes / count
        variances[label] = np.square(changes - changes.mean()).sum()
        trials[label] = len(np.unique(groups[has]))
        if variances[label] * trials[label] > ap * (1 - ap) > 0:
            trials[label] = ap * (1 - ap) / variances[label]
    bounds = share_bounds(scores, trials)
    spreads = np.sqrt(variances) / count
    of_mean = jackknife_bounds(scores, bounds, spreads, by_group, np.bincount(groups))
    return _AveragePrecisions(scores, bounds, of_mean)
