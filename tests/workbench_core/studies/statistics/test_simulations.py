"""Error rates in simulated studies. `benchmarks/intervals.py` runs more trials of each.

A few dozen trials cannot tell 5% from 7%, so each bar is held over all the designs together. One
design alone fails if it is clearly beyond the bar.
"""

import numpy as np
import pytest
from scipy import stats

from tests.support.simulations import hard_cases, learners, studies
from tests.support.simulations.studies import rate_of
from tests.support.simulations.worlds import DESIGNS, MIXES, Design

MOST_ERRORS = 0.07
SMALL_FIXED_SPLIT = Design(100, 20, redrawn=False)


def assert_few_errors(rates, trials):
    """`rates` has a row for each case, and may have a column for each kind of error."""
    assert np.max(np.mean(rates, axis=0)) <= MOST_ERRORS
    assert np.max(rates) <= stats.binom.ppf(0.99, trials, MOST_ERRORS) / trials


def test_more_seeds_on_a_small_fixed_split_do_not_make_false_claims():
    arguments = (studies.claims_with_added_seeds, 60, SMALL_FIXED_SPLIT, MIXES["even"])
    assert max(rate_of(*arguments)) <= MOST_ERRORS
    assert min(rate_of(*arguments, naive=True)) > 0.3


@pytest.mark.slow
@pytest.mark.parametrize("mix", MIXES)
def test_when_nothing_differs_three_looks_rarely_claim_anything(mix):
    rates = [rate_of(studies.claims_with_added_seeds, 25, each, MIXES[mix]) for each in DESIGNS]
    assert_few_errors(rates, 25)


@pytest.mark.slow
@pytest.mark.parametrize("mix", MIXES)
def test_intervals_cover_the_true_gain_and_score(mix):
    rates = np.array([rate_of(studies.covers_a_gain, 30, each, MIXES[mix]) for each in DESIGNS])
    assert_few_errors(1 - rates[:, [0, 2]], 30)


@pytest.mark.slow
@pytest.mark.parametrize("mix", ["samples", "residual", "even"])
@pytest.mark.parametrize("redrawn", [False, True])
def test_a_gain_of_two_points_on_2000_samples_is_found_with_five_seeds(mix, redrawn):
    _, found, _ = rate_of(studies.covers_a_gain, 60, Design(2000, 5, redrawn), MIXES[mix])
    assert found >= 0.8


@pytest.mark.slow
@pytest.mark.parametrize(
    ("study", "mix"),
    [
        (studies.claims_in_an_ablation, [MIXES["even"]]),
        (studies.claims_with_best_weights, []),
        (studies.claims_for_a_sweeps_winner, []),
    ],
)
def test_many_rows_and_choices_on_validation_make_false_claims_only_if_done_naively(study, mix):
    assert_few_errors([rate_of(study, 20, design, *mix) for design in DESIGNS], 20)
    assert np.mean([rate_of(study, 10, design, *mix, naive=True) for design in DESIGNS]) > 0.2


@pytest.mark.slow
def test_students_t_on_the_seeds_fails_with_added_seeds_and_does_not_cover():
    design = Design(2000, 5, redrawn=False)
    first, any_look = rate_of(
        studies.claims_with_added_seeds, 400, design, MIXES["residual"], naive=True
    )
    assert first <= MOST_ERRORS < any_look
    covered, _ = rate_of(studies.covers_a_gain, 100, design, MIXES["even"], naive=True)
    assert covered < 0.9


@pytest.mark.slow
@pytest.mark.parametrize("signal", [0, 0.5])
def test_folds_and_redrawn_splits_of_real_learners_are_covered(signal):
    plans = [(5, 1), (5, 4), (0, 5), (0, 20)]
    rates = np.array([rate_of(learners.covers_with_learners, 60, signal, *plan) for plan in plans])
    assert_few_errors(1 - rates, 60)
    assert rate_of(learners.covers_with_learners, 60, signal, 5, 4, naive=True) < 0.85


@pytest.mark.slow
def test_groups_skewed_errors_and_arms_with_different_samples_are_covered():
    rates = [
        rate_of(hard_cases.covers_with_groups, 200, 5, 0.8),
        rate_of(hard_cases.covers_with_groups, 200, 30, 0.95),
        rate_of(hard_cases.covers_with_skewed_errors, 200, 100, 1),
        rate_of(hard_cases.covers_with_different_samples, 200, 500),
    ]
    assert_few_errors(1 - np.array(rates), 200)
    assert max(rate_of(hard_cases.covers_with_groups, 50, 30, 0.8, ignore_groups=True)) < 0.8


@pytest.mark.slow
@pytest.mark.parametrize(
    ("samples", "mix", "gain", "remedy"),
    [(2000, "seeds", 0.03, "seeds"), (500, "samples", 0.02, "samples")],
)
def test_following_the_advice_settles_a_question_about_four_times_in_five(
    samples, mix, gain, remedy
):
    design = Design(samples, 5, redrawn=False)
    assert 0.72 <= rate_of(studies.advice_settles, 120, design, MIXES[mix], gain, remedy) <= 0.96
