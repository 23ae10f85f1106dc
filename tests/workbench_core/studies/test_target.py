"""The time to a target, on curves whose truth is known."""

import json
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from threadpoolctl import threadpool_limits

from workbench_core import Experiment, InputError
from workbench_core.backend.engine.timed_curve import curve_steps
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.store.timed_curve import TimedCurve
from workbench_core.studies.statistics import ErrorBudget
from workbench_core.studies.statistics.crossing import crossing_time, held_scores
from workbench_core.studies.verdicts.target import judge_curves, parse_target
from workbench_core.studies.verdicts.timed_runs import CURVE_POINTS
from workbench_core.studies.verdicts.timed_wording import describe_time_to_target

SECONDS = np.array(sorted(curve_steps(CURVE_POINTS, 2000))) / 100
FIRST_LOOK = ErrorBudget()


def curve(scores, seconds=SECONDS):
    """A run in which all samples score alike, so that only the seeds make noise."""
    samples = np.arange(50)
    return TimedCurve(seconds, samples, samples, np.tile(np.array(scores)[:, None], 50))


def rising(pace, ceiling=1.0):
    """It reaches a score of s after 10 * pace * s seconds."""
    return curve(np.minimum(SECONDS / 10 / pace, ceiling))


def judged(old, new, target=0.5, task="classification", budget=FIRST_LOOK):
    result = judge_curves(old, new, target, TASKS.get(task), budget)
    json.dumps(result.to_json(), allow_nan=False)
    return result


@pytest.mark.parametrize(
    ("task", "text", "target"),
    [
        ("classification", "0.9", 0.9),
        ("classification", " 90.1% ", 0.901),
        ("translation", "30%", 30),
        ("regression", "90", 90),
    ],
)
def test_a_target_is_a_score_or_a_percentage(task, text, target):
    assert parse_target(text, Experiment.from_table({"task": task})) == target


