"""Intervals for scores, which cover both the seeds and the choice of validation samples."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np

from workbench_core.spec.protocol.verdicts import Interval, Limit
from workbench_core.store.sample_scores import SampleScores
from workbench_core.studies.statistics.budget import ErrorBudget, critical_value
from workbench_core.studies.statistics.limit import find_limit
from workbench_core.studies.statistics.noise import Noise, is_right_or_wrong, measure_noise
from workbench_core.studies.statistics.paired import NOT_MEASURED

NEGLIGIBLE = 0.005
"""A difference too small to matter: half a point of accuracy, or this share of another score."""


def compare_scores(
    old: Sequence[SampleScores], new: Sequence[SampleScores], budget: ErrorBudget, folds: int = 0
) -> tuple[Interval, Limit | None]:
    """The new arm's mean score minus the old arm's, from runs that are paired by their seeds.

    With `folds`, the runs are all the folds of all the repeats. One pair of runs says nothing about
    seeds, and one group nothing about samples: either gives an estimate with no bounds or limit.
    """
    if not _are_measured([*old, *new]):
        return NOT_MEASURED, None
    estimate = fmean(after.score - before.score for before, after in zip(old, new, strict=True))
    noise = measure_noise(new, baseline=old, folds=folds)
    if noise.runs == 1 or noise.groups == 1:
        return Interval(estimate=estimate, low=None, high=None), None
    margin = noise.margin(budget)
    interval = Interval(estimate=estimate, low=estimate - margin, high=estimate + margin)
    scale = 1 if is_right_or_wrong(old) else abs(fmean(run.score for run in old))
    return interval, find_limit(noise, estimate, NEGLIGIBLE * scale, budget, folds)


def score_interval(
    runs: Sequence[SampleScores],
    budget: ErrorBudget,
    folds: int = 0,
    score_range: tuple[float, float] = (-math.inf, math.inf),
) -> Interval:
    """One arm's mean score. For a single run, the interval is that of its weights alone.

    The interval stays within `score_range`, which is 0 to 1 for scores that are right or wrong.
    """
    if not _are_measured(runs):
        return NOT_MEASURED
    estimate = fmean(run.score for run in runs)
    noise = measure_noise(runs, folds=folds)
    if noise.groups == 1:
        return Interval(estimate=estimate, low=None, high=None)

    lowest, highest = score_range
    if score_range == (-math.inf, math.inf) and is_right_or_wrong(runs):
        lowest, highest = 0, 1
    margin = noise.margin(budget)
    if math.isfinite(highest - lowest):
        low, high = _bounded_interval(estimate, noise, budget, lowest, highest)
    elif math.isfinite(lowest) and estimate > lowest:
        # An error is skewed to the right, and its logarithm much less so.
        factor = math.exp(min(margin / (estimate - lowest), 700))
        low = lowest + (estimate - lowest) / factor
        high = lowest + (estimate - lowest) * factor
    else:
        low = max(estimate - margin, lowest)
        high = min(estimate + margin, highest)
    return Interval(estimate=estimate, low=min(low, estimate), high=max(high, estimate))


def _are_measured(runs: Sequence[SampleScores]) -> bool:
    return bool(runs) and all(len(run.values) and np.isfinite(run.values).all() for run in runs)


def _bounded_interval(
    estimate: float, noise: Noise, budget: ErrorBudget, lowest: float, highest: float
) -> tuple[float, float]:
    """Korn and Graubard's: Clopper and Pearson's interval, at the effective number of samples."""
    from scipy.special import betaincinv  # Slow to import, and most commands never need it.

    span = highest - lowest
    share = min(max((estimate - lowest) / span, 0), 1)
    alpha = budget.alpha_of_all_looks
    # This interval makes its own allowance for the samples that were not seen.
    margin = replace(noise, one_sample=0).margin(budget) / span
    if margin > 0 and 0 < share < 1:
        trials = share * (1 - share) * (critical_value(alpha) / margin) ** 2
    else:
        trials = noise.groups
    if noise.one_sample * noise.samples >= span:
        trials = min(trials, noise.samples)
    right = share * trials
    wrong = trials - right
    low = float(betaincinv(right, wrong + 1, alpha / 2)) if right > 0 else 0.0
    high = float(betaincinv(right + 1, wrong, 1 - alpha / 2)) if wrong > 0 else 1.0
    return lowest + span * low, lowest + span * high
