"""The multi-label metrics are scikit-learn's, and their intervals hold the truth."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, f1_score, precision_recall_fscore_support

from tests.support.simulations import tags as simulated
from workbench_core.backend.tasks.tag_metrics import MacroF1, MeanAveragePrecision, micro_f1
from workbench_core.studies.evaluation.labels import score_labels

METRICS = (MeanAveragePrecision, MacroF1, micro_f1)


def with_ties_and_rare_labels(seed, count=30):
    """The last label has no positive, and the one before it has one."""
    rng = np.random.default_rng(seed)
    tags, logits = simulated.draw(rng, count, [0.5, 0.2, 0.1, 0.1, 0.1], 1.5)
    tags[:, 3:] = False
    tags[0, :4] = True
    return tags, (logits + 1).round()


@pytest.mark.parametrize("seed", range(3))
def test_the_scores_are_scikit_learns(seed):
    tags, logits = with_ties_and_rare_labels(seed)
    rows = np.arange(len(tags))
    each_ap = average_precision_score(tags[:, :4], logits[:, :4], average=None)
    expected = [
        each_ap.mean(),
        f1_score(tags[:, :4], logits[:, :4] > 0, average="macro"),
        f1_score(tags, logits > 0, average="micro"),
    ]
    assert [metric(tags, logits).score(rows) for metric in METRICS] == pytest.approx(expected)
    labels = score_labels("abcde", tags, logits, rows).labels
    assert [label.ap for label in labels] == pytest.approx([*each_ap, None])
    ours = [(label.precision, label.recall, label.f1, label.support) for label in labels]
    theirs = precision_recall_fscore_support(tags, logits > 0, zero_division=0)
    np.testing.assert_allclose(np.transpose(ours), theirs)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(2, 20))
def test_the_samples_values_are_those_of_a_brute_force_jackknife(seed, count):
    tags, logits = with_ties_and_rare_labels(seed, count)
    rows = np.arange(count)
    for make in METRICS:
        metric = make(tags, logits)
        without_each = np.array([metric.score(np.delete(rows, row)) for row in rows])
        expected = metric.score(rows) + (count - 1) * (without_each.mean() - without_each)
        np.testing.assert_allclose(metric.values(rows), expected, atol=1e-9)


def test_a_split_without_any_tag_scores_zero():
    tags, logits, rows = np.zeros((4, 2), bool), np.full((4, 2), -1.0), np.arange(4)
    assert [metric(tags, logits).values(rows).tolist() for metric in METRICS] == [[0] * 4] * 3
    assert [label.ap for label in score_labels("ab", tags, logits, rows).labels] == [None, None]


def test_copies_within_a_group_do_not_narrow_the_intervals():
    tags, logits = simulated.draw(np.random.default_rng(0), 150, [0.4, 0.3], 1.5)
    groups = np.repeat(np.arange(150), 9)

    def widths(rows, groups):
        labels, of_means = score_labels("ab", tags[rows], logits[rows], groups)
        intervals = [*of_means.values(), *labels[0].intervals.values()]
        return [bounds.high - bounds.low for bounds in intervals]

    alone = widths(np.arange(150), np.arange(150))
    assert widths(groups, groups) == pytest.approx(alone, rel=0.1)
    assert max(widths(groups, np.arange(len(groups)))) < min(alone) * 0.6


@pytest.mark.slow
@pytest.mark.parametrize(
    ("count", "rates", "separation"),
    [(100, [0.4, 0.3, 0.2, 0.1], 1.5), (300, [0.03] * 20, 1.5)],
)
def test_the_intervals_hold_the_true_scores(count, rates, separation):
    covered = simulated.coverage(100, count, rates, separation)
    assert min(covered.values()) >= 0.88, covered
