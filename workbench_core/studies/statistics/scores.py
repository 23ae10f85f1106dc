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
from workbench_core.studies.statistics.noise import ROUNDING, Noise, measure_noise
from workbench_core.studies.statistics.paired import NOT_MEASURED

NEGLIGIBLE = 0.005
"""A difference too small to matter: half a point of accuracy, or this share of another score."""
_LARGEST_EXPONENT = 50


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
    scale = 1 if noise.right_or_wrong else abs(fmean(run.score for run in old))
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
    if score_range == (-math.inf, math.inf) and noise.right_or_wrong:
        lowest, highest = 0, 1
    margin = noise.margin(budget)
    if math.isfinite(highest - lowest):
        span = highest - lowest
        share = min(max((estimate - lowest) / span, 0), 1)
        trials = _effective_samples(share, span, noise, budget)
        if noise.right_or_wrong:
            trials = min(trials, noise.samples)
        low, high = (lowest + span * end for end in _clopper_pearson(share, trials, budget))
    elif math.isfinite(lowest) and estimate > lowest:
        # An error is skewed to the right, and its logarithm much less so.
        factor = math.exp(min(margin / (estimate - lowest), _LARGEST_EXPONENT))
        low = lowest + (estimate - lowest) / factor
        high = lowest + (estimate - lowest) * factor
    else:
        low = max(estimate - margin, lowest)
        high = min(estimate + margin, highest)
    return Interval(estimate=estimate, low=min(low, estimate), high=max(high, estimate))


def _are_measured(runs: Sequence[SampleScores]) -> bool:
    return bool(runs) and all(len(run.values) and np.isfinite(run.values).all() for run in runs)


def _effective_samples(share: float, span: float, noise: Noise, budget: ErrorBudget) -> float:
    """Korn and Graubard's: how many independent right or wrong answers would be as noisy."""
    # Clopper and Pearson's interval makes its own allowance for what was not seen.
    margin = replace(noise, one_sample=0).margin(budget) / span
    if margin <= ROUNDING or share in (0, 1):
        return noise.groups
    variance = share * (1 - share) * noise.samples / (noise.samples - 1)
    return variance * (critical_value(budget.alpha_of_all_looks) / margin) ** 2


def _clopper_pearson(share: float, trials: float, budget: ErrorBudget) -> tuple[float, float]:
    from scipy.special import betaincinv  # Slow to import, and most commands never need it.

    tail = budget.alpha_of_all_looks / 2
    right = share * trials
    wrong = trials - right
    low = float(betaincinv(right, wrong + 1, tail)) if right > 0 else 0.0
    high = float(betaincinv(right + 1, wrong, 1 - tail)) if wrong > 0 else 1.0
    return low, high
