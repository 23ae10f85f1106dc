"""The statistics of a judgement, on simulated runs whose truth is known."""

import numpy as np
import pytest
from scipy import stats

from workbench_core.spec.protocol.verdict_settings import VerdictSettings
from workbench_core.studies.judging.findings import judge_commands
from workbench_core.studies.judging.runs import Measurement
from workbench_core.studies.judging.study import turns
from workbench_core.studies.saved.commands import Commands
from workbench_core.studies.verdicts.method import describe_method
from workbench_core.studies.verdicts.wording import describe_verdict

COMMANDS = Commands(
    old="a {seed}", new="b {seed}", folder="/", metric="accuracy", higher_is_better=True
)


def simulate(draws, seeds=5, slowdown=1, loss=0, drift=0, cold=1, samples=2000):
    """Runs in their real order. Time varies by 3%, memory by 3% and accuracy by half a point."""
    runs = {"old": [], "new": []}
    luck = draws.normal(0, 0.01, seeds)
    for turn, (arm, seed) in enumerate(turns(seeds)):
        seconds = 10 * np.exp(draws.normal(0, 0.03) + drift * turn) * (cold if turn == 0 else 1)
        score = 0.8 + luck[seed] + draws.normal(0, 0.005)
        if arm == "new":
            seconds, score = seconds * slowdown, score - loss
        peak = round(1e9 * np.exp(draws.normal(0, 0.03)))
        score = round(score * samples) / samples
        runs[arm].append(Measurement(seconds=seconds, peak_bytes=peak, score=score))
    return runs["old"], runs["new"]


def claims(verdict):
    findings = (verdict.speed, verdict.memory, verdict.quality)
    return any(finding.verdict in ("better", "worse") for finding in findings)


def runs_of(scores, peaks=(10**9,) * 5):
    return [
        Measurement(seconds=1 + seed / 10, peak_bytes=peak, score=score)
        for seed, (score, peak) in enumerate(zip(scores, peaks, strict=False))
    ]


@pytest.mark.parametrize(
    "machine", [{}, {"drift": 0.03}, {"cold": 2}, {"seeds": 2, "samples": 100}], ids=str
)
def test_identical_commands_rarely_get_any_of_the_three_claims(machine):
    """Uncorrected intervals would claim something in 14 of 100."""
    draws = np.random.default_rng(0)
    verdicts = [judge_commands(COMMANDS, *simulate(draws, **machine)) for _ in range(300)]
    assert sum(map(claims, verdicts)) <= 0.06 * len(verdicts)


@pytest.mark.slow
def test_adding_seeds_until_something_shows_stays_within_the_error_rate():
    draws = np.random.default_rng(1)
    claimed = 0
    for _ in range(600):
        old, new = simulate(draws, seeds=20)
        looks = enumerate((5, 10, 15, 20), 1)
        claimed += any(
            claims(judge_commands(COMMANDS, old[:seeds], new[:seeds], look))
            for look, seeds in looks
        )
    assert claimed <= 0.06 * 600


def test_a_planted_slowdown_and_a_planted_loss_are_found():
    draws = np.random.default_rng(2)
    verdicts = [
        judge_commands(COMMANDS, *simulate(draws, slowdown=1.2, loss=0.03)) for _ in range(100)
    ]
    assert sum(verdict.speed.verdict == "worse" for verdict in verdicts) >= 95
    assert sum(verdict.quality.verdict == "worse" for verdict in verdicts) >= 95
    assert np.mean([each.speed.estimate for each in verdicts]) == pytest.approx(1 / 1.2, abs=0.01)


def test_the_intervals_are_students_with_a_third_of_the_first_looks_error():
    old, new = simulate(np.random.default_rng(3), samples=10**6)
    verdict = judge_commands(COMMANDS, old, new)

    def reference(value):
        test = stats.ttest_rel(list(map(value, new)), list(map(value, old)))
        return test.confidence_interval(1 - 0.05 * 0.8 / 3)

    for finding, expected in (
        (verdict.quality, reference(lambda run: run.score)),
        (verdict.speed, np.exp(reference(lambda run: -np.log(run.seconds)))),
        (verdict.memory, np.exp(reference(lambda run: np.log(run.peak_bytes)))),
    ):
        assert (finding.low, finding.high) == pytest.approx(tuple(expected))
    assert "cover seeds only" in " ".join(describe_verdict(verdict))
    assert "cover seeds only" in describe_method([verdict], VerdictSettings())


@pytest.mark.parametrize(("ratio", "expected"), [(1.01, "same"), (1.1, "worse"), (0.9, "better")])
def test_a_steady_but_tiny_difference_in_memory_is_no_claim(ratio, expected):
    scores = [0.5, 0.6, 0.7]
    new = runs_of(scores, [round(ratio * 10**9) + seed for seed in range(3)])
    assert judge_commands(COMMANDS, runs_of(scores), new).memory.verdict == expected


def test_scores_that_ignore_the_seed_give_no_interval():
    commands = COMMANDS.model_copy(update={"new": "b"})
    verdict = judge_commands(commands, runs_of([0.9] * 5), runs_of([0.91] * 5))
    assert (verdict.quality.verdict, verdict.quality.low) == ("unclear", None)
    text = " ".join(describe_verdict(verdict))
    assert "91.0% against 90.0% with the old command, but scores that never vary" in text
    assert "The new command has no {seed}" in text and "Check that it uses its seed" in text


@pytest.mark.parametrize(("score", "expected"), [(0.8, "worse"), (0.9, "unclear"), (1, "better")])
def test_scores_that_no_seed_changes_are_compared_exactly(score, expected):
    verdict = judge_commands(COMMANDS, runs_of([0.9] * 3), runs_of([score] * 3))
    assert verdict.quality.verdict == expected
    assert (verdict.quality.low, verdict.quality.high) == pytest.approx((score - 0.9,) * 2)
    assert "Check that it uses its seed" in " ".join(describe_verdict(verdict))


def test_one_more_right_answer_on_each_of_two_seeds_is_no_claim():
    verdict = judge_commands(COMMANDS, runs_of([0.5, 0.75]), runs_of([0.75, 1.0]))
    assert verdict.quality.verdict == "unclear"


def test_runs_that_diverge_count_as_failed_and_flatter_nothing():
    old = runs_of([0.5, 0.6, 0.7])
    some = judge_commands(COMMANDS, old, runs_of([0.9, None, 1.0]))
    assert (some.quality.verdict, some.quality.failed) == ("unclear", 1)
    assert some.quality.seeds == [0, 2] and len(some.speed.new) == 2
    every = judge_commands(COMMANDS, old, runs_of([None] * 3))
    assert (every.quality.verdict, every.speed.verdict) == ("worse", "unclear")
    assert "every run failed, and none did with the old command" in describe_verdict(every)[0]


def test_a_loss_and_a_percentage_are_worded_as_what_they_are():
    old, new = runs_of([90, 90.1, 90.2]), runs_of([80, 80.1, 80.21])
    assert "80.10 against 90.10" in describe_verdict(judge_commands(COMMANDS, old, new))[0]
    loss = COMMANDS.model_copy(update={"metric": "val/loss", "higher_is_better": False})
    headline = describe_verdict(judge_commands(loss, old, new))[0]
    assert "lower than with the old command, which is better" in headline
