"""Sharing the error among rows and looks."""

import numpy as np
import pytest
from scipy import stats

from workbench_core.studies.statistics import ErrorBudget, paired_ratio


@pytest.mark.parametrize("rows", [1, 10])
def test_any_number_of_looks_at_all_rows_spends_at_most_five_percent(rows):
    spent = rows * sum(ErrorBudget(rows, look).alpha for look in range(1, 2000))
    assert 0.0499 < spent <= 0.05


def test_what_is_measured_once_has_the_whole_of_its_share():
    assert ErrorBudget(look=None).alpha == 0.05
    assert ErrorBudget(10, look=None).alpha == 0.005


def test_an_ablations_speeds_are_corrected_for_its_rows():
    old, new = np.random.default_rng(0).lognormal(size=(2, 8))
    ours = paired_ratio(old, new, ErrorBudget(10, look=None))
    expected = stats.ttest_rel(np.log(new), np.log(old)).confidence_interval(0.995)
    assert (ours.low, ours.high) == pytest.approx(np.exp(expected))


@pytest.mark.parametrize("counts", [{"comparisons": 0}, {"look": 0}])
def test_counts_start_at_one(counts):
    with pytest.raises(ValueError, match="counted from 1"):
        ErrorBudget(**counts)
