"""Confidence intervals, and the verdicts that follow from them."""

import numpy as np
import pytest
from scipy import stats

from workbench_core.spec.protocol.verdicts import Interval
from workbench_core.studies.statistics import judge, paired_difference, paired_ratio


@pytest.mark.parametrize("pairs", [3, 5, 16])
def test_intervals_cover_the_truth_95_times_in_100(pairs):
    random = np.random.default_rng(pairs)
    differences_covered = 0
    ratios_covered = 0
    for _ in range(2000):
        accuracy = random.normal(0.85, 0.02, pairs)  # A seed affects both arms alike.
        old, new = (random.binomial(2000, accuracy + gain) / 2000 for gain in (0, 0.01))
        difference = paired_difference(old, new)
        differences_covered += difference.low <= 0.01 <= difference.high
        drift = np.exp(np.cumsum(random.normal(0, 0.1, pairs)))
        slow, fast = (drift * factor * random.lognormal(0, 0.08, pairs) for factor in (1, 1.3))
        ratio = paired_ratio(slow, fast)
        ratios_covered += ratio.low <= 1.3 <= ratio.high
    assert 0.93 <= differences_covered / 2000 <= 0.97
    assert 0.93 <= ratios_covered / 2000 <= 0.97


def test_the_interval_is_that_of_scipys_paired_t_test():
    old, new = np.random.default_rng(0).normal(size=(2, 6))
    ours = paired_difference(old, new)
    assert (ours.low, ours.high) == pytest.approx(stats.ttest_rel(new, old).confidence_interval())


@pytest.mark.parametrize(
    ("low", "high", "higher_is_better", "verdict"),
    [
        (1.1, 1.2, True, "better"),
        (1.1, 1.2, False, "worse"),
        (0.8, 0.9, True, "worse"),
        (0.8, 0.9, False, "better"),
        (1.0, 1.2, True, "unclear"),
        (None, None, True, "unclear"),
    ],
)
def test_a_verdict_needs_the_whole_interval_on_one_side(low, high, higher_is_better, verdict):
    interval = Interval(estimate=high, low=low, high=high)
    assert judge(interval, 1, higher_is_better).verdict == verdict
