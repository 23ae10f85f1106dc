"""The finding on quality, from per-sample scores and without training."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from workbench_core import InputError, RunFailed
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.protocol.verdict_settings import VerdictSettings
from workbench_core.store.sample_scores import SampleScores
from workbench_core.studies.statistics import ErrorBudget
from workbench_core.studies.verdicts.quality import judge_scores
from workbench_core.studies.verdicts.run_plan import scored_runs, tuning_run

FAILED = RunFailed("The loss is NaN.")


def run(right, samples=100, group_size=1):
    """A run that gets its first samples right."""
    indices = np.arange(samples)
    return SampleScores(indices, indices // group_size, (indices < right).astype(float))


def judged(old, new, task="classification"):
    return judge_scores(old, new, TASKS.get(task), ErrorBudget())


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ([run(50), run(60), run(70)], [FAILED, FAILED, FAILED], "worse"),
        ([FAILED, FAILED, FAILED], [run(50), run(60), run(70)], "better"),
        ([run(50), run(60), run(70)], [run(80), run(90), FAILED], "unclear"),
        ([FAILED, FAILED, FAILED], [FAILED, FAILED, FAILED], "unclear"),
    ],
)
def test_the_runs_that_survive_never_decide_a_verdict(old, new, verdict):
    quality = judged(old, new)
    assert quality.verdict == verdict and quality.limit is None
    assert quality.failed == sum(each is FAILED for each in (*old, *new))


@pytest.mark.parametrize("samples", [16, 100, 2000])
@pytest.mark.parametrize("gained", [0, 1])
def test_a_gain_of_one_sample_or_none_on_every_seed_is_unclear(samples, gained):
    quality = judged([run(8, samples)] * 20, [run(8 + gained, samples)] * 20)
    assert quality.estimate == pytest.approx(gained / samples)
    assert quality.verdict == "unclear" and quality.limit.by == "samples"
    assert quality.high - quality.low > 2 / samples


def test_a_lower_error_is_better_and_groups_are_counted():
    old, new = [run(600, 1000, group_size=2)] * 3, [run(400, 1000, group_size=2)] * 3
    quality = judged(old, new, "regression")
    assert (quality.verdict, quality.samples, quality.groups) == ("better", 1000, 500)
    assert (quality.old_score.estimate, quality.new_score.estimate) == pytest.approx((0.6, 0.4))
    assert judged(old, new).verdict == "worse"


@given(st.lists(st.tuples(st.integers(0, 100), st.integers(0, 100)), min_size=2, max_size=6))
def test_swapping_the_arms_mirrors_the_finding(pairs):
    old, new = ([run(right) for right in arm] for arm in zip(*pairs, strict=True))
    forwards, backwards = judged(old, new), judged(new, old)
    assert (forwards.low, forwards.high) == pytest.approx((-backwards.high, -backwards.low))
    assert {forwards.verdict, backwards.verdict} in ({"unclear"}, {"better", "worse"})


@pytest.mark.parametrize("folds", [None, 3])
def test_more_seeds_keep_the_earlier_runs_and_never_reach_the_tuning_seed(small, folds):
    arm = small.with_values({"seed": 2**31 - 2})
    few, many = VerdictSettings(seeds=2, folds=folds), VerdictSettings(seeds=6, folds=folds)
    earlier, later = scored_runs(arm, few), scored_runs(arm, many)
    assert later[: len(earlier)] == earlier
    assert len({each.seed for each in later}) == 6 * (folds or 1)
    assert tuning_run(arm, few) == tuning_run(arm, many)
    assert all(abs(each.seed - tuning_run(arm, few).seed) > 10**8 for each in later)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"quick": True, "only": "quality"}, "cannot go with --only quality"),
        ({"quick": True, "tune_rate": True}, "--tune-lr needs whole runs, and --quick"),
        ({"only": "speed", "folds": 3}, "--folds needs whole runs, and --only speed"),
        ({"only": "speed", "target": 0.9}, "--target needs whole runs"),
        ({"quick": True, "equal": "time"}, "--equal time needs whole runs"),
        ({"folds": 3, "target": 0.9}, "Leave out --folds or --target"),
        ({"folds": 1}, "at least 2"),
        ({"order": ["ema"]}, "Add --cumulative"),
    ],
)
def test_settings_that_do_not_go_together_are_refused(settings, words):
    with pytest.raises(InputError, match=words):
        VerdictSettings(**settings)


def test_folds_are_repeated_once_unless_seeds_are_given():
    assert VerdictSettings(folds=5).seeds == 1
    assert VerdictSettings(folds=5, seeds=5).seeds == VerdictSettings().seeds == 5
