"""A segmentation model's scores on each class, and their intervals."""

import numpy as np
import pytest
import torch
from sklearn import metrics

from workbench_core.backend.data.targets.base import IGNORED
from workbench_core.backend.tasks.segmentation import overlap_counts
from workbench_core.studies.evaluation.overlaps import score_overlaps


def test_the_scores_are_scikit_learns_on_the_pixels_that_count():
    rng = np.random.default_rng(0)
    true = rng.choice([IGNORED, 0, 1, 2], (6, 8, 8))
    predicted = np.where(rng.random(true.shape) < 0.6, true.clip(0), rng.choice([0, 3], true.shape))
    counts = overlap_counts(torch.tensor(predicted), torch.tensor(true), 5)
    rows = score_overlaps(list("abcde"), *counts.transpose(1, 0, 2), np.arange(6)).rows
    pixels = (true[true != IGNORED], predicted[true != IGNORED])
    references = {
        "iou": metrics.jaccard_score,
        "precision": metrics.precision_score,
        "recall": metrics.recall_score,
    }
    for name, reference in references.items():
        theirs = reference(*pixels, labels=[0, 1, 2], average=None)
        assert [row.scores[name] for row in rows[:3]] == pytest.approx(theirs)
    only_predicted, absent = rows[3:]
    assert only_predicted.scores == {"iou": 0, "precision": 0, "recall": None}
    assert set(absent.scores.values()) == {None}
    assert [row.support for row in rows] == [6, 6, 6, 0, 0]


def draw_counts(rng, images, share_with_class):
    """Objects of very unequal sizes, of which one in ten is missed altogether."""
    true = rng.lognormal(6, 1, images).round() * (rng.random(images) < share_with_class)
    intersection = (true * rng.beta(8, 2, images) * (rng.random(images) > 0.1)).round()
    false = (true * rng.beta(2, 10, images)).round()
    return intersection[:, None], (true + false)[:, None], true[:, None]


@pytest.mark.parametrize(("images", "share_with_class"), [(200, 1), (30, 1), (100, 0.1)])
def test_the_interval_of_a_classs_iou_holds_the_truth(images, share_with_class):
    rng = np.random.default_rng(0)
    intersection, union, _ = draw_counts(rng, 200_000, 1)
    truth = intersection.sum() / union.sum()
    held = []
    widths = []
    for _ in range(300):
        counts = draw_counts(rng, images, share_with_class)
        bounds = score_overlaps(["a"], *counts, np.arange(images)).rows[0].intervals["iou"]
        held.append(bounds.low <= truth <= bounds.high)
        widths.append(bounds.high - bounds.low)
    print(f"\n{images} images, {share_with_class:.0%} with the class: {np.mean(held):.1%}")
    assert np.mean(held) > 0.85
    assert np.median(widths) < 1.8 / (images * share_with_class) ** 0.5
