"""Intervals from pairs of measurements, and the verdict that follows from an interval."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev

from workbench_core.spec.protocol.verdicts import Direction, Finding, Interval
from workbench_core.studies.statistics.budget import MEASURED_ONCE, ErrorBudget, critical_value

NOT_MEASURED = Interval(estimate=None, low=None, high=None)


def paired_difference(
    old: Sequence[float],
    new: Sequence[float],
    budget: ErrorBudget = MEASURED_ONCE,
    least_deviation: float = 0,
) -> Interval:
    """The mean of new minus old, by Student's t. One pair gives an estimate with no bounds.

    The differences are taken to have a standard deviation of at least `least_deviation`.
    """
    differences = [after - before for before, after in zip(old, new, strict=True)]
    count = len(differences)
    if count == 0:
        return NOT_MEASURED
    mean = fmean(differences)
    if count == 1:
        return Interval(estimate=mean, low=None, high=None)
    deviation = max(stdev(differences), least_deviation)
    margin = critical_value(budget.alpha, count - 1) * deviation / math.sqrt(count)
    return Interval(estimate=mean, low=mean - margin, high=mean + margin)


def paired_ratio(
    old: Sequence[float], new: Sequence[float], budget: ErrorBudget = MEASURED_ONCE
) -> Interval:
    """The ratio of new to old. It uses logarithms, because noise in timings is multiplicative."""
    logs = paired_difference(
        [math.log(each) for each in old], [math.log(each) for each in new], budget
    )
    return Interval(estimate=_exp(logs.estimate), low=_exp(logs.low), high=_exp(logs.high))


def _exp(value: float | None) -> float | None:
    return None if value is None else math.exp(value)


def judge(interval: Interval, neutral: float, higher_is_better: bool) -> Finding:
    """The verdict is `unclear` unless the whole interval lies on one side of `neutral`."""
    low, high = interval.low, interval.high
    verdict: Direction
    if low is None or high is None or low <= neutral <= high:
        verdict = "unclear"
    elif (low > neutral) == higher_is_better:
        verdict = "better"
    else:
        verdict = "worse"
    return Finding(estimate=interval.estimate, low=low, high=high, verdict=verdict)