@pytest.mark.parametrize(
    ("task", "text", "message"),
    [
        ("classification", "90", r"from 0 to 1.*Did you mean 0\.9, or 90%\?"),
        ("classification", "120%", "from 0% to 100%, not 120%"),
        ("classification", "nan", "must be a score"),
        ("classification", "high", "must be a score"),
        ("regression", "5%", "MAE is not a percentage"),
        ("regression", "-1", "never below 0"),
    ],
)
def test_an_impossible_target_is_refused_with_the_fix(task, text, message):
    with pytest.raises(InputError, match=message):
        parse_target(text, Experiment.from_table({"task": task}))


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.floats(0, 1), min_size=1, max_size=30))
def test_what_a_curve_holds_equals_brute_force(scores):
    longest = -(-len(scores) // 4)
    expected = [
        min(np.mean(scores[start : start + length]) for length in range(1, longest + 1))
        for start in range(len(scores))
    ]
    np.testing.assert_allclose(held_scores(np.array(scores)), expected, atol=1e-12)


def test_a_lucky_point_is_no_crossing_but_a_score_that_overfitting_takes_away_is():
    lucky = np.minimum(SECONDS / 10, 1)
    lucky[12] = 0.9
    assert crossing_time(curve(lucky), 0.5) == pytest.approx(5)
    overfitting = np.minimum(SECONDS / 2, 1.2 - SECONDS / 10)
    assert crossing_time(curve(overfitting), 0.5) == pytest.approx(1)


@pytest.mark.parametrize("budget", [FIRST_LOOK, ErrorBudget(comparisons=3, look=None)])
def test_without_noise_in_the_samples_the_interval_is_students(budget):
    paces = [0.5, 0.55, 0.45, 0.6]
    result = judged([rising(1)] * 4, list(map(rising, paces)), budget=budget)
    expected = stats.ttest_1samp(np.log(paces), 0).confidence_interval(1 - budget.alpha)
    assert (result.low, result.high) == pytest.approx(np.exp(expected))
    assert result.new == pytest.approx([5 * pace for pace in paces])
    assert describe_time_to_target(result).startswith(
        "The new arm reaches 50% accuracy sooner: it takes 2.61 s against 5 s, 0.52 times the time"
    )


def test_an_error_reaches_its_target_from_above():
    old, new = ([curve(3 - SECONDS / pace)] * 2 for pace in (10, 15))
    result = judged(old, new, target=2, task="regression")
    assert (result.verdict, result.estimate) == ("worse", pytest.approx(1.5))
    assert result.old_runs[0].best == pytest.approx(1)
    assert "reaches MAE 2 later" in describe_time_to_target(result)


def test_a_seed_that_never_gets_there_is_not_dropped():
    result = judged([rising(1)] * 3, [rising(0.2), rising(0.2, ceiling=0.4), rising(0.2)])
    assert (result.estimate, result.high, result.verdict) == (None, None, "unclear")
    assert result.new == [pytest.approx(1), None, pytest.approx(1)]
    assert "never reaches it on 1 of 3 seeds (its best is 40.00%" in describe_time_to_target(result)


def test_a_seed_on_which_neither_arm_gets_there_is_named_and_favours_neither():
    stuck = rising(1, ceiling=0.4)
    result = judged([rising(1), stuck, rising(1)], [rising(0.5), stuck, rising(0.5)])
    assert (result.estimate, result.verdict) == (pytest.approx(0.5), "better")
    text = describe_time_to_target(result)
    assert text.count("never reaches it on 1 of 3 seeds") == 2
    assert "On the other seeds, the new arm takes 0.50 times the time" in text


def test_an_arm_that_never_gets_there_is_the_worse_one():
    good, poor = [rising(0.5), rising(2)], [rising(1, ceiling=0.3), rising(1, ceiling=0.31)]
    assert judged(good, poor).verdict == judged(good, [None, None]).verdict == "worse"
    assert judged(poor, good).verdict == "better"
    assert "2 of its runs failed" in describe_time_to_target(judged(good, [None, None]))
    neither = judged(poor, poor)
    assert (neither.low, neither.high, neither.verdict) == (None, None, "unclear")
    assert "Choose an easier target" in describe_time_to_target(neither)


def test_a_target_that_is_met_from_the_start_compares_nothing():
    result = judged([curve([0.6] * 41)] * 3, [curve([0.6] * 41, SECONDS / 2)] * 3)
    assert (result.estimate, result.verdict) == (None, "unclear")
    assert "Choose a harder target" in describe_time_to_target(result)


def simulated_arms(random, seeds, samples, redrawn, ratio=1.0, new_wobble=0.03, group_size=1):
    """Two classifiers that learn towards 90%, of which the new one takes `ratio` times as long.

    A sample is right once the run's skill passes its difficulty. That is mostly the sample's own,
    but also depends on the arm and on the run. The skill wobbles from point to point.
    """
    groups = 10 * samples // group_size
    common, *of_each_arm = np.repeat(random.standard_normal((3, groups)), group_size, axis=1)
    arms = ([], [])
    for _ in range(seeds):
        first_group = random.integers(groups - samples // group_size) if redrawn else 0
        chosen = first_group * group_size + np.arange(samples)
        seeds_pace = 2.5 * random.lognormal(0, 0.1)
        for runs, of_arm, slowness, wobble in zip(
            arms, of_each_arm, (1, ratio), (0.03, new_wobble), strict=True
        ):
            of_run = random.standard_normal(samples)
            difficulty = 0.94 * common[chosen] + 0.2 * of_arm[chosen] + 0.276 * of_run
            pace = seeds_pace * slowness * random.lognormal(0, 0.05)
            skill = 1.28 - 2.5 * np.exp(-SECONDS / pace) + random.normal(0, wobble, len(SECONDS))
            right = (skill[:, None] > difficulty).astype(np.float32)
            clock = SECONDS * random.lognormal(0, 0.05)
            runs.append(TimedCurve(clock, chosen, chosen // group_size, right))
    return arms


@threadpool_limits.wrap(1)  # Small matrices on several threads are very slow on a busy machine.
def rates(trials, target=0.8, ratio=1.0, **world):
    """The share of each verdict, and of intervals that hold the truth. An open end holds all."""
    random = np.random.default_rng(0)
    counts = Counter()
    for _ in range(trials):
        result = judged(*simulated_arms(random, ratio=ratio, **world), target)
        counts[result.verdict] += 1
        counts["covered"] += (result.low or 0) <= ratio <= (result.high or np.inf)
    return Counter({name: count / trials for name, count in counts.items()})


def check_error_rates(trials, **world):
    same, faster = rates(trials, **world), rates(trials, ratio=0.7, **world)
    print(f"{world}: false {1 - same['unclear']:.1%}, covered {faster['covered']:.1%}, ", end="")
    print(f"found {faster['better']:.1%}")
    assert same["better"] + same["worse"] <= 0.07
    assert min(same["covered"], faster["covered"]) >= 0.93
    return faster["better"]


@pytest.mark.slow
@pytest.mark.parametrize(("seeds", "samples"), [(3, 100), (5, 2000), (20, 100)])
def test_false_claims_are_rare_and_intervals_cover_the_truth(seeds, samples):
    found = check_error_rates(60, seeds=seeds, samples=samples, redrawn=False)
    if samples == 2000:
        assert found >= 0.8


@pytest.mark.slow
def test_a_noisy_arm_does_not_win_by_lucky_crossings():
    found = rates(100, target=0.86, seeds=5, samples=2000, redrawn=False, new_wobble=0.3)
    print(f"With ten times the wobble: {found}")
    assert found["better"] <= 0.05


@pytest.mark.exhaustive
@pytest.mark.parametrize("redrawn", [False, True])
@pytest.mark.parametrize("samples", [100, 2000])
@pytest.mark.parametrize("seeds", [3, 5, 20])
def test_the_error_rates_hold_in_every_design(seeds, samples, redrawn):
    check_error_rates(150, seeds=seeds, samples=samples, redrawn=redrawn)


@pytest.mark.exhaustive
@pytest.mark.parametrize("world", [{"target": 0.895}, {"group_size": 200}], ids=str)
def test_the_error_rates_hold_near_the_best_score_and_with_ten_groups(world):
    check_error_rates(150, seeds=3, samples=2000, redrawn=False, **world)
