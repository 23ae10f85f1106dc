"""Intervals for scores and their differences, against textbook formulas and on edge cases."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.store.sample_scores import SampleScores
from workbench_core.studies.statistics import (
    NOT_MEASURED,
    ErrorBudget,
    compare_scores,
    score_interval,
)
from workbench_core.studies.statistics.noise import measure_noise

BUDGET = ErrorBudget()


def runs_of(table, groups=None):
    """A run for each row of a seeds-by-samples table."""
    table = np.asarray(table, float)
    samples = np.arange(table.shape[1])
    return [SampleScores(samples, samples if groups is None else groups, row) for row in table]


def compare(old, new, budget=BUDGET):
    return compare_scores(runs_of(old), runs_of(new), budget)


def crossed_table(seeds, samples, seed_spread=0.3):
    random = np.random.default_rng(0)
    return (
        random.normal(0, seed_spread, (seeds, 1))
        + random.normal(0, 1, samples)
        + random.normal(0, 1, (seeds, samples))
    )


def test_a_full_table_has_the_variance_of_a_two_way_analysis_of_variance():
    table = crossed_table(6, 40)
    rows, columns = table.mean(axis=1), table.mean(axis=0)
    residuals = table - rows[:, None] - columns + table.mean()
    mean_squares = 40 * rows.var(ddof=1) + 6 * columns.var(ddof=1) - (residuals**2).sum() / (5 * 39)
    noise = measure_noise(runs_of(table))
    assert noise.between_runs / 6 + noise.shared == pytest.approx(mean_squares / table.size)


def test_unequal_groups_have_the_variance_of_leaving_each_one_out():
    groups = np.repeat([3, 7, 8, 20, 21], [1, 4, 30, 9, 2])
    values = np.random.default_rng(0).normal(size=len(groups))
    left_out = np.array([values[groups != group].mean() for group in np.unique(groups)])
    jackknife = 4 / 5 * ((left_out - values.mean()) ** 2).sum()
    assert measure_noise(runs_of([values], groups)).shared == pytest.approx(jackknife)


def test_where_only_seeds_matter_the_interval_is_students():
    old, new = np.random.default_rng(0).normal(size=(2, 6))
    samples = np.linspace(0, 1e-6, 50)
    ours, limit = compare(old[:, None] + samples, new[:, None] + samples, ErrorBudget(look=None))
    assert (ours.low, ours.high) == pytest.approx(stats.ttest_rel(new, old).confidence_interval())
    assert limit.by == "seeds"


def test_folds_have_at_least_nadeau_and_bengios_variance():
    random = np.random.default_rng(0)
    runs = [
        SampleScores(fold, fold, random.normal(random.normal(), 1, len(fold)))
        for _ in range(3)
        for fold in np.sort(random.permutation(100).reshape(5, 20))
    ]
    corrected = (1 / 15 + 20 / 80) * np.var([run.score for run in runs], ddof=1)
    assert measure_noise(runs, folds=5).standard_error ** 2 == pytest.approx(corrected)


def test_folds_that_happen_to_agree_are_no_surer_than_their_samples():
    values = np.repeat([1.0, 0.0], [16, 4])
    runs = [SampleScores(fold, fold, values) for fold in np.arange(100).reshape(5, 20)] * 10
    ours = score_interval(runs, BUDGET, folds=5)
    pooled = stats.binomtest(80, 100).proportion_ci()
    assert ours.low <= pooled.low < pooled.high <= ours.high


@pytest.mark.parametrize(("right", "count"), [(50, 50), (0, 50), (49, 50), (3, 5), (1700, 2000)])
def test_one_runs_accuracy_has_clopper_and_pearsons_interval(right, count):
    ours = score_interval(runs_of([np.arange(count) < right]), BUDGET)
    assert (ours.low, ours.high) == pytest.approx(stats.binomtest(right, count).proportion_ci())


def test_a_perfect_score_on_every_seed_is_no_surer_than_on_one():
    assert score_interval(runs_of(np.ones((20, 50))), BUDGET).low == pytest.approx(
        0.025 ** (1 / 50)
    )


@pytest.mark.parametrize("gained", [1, 2, 3])
@pytest.mark.parametrize("seeds", [2, 5, 20])
@pytest.mark.parametrize("same_samples", [True, False])
def test_a_gain_of_a_few_samples_on_every_seed_is_unclear(gained, seeds, same_samples):
    old = np.tile(np.arange(200) >= 100, (seeds, 1))
    new = old.copy()
    for seed in range(seeds):
        first = 0 if same_samples else gained * seed
        new[seed, first : first + gained] = True
    interval, _ = compare(old, new)
    assert interval.estimate == pytest.approx(gained / 200)
    assert interval.low < 0


def test_a_gain_of_eight_samples_with_no_loss_is_clear_as_it_is_to_the_sign_test():
    interval, _ = compare([np.arange(200) >= 100] * 5, [np.arange(200) >= 92] * 5)
    assert interval.low > 0


@pytest.mark.parametrize("gained", [1, 2, 3, 4])
def test_a_huge_gain_on_a_few_samples_of_a_continuous_score_is_unclear(gained):
    old = np.tile(np.linspace(0, 1, 500), (5, 1))
    interval, _ = compare(old, old + 1000 * (np.arange(500) < gained))
    assert interval.low < 0


@pytest.mark.parametrize("row", [np.arange(100) < 80, np.ones(100), np.zeros(100)])
def test_arms_that_always_agree_could_still_differ_on_unseen_samples(row):
    interval, limit = compare([row] * 5, [row] * 5)
    chance_of_seeing_none = (1 - interval.high) ** 100
    assert interval.low == -interval.high
    assert 0.015 < chance_of_seeing_none < 0.025
    assert (limit.by, limit.more_seeds) == ("samples", None)


@pytest.mark.parametrize("row", [np.linspace(2, 9, 100), np.full(100, 0.3), np.full(100, 100.0)])
def test_equal_continuous_scores_have_a_width_in_their_own_units(row):
    interval, _ = compare([row] * 5, [row] * 5)
    scaled, _ = compare([1000 * row] * 5, [1000 * row] * 5)
    assert 0.01 * row.mean() < interval.high < 0.04 * row.mean()
    assert scaled.high == pytest.approx(1000 * interval.high)


def test_copies_within_a_group_add_no_certainty():
    def copied(table):
        return runs_of(np.repeat(table, 10, axis=1), groups=np.repeat(np.arange(30), 10))

    old = crossed_table(5, 30)
    for new in (old, old[::-1, ::-1]):
        of_copies, _ = compare_scores(copied(old), copied(new), BUDGET)
        assert of_copies.high == pytest.approx(compare(old, new)[0].high)


def test_further_looks_cost_nothing_where_only_the_samples_matter():
    old, new = [np.arange(200) >= 100] * 5, [np.arange(200) >= 80] * 5
    assert compare(old, new, ErrorBudget(look=9))[0].low == pytest.approx(compare(old, new)[0].low)


def test_what_has_no_interval_says_so():
    table = crossed_table(3, 10)
    one_group = runs_of(table, groups=np.zeros(10, int))
    for interval, limit in (
        compare(table[:1], table[1:2]),
        compare_scores(one_group, one_group, BUDGET),
        (score_interval(one_group, BUDGET), None),
    ):
        assert math.isfinite(interval.estimate)
        assert (interval.low, interval.high, limit) == (None, None, None)
    assert compare_scores([], [], BUDGET) == (NOT_MEASURED, None)
    assert score_interval(runs_of([[1, math.nan]]), BUDGET) == NOT_MEASURED


def test_a_settled_comparison_gets_no_advice():
    table = 10 + crossed_table(5, 2000, seed_spread=0)
    for new in (table + 1, table):
        _, limit = compare(table, new)
        assert (limit.more_seeds, limit.more_samples) == (None, None)


def test_advice_names_only_what_can_help():
    base = 10 + crossed_table(5, 2000)
    noisy_seeds = np.array([[-0.5], [0.0], [0.2], [0.4], [0.9]])
    _, limit = compare(base, base + noisy_seeds)
    assert (limit.by, limit.more_samples) == ("seeds", None)
    _, later = compare(base, base + noisy_seeds, ErrorBudget(look=3))
    assert 5 < limit.more_seeds < later.more_seeds

    _, limit = compare(base, base + 0.1 + np.linspace(-9, 9, 2000))
    assert (limit.by, limit.more_seeds) == ("samples", None)
    # The textbook's size for 80% power is 7.85 times the variance over the squared difference.
    assert 2000 + limit.more_samples == pytest.approx(7.85 * 27 / 0.1**2, rel=0.01)


def test_seeds_are_not_blamed_where_only_samples_would_help():
    base = 10 + crossed_table(3, 200)
    differences = crossed_table(3, 200)[::-1, ::-1]
    differences += np.array([[0.0], [0.07], [0.14]]) - differences.mean(axis=1, keepdims=True)
    noise = measure_noise(runs_of(base + differences), runs_of(base))
    assert noise.seed_margin(BUDGET) > noise.sample_margin(BUDGET)
    _, limit = compare(base, base + differences)
    assert (limit.by, limit.more_seeds) == ("samples", None)
    assert limit.more_samples > 200


def test_every_task_gives_the_range_of_its_score():
    for task in TASKS:
        lowest, highest = task.score_range
        assert lowest == 0
        assert math.isfinite(highest) == task.higher_is_better


@st.composite
def pairs_of_arms(draw):
    seeds, count = draw(st.integers(2, 4)), draw(st.integers(2, 8))
    values = draw(
        st.sampled_from([st.integers(0, 1), st.integers(0, 1000).map(lambda n: n / 1000)])
    )
    groups = draw(arrays(int, count, elements=st.integers(0, 5)).filter(lambda g: len(set(g)) > 1))
    return [runs_of(draw(arrays(float, (seeds, count), elements=values)), groups) for _ in "ab"]


@settings(max_examples=60)
@given(pairs_of_arms())
def test_swapping_the_arms_mirrors_the_interval_and_more_rows_widen_it(arms):
    old, new = arms
    forward, _ = compare_scores(old, new, BUDGET)
    backward, _ = compare_scores(new, old, BUDGET)
    in_an_ablation, _ = compare_scores(old, new, ErrorBudget(comparisons=10))
    assert in_an_ablation.low < forward.low < forward.estimate < forward.high
    assert (backward.low, backward.high) == pytest.approx((-forward.high, -forward.low))


@settings(max_examples=60)
@given(pairs_of_arms(), st.sampled_from([(0, 1), (0, 100), (0, math.inf)]))
def test_a_scores_interval_has_a_width_and_stays_in_its_range(arms, score_range):
    interval = score_interval(arms[0], BUDGET, score_range=score_range)
    assert score_range[0] <= interval.low <= interval.estimate <= interval.high <= score_range[1]
    assert interval.low < interval.high < math.inf
