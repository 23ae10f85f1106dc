"""A segmentation model's scores on each class, from its counts of pixels."""

from collections.abc import Sequence

import numpy as np

from workbench_core.spec.protocol.inference import Bounds, Breakdown, BreakdownRow
from workbench_core.studies.evaluation.class_intervals import jackknife_share_bounds

_TITLES = {"iou": "IoU", "precision": "Precision", "recall": "Recall"}


def score_overlaps(
    names: Sequence[str],
    intersection: np.ndarray,
    union: np.ndarray,
    true: np.ndarray,
    groups: np.ndarray,
) -> Breakdown:
    """The counts of pixels have a row for each image, and a column for each class."""
    wholes = {"iou": union, "precision": union - true + intersection, "recall": true}
    rows = []
    for number, name in enumerate(names):
        scores = {}
        intervals = {}
        for score, whole in wholes.items():
            scores[score], intervals[score] = _share(
                intersection[:, number], whole[:, number], groups
            )
        images = int(np.count_nonzero(true[:, number]))
        rows.append(BreakdownRow(name=name, scores=scores, intervals=intervals, support=images))
    return Breakdown(noun="Class", titles=_TITLES, counted="Images", rows=rows)


def _share(part: np.ndarray, whole: np.ndarray, groups: np.ndarray) -> tuple[float | None, Bounds]:
    if not whole.any():
        return None, Bounds(low=None, high=None)
    share = float(part.sum() / whole.sum())
    remaining = whole.sum() - whole
    without_each = (part.sum() - part) / np.where(remaining > 0, remaining, np.nan)
    return share, jackknife_share_bounds(share, without_each, groups, whole)
