"""The importances of a sweep's keys, on functions whose shares of variance are known."""

import math

import numpy as np
import pytest
from scipy.stats import f_oneway

from tests.support.sweeps import finish, plan_of, planned_jobs
from workbench_core.studies.sweeps.explanation import explain_jobs

RATE, MOMENTUM, DECAY = "train.lr", "train.momentum", "train.weight_decay"
GRID = [f"{RATE}=0.001,0.01,0.1", f"{MOMENTUM}=0.1,0.5,0.9", "tricks.mixup=false,true"]
SEARCH = [f"{RATE}=1e-4..1:log", f"{MOMENTUM}=0..0.9", f"{DECAY}=0..1"]
DESIGNS = {
    "grid": plan_of(GRID, seeds=3),
    "grid on one seed": plan_of(GRID),
    "search": plan_of(search=SEARCH, trials=20),
    "search on seeds": plan_of(search=SEARCH, trials=20, seeds=3),
}


def importances(plan, score, random=None, jobs=None):
    return explain_jobs(finish(jobs or planned_jobs(plan), score, random), plan).importances


def test_a_grid_gives_the_shares_of_a_sum_and_sets_the_seeds_apart():
    random = np.random.default_rng(0)

    def score(values):
        rate = {0.001: -2, 0.01: 4, 0.1: -2}[values[RATE]]  # Its variance is 8.
        return rate + (1 if values["tricks.mixup"] else -1) + random.normal()

    found = importances(plan_of(GRID, seeds=40), score)
    assert list(found.keys) == [RATE, "tricks.mixup", MOMENTUM]
    assert found.keys == {
        RATE: pytest.approx(0.8, abs=0.03),
        "tricks.mixup": pytest.approx(0.1, abs=0.03),
        MOMENTUM: None,
    }
    assert found.seeds == pytest.approx(0.1, abs=0.02)


def test_one_key_gets_the_epsilon_squared_of_a_one_way_analysis_by_scipy():
    """Each seed has the same mean, so that allowing for the seeds changes no sum of squares."""
    scores = {0.001: [1, 2, 3], 0.01: [15, 13, 14], 0.1: [8, 9, 7]}
    plan = plan_of(GRID[:1], seeds=3)
    found = importances(plan, lambda values: scores[values[RATE]][values["seed"]])
    ratio = f_oneway(*scores.values()).statistic * 4 / 6  # The seeds take 2 degrees of freedom.
    assert found.keys[RATE] == pytest.approx(2 * (ratio - 1) / (2 * ratio + 4))


def test_keys_that_matter_only_together_both_count():
    def score(values):
        return float(values["tricks.mixup"] == (values[RATE] > 0.05))

    found = importances(plan_of([f"{RATE}=0.01,0.1", *GRID[1:]], seeds=2), score)
    assert found.keys == {RATE: pytest.approx(1), "tricks.mixup": pytest.approx(1), MOMENTUM: None}


def test_a_search_gives_the_total_indices_of_the_ishigami_function():
    def score(values):
        first = 2 * math.pi * (math.log10(values[RATE]) / 4 + 0.5)
        second = 2 * math.pi * (values[MOMENTUM] / 0.9 - 0.5)
        third = 2 * math.pi * (values[DECAY] - 0.5)
        return math.sin(first) * (1 + 0.1 * third**4) + 7 * math.sin(second) ** 2

    plan = plan_of(search=[*SEARCH, "train.optimizer=sgd,adam,adamw"], trials=600)
    found = importances(plan, score, np.random.default_rng(0))
    assert found.keys.pop("train.optimizer") is None
    assert found.keys == pytest.approx({RATE: 0.558, MOMENTUM: 0.442, DECAY: 0.244}, abs=0.1)


def test_too_few_runs_give_no_importances_and_equal_scores_give_none_to_any_key():
    assert importances(plan_of([f"{RATE}=0.01,0.1"]), lambda values: values[RATE]) is None
    assert not any(importances(DESIGNS["grid"], lambda values: 0.1).keys.values())


def coin_flips(random):
    """A setting gives the same answers on all seeds, but for a few, as on a fixed split."""
    answers = {}

    def score(values):
        setting = repr([value for key, value in values.items() if key != "seed"])
        right = answers.setdefault(setting, random.random(50) < 0.5)
        return right ^ (random.random(50) < 0.05)

    return score


def drifting_coin_flips(random):
    """Answers change gradually with the rate, so its luck on these samples looks like a trend."""
    start, slope = random.normal(size=(2, 50))
    return lambda values: start + slope * (2 + math.log10(values[RATE])) > random.normal(0, 0.1, 50)


@pytest.mark.slow
@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("simulate", [coin_flips, drifting_coin_flips])
def test_keys_that_do_nothing_are_seldom_called_important(design, simulate):
    random = np.random.default_rng(1)
    plan = DESIGNS[design]
    jobs = planned_jobs(plan)
    found = [importances(plan, simulate(random), random, jobs) for _ in range(150)]
    assert np.mean([any(each.keys.values()) for each in found]) <= 0.08


@pytest.mark.slow
@pytest.mark.parametrize("design", DESIGNS)
def test_a_best_rate_is_found_and_lends_the_other_keys_no_importance(design):
    random = np.random.default_rng(2)

    def score(values):
        accuracy = 0.5 + 0.4 * math.exp(-((2 + math.log10(values[RATE])) ** 2))
        return random.random(500) < accuracy

    plan = DESIGNS[design]
    jobs = planned_jobs(plan)
    found = [importances(plan, score, random, jobs).keys for _ in range(100)]
    assert np.mean([(each.pop(RATE) or 0) > 0.4 for each in found]) >= 0.9
    assert np.mean([any(each.values()) for each in found]) <= 0.08
