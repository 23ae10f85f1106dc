"""Compares the speed of two experiments by pairs of short trials."""

import math
import time
from dataclasses import dataclass, field

from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.training import TrialResult
from workbench_core.spec.protocol.verdicts import Speed
from workbench_core.studies.statistics import ErrorBudget, judge, paired_ratio
from workbench_core.studies.trial_runner import TrialRunner

PASS_SECONDS = 0.25
"""A trial times two passes over its samples, and each should take about this long."""
_LONGEST_PASS_SECONDS = 1.5
_FEWEST_PAIRS = 4


@dataclass
class ArmTimings:
    """The trials of one arm."""

    experiment: Experiment
    first: TrialResult
    """The first trial gives the warm-up and the peak memory. Its speed is not among `speeds`."""
    speeds: list[float] = field(default_factory=list)
    """Samples a second, one for each pair of trials."""

    @property
    def mean_speed(self) -> float:
        return sum(self.speeds) / len(self.speeds)


@dataclass(frozen=True)
class PairedTimings:
    """The trials of both arms."""

    old: ArmTimings
    new: ArmTimings
    steps: int
    """Steps timed in each trial of the new arm."""

    @property
    def first_pair_slowdown(self) -> float:
        """How many times as slow the new arm was in the first pair."""
        return self.old.speeds[0] / self.new.speeds[0]

    def speed(self, comparisons: int = 1) -> Speed:
        """The interval is corrected for the number of `comparisons` that the study makes."""
        budget = ErrorBudget(comparisons, look=None)
        ratio = paired_ratio(self.old.speeds, self.new.speeds, budget)
        finding = judge(ratio, neutral=1, higher_is_better=True)
        return Speed(**finding.model_dump(), old=self.old.speeds, new=self.new.speeds)


def time_pairs(
    runner: TrialRunner,
    old: Experiment,
    new: Experiment,
    pairs: int,
    seconds: float,
    doing: str = "Timing",
    period: int = 1,
    slowdown_limit: float = math.inf,
) -> PairedTimings:
    """Times the arms in the order old, new, new, old, so that drift in the machine affects both.

    Each arm has a process of its own, and they take turns. Every trial starts afresh and sees the
    same samples. It covers whole periods of `period` steps, if that is affordable. Timing stops
    before `pairs` pairs when another would overrun `seconds`, or when the new arm is over
    `slowdown_limit` times as slow in the first pair.
    """
    runner.progress(doing, 0, pairs)
    old_arm = ArmTimings(old, runner.first_trial(old))
    new_arm = ArmTimings(new, runner.first_trial(new))
    runner.wait_until_quiet()
    runner.arms.prepare(old, new)
    deadline = time.monotonic() + seconds
    samples = _samples_per_pass(old_arm.first, new_arm.first, period)
    timings = PairedTimings(old_arm, new_arm, 2 * samples // new_arm.first.samples_per_step)
    order = [old_arm, new_arm]
    for done in range(1, pairs + 1):
        began = time.monotonic()
        for arm in order:
            arm.speeds.append(runner.samples_per_second(arm.experiment, samples))
        order.reverse()
        runner.progress(doing, done, pairs)
        if timings.first_pair_slowdown > slowdown_limit:
            break
        now = time.monotonic()
        next_pair_ends = now + (now - began)
        if done >= _FEWEST_PAIRS and next_pair_ends > deadline:
            break
    return timings


def _samples_per_pass(old: TrialResult, new: TrialResult, period: int) -> int:
    """A number that is a whole count of steps in both arms, where such a number is small."""
    sizes = (old.samples_per_step, new.samples_per_step)
    unit = math.lcm(*sizes)
    if unit > 8 * max(sizes):
        unit = max(sizes)
    slowest = max(old.seconds_per_sample, new.seconds_per_sample)
    period_samples = period * new.samples_per_step
    if period > 1 and period_samples * slowest <= _LONGEST_PASS_SECONDS:
        unit = period_samples
    wanted = min(PASS_SECONDS / slowest, old.samples)
    return unit * max(round(wanted / unit), 1)
