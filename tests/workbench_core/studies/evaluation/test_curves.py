"""ROC, precision-recall and calibration curves, against scikit-learn's."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax
from sklearn import metrics
from sklearn.calibration import calibration_curve

from workbench_core.studies.evaluation.curve_kinds import CURVE_KINDS, weakest_classes
from workbench_core.studies.evaluation.curves import classifier_curves, label_curves

NAMES = ["a", "b", "c", "d"]
ROWS = st.lists(st.tuples(st.integers(0, 2), *[st.integers(0, 3)] * 4), min_size=1, max_size=25)
"""A label, which is never the last class, and four numbers that are coarse enough to tie."""


def calibration_error(came_true, probabilities):
    """The definition, bin by bin."""
    edges = np.linspace(0, 1, 11)
    edges[0] = -1
    total = 0
    for low, high in pairwise(edges):
        inside = (probabilities > low) & (probabilities <= high)
        total += abs(came_true[inside].sum() - probabilities[inside].sum())
    return total / len(probabilities)


def check_class(ours, has, probabilities):
    assert ours.support == has.sum()
    assert ours.ece == pytest.approx(calibration_error(has, probabilities))
    frequency, probability = calibration_curve(has, probabilities, n_bins=10, pos_label=True)
    assert ours.calibration.frequency == pytest.approx(frequency)
    assert ours.calibration.probability == pytest.approx(probability)
    if has.any():
        assert ours.ap == pytest.approx(metrics.average_precision_score(has, probabilities))
        precision, recall, thresholds = metrics.precision_recall_curve(has, probabilities)
        assert ours.precision_recall.precision == pytest.approx(precision[::-1])
        assert ours.precision_recall.recall == pytest.approx(recall[::-1])
        assert ours.precision_recall.thresholds[1:] == pytest.approx(thresholds[::-1])
        x, y = CURVE_KINDS["precision-recall"].line(ours)
        assert metrics.auc(x, y) == pytest.approx(ours.ap)
    else:
        assert ours.ap is None and ours.precision_recall is None
    if has.any() and not has.all():
        assert ours.auc == pytest.approx(metrics.roc_auc_score(has, probabilities))
        false, true, thresholds = metrics.roc_curve(has, probabilities, drop_intermediate=False)
        assert ours.roc.false_positive_rate == pytest.approx(false)
        assert ours.roc.true_positive_rate == pytest.approx(true)
        assert ours.roc.thresholds[1:] == pytest.approx(thresholds[1:])
    else:
        assert ours.auc is None and ours.roc is None


@given(ROWS)
def test_a_classifiers_curves_are_scikit_learns_with_ties_and_absent_classes(rows):
    labels, weights = np.array(rows)[:, 0], np.array(rows)[:, 1:]
    weights[weights.sum(axis=1) == 0] = 1
    probabilities = weights / weights.sum(axis=1, keepdims=True)
    curves = classifier_curves(NAMES, labels, probabilities)
    for number, each in enumerate(curves.classes):
        check_class(each, labels == number, probabilities[:, number])
    is_right = probabilities.argmax(axis=1) == labels
    assert curves.overall.ece == pytest.approx(calibration_error(is_right, probabilities.max(1)))
    assert (curves.overall.auc is None) == (len(set(labels)) == 1)
    assert 3 not in weakest_classes(curves, 4)


@given(ROWS)
def test_each_labels_curves_are_scikit_learns(rows):
    logits = np.array(rows)[:, 1:] - 1.3
    tags = np.array(rows)[:, :1] >= np.arange(4)  # All have the first label, and none the last.
    curves = label_curves(NAMES, tags, logits)
    for each, has, own in zip(curves.classes, tags.T, logits.T, strict=True):
        check_class(each, has, expit(own))
    assert curves.overall.ece == pytest.approx(
        calibration_error(tags.ravel(), expit(logits).ravel())
    )


@pytest.mark.parametrize("count", [2, 10])
def test_long_curves_are_thinned_and_their_scores_stay_exact(count):
    rng = np.random.default_rng(0)
    labels = rng.integers(count, size=3000)
    one_hot = np.eye(count)[labels]
    probabilities = softmax(rng.normal(size=one_hot.shape) + 2 * one_hot, axis=1)
    curves = classifier_curves(list(map(str, range(count))), labels, probabilities)
    assert curves.overall.auc == pytest.approx(metrics.roc_auc_score(one_hot, probabilities))
    assert curves.overall.ap == pytest.approx(
        metrics.average_precision_score(one_hot, probabilities)
    )
    assert (curves.overall.roc is None) == (count == 2)
    for each in curves.classes if count == 2 else (curves.overall, *curves.classes):
        for kind, score in (("roc", each.auc), ("precision-recall", each.ap)):
            assert len(CURVE_KINDS[kind].points(each).x) <= 102
            assert metrics.auc(*CURVE_KINDS[kind].line(each)) == pytest.approx(score, abs=0.015)
    roc = curves.classes[1].roc
    for threshold, rate in zip(roc.thresholds[1:], roc.true_positive_rate[1:], strict=True):
        assert np.mean(probabilities[labels == 1, 1] >= threshold) == pytest.approx(rate)


def test_labels_whose_probabilities_round_to_one_keep_their_order():
    logits = np.array([[900.0], [800.0], [-900.0]])
    curves = label_curves(["a"], np.array([[True], [False], [False]]), logits)
    assert curves.overall.auc == curves.overall.ap == 1
