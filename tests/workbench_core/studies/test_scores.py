"""A classifier's scores."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from workbench_core.spec.protocol.inference import SampleOutcome
from workbench_core.studies.scores import score_classifier


@pytest.mark.filterwarnings("ignore")
@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1, max_size=40))
def test_the_scores_agree_with_scikit_learn(pairs):
    outcomes = [SampleOutcome(index, *pair, 1.0) for index, pair in enumerate(pairs)]
    ours = score_classifier("val", outcomes, "abcde", str)
    labels, predictions = np.array(pairs).T
    assert ours.confusion == metrics.confusion_matrix(labels, predictions, labels=range(5)).tolist()
    assert ours.balanced_accuracy == pytest.approx(
        metrics.balanced_accuracy_score(labels, predictions)
    )
    assert ours.macro_f1 == pytest.approx(metrics.f1_score(labels, predictions, average="macro"))
    theirs = metrics.precision_recall_fscore_support(
        labels, predictions, labels=range(5), zero_division=0
    )
    rows = [(row.precision, row.recall, row.f1, row.support) for row in ours.classes]
    np.testing.assert_allclose(rows, np.array(theirs).T)
