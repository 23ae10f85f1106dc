"""When noisy curves reach a target, and how much sooner one arm's do than another's.

Higher is better here. For a metric such as an error, negate the curves and the target.
"""

import math
from collections.abc import Sequence
from statistics import stdev

import numpy as np

from workbench_core.spec.protocol.verdicts import Interval
from workbench_core.store.timed_curve import TimedCurve
from workbench_core.studies.statistics.budget import ErrorBudget, critical_value
from workbench_core.studies.statistics.paired import NOT_MEASURED

_HOLDING_SHARE = 0.25
"""The share of a curve's points over which a score has to hold."""
_MOST_BUCKETS = 256
_RESAMPLES_IN_A_TAIL = 20
_MOST_RESAMPLES = 20_000
_WIDEST_MARGIN = 20
"""On the logarithm of the ratio. Two seeds at a late look could otherwise overflow a float."""


def held_scores(scores: np.ndarray) -> np.ndarray:
    """What a curve holds from each point on: the lowest mean of a short stretch starting there.

    A lucky point is pulled down by those after it, and a curve that never falls stays as it is.
    The points are on the first axis.
    """
    held = scores.copy()
    sums = scores.copy()
    for later in range(1, math.ceil(_HOLDING_SHARE * len(scores))):
        sums[:-later] += scores[later:]
        np.minimum(held[:-later], sums[:-later] / (later + 1), out=held[:-later])
    return held


def crossing_times(seconds: np.ndarray, scores: np.ndarray, target: float) -> np.ndarray:
    """When each column of `scores` first holds the target, by interpolation, or else infinity."""
    held = held_scores(scores)
    holds = held >= target - 1e-7 * abs(target)  # 90 right answers in 100 do reach 0.9.
    after = holds.argmax(axis=0)
    before = np.maximum(after - 1, 0)
    columns = np.arange(scores.shape[1])
    rise = held[after, columns] - held[before, columns]
    share = np.clip((target - held[before, columns]) / np.where(rise > 0, rise, 1), 0, 1)
    times = seconds[before] + share * (seconds[after] - seconds[before])
    return np.where(holds.any(axis=0), times, np.inf)


def crossing_time(curve: TimedCurve | None, target: float) -> float:
    """A run that failed has no curve, and never gets there."""
    if curve is None:
        return math.inf
    return float(crossing_times(curve.seconds, curve.scores[:, None], target)[0])


def compare_crossings(
    old: Sequence[TimedCurve | None],
    new: Sequence[TimedCurve | None],
    target: float,
    budget: ErrorBudget,
) -> Interval:
    """The geometric mean over the seeds of the new arm's time divided by the old arm's.

    The seeds give a margin by Student's t, and the samples give one by a bootstrap. Each end of the
    interval joins the two in quadrature.

    A seed on which neither arm gets there favours neither, and is left out. If only one does, the
    other counts as taking as long as the longer of the two runs. Outside a resample, that leaves no
    estimate, and opens one end of the interval: to 0, or to None.
    """
    pairs = [
        pair
        for pair in zip(old, new, strict=True)
        if any(math.isfinite(crossing_time(curve, target)) for curve in pair)
    ]
    if not pairs:
        return NOT_MEASURED
    bootstrap = _Bootstrap([curve for pair in pairs for curve in pair if curve], budget.alpha)
    # These have a row for each seed. Column 0 is what was seen, and the others are resamples.
    old_times = np.array([bootstrap.times(curve, target) for curve, _ in pairs])
    new_times = np.array([bootstrap.times(curve, target) for _, curve in pairs])
    ends = np.array([[max(curve.seconds[-1] for curve in pair if curve)] for pair in pairs])
    logs = np.log(np.minimum(new_times, ends) / np.minimum(old_times, ends))
    counts = (np.isfinite(old_times) | np.isfinite(new_times)).sum(axis=0)
    means = logs.sum(axis=0)[counts > 0] / counts[counts > 0]
    old_misses, new_misses = np.isinf(old_times[:, 0]).any(), np.isinf(new_times[:, 0]).any()

    centre, seeds = float(means[0]), len(pairs)
    estimate = None if old_misses or new_misses else math.exp(centre)
    if seeds < 2 or bootstrap.buckets < 2 or (old_misses and new_misses):
        return Interval(estimate=estimate, low=None, high=None)

    by_seeds = critical_value(budget.alpha, seeds - 1) * stdev(logs[:, 0]) / math.sqrt(seeds)
    quantiles = np.quantile(means, [budget.alpha / 2, 1 - budget.alpha / 2])
    below, above = np.hypot(by_seeds, bootstrap.widening * (quantiles - centre))
    return Interval(
        estimate=estimate,
        low=0 if old_misses else math.exp(centre - min(below, _WIDEST_MARGIN)),
        high=None if new_misses else math.exp(centre + min(above, _WIDEST_MARGIN)),
    )


class _Bootstrap:
    """Draws random weights for the groups of samples. Every run gets the same weights.

    To keep that cheap, many groups are first dealt at random into fewer buckets.
    """

    def __init__(self, curves: Sequence[TimedCurve], alpha: float) -> None:
        random = np.random.default_rng(0)
        self._groups = np.unique(np.concatenate([curve.groups for curve in curves]))
        self.buckets = min(len(self._groups), _MOST_BUCKETS)
        self._bucket_of_group = random.permutation(len(self._groups)) % self.buckets
        resamples = min(round(2 * _RESAMPLES_IN_A_TAIL / alpha), _MOST_RESAMPLES)
        self._weights = random.standard_exponential((self.buckets, 1 + resamples))
        self._weights[:, 0] = 1
        self._alpha = alpha

    @property
    def widening(self) -> float:
        """The factor that makes up for a bootstrap's narrowness with few groups."""
        count = self.buckets
        students = critical_value(self._alpha, count - 1) / critical_value(self._alpha)
        return students * math.sqrt((count + 1) / (count - 1))

    def times(self, curve: TimedCurve | None, target: float) -> np.ndarray:
        """When the run reaches the target on the samples as they are, and then in each resample."""
        if curve is None:
            return np.full(self._weights.shape[1], np.inf)
        buckets = self._bucket_of_group[np.searchsorted(self._groups, curve.groups)]
        sums = np.array([np.bincount(buckets, point, self.buckets) for point in curve.values])
        sizes = np.bincount(buckets, minlength=self.buckets)
        scores = (sums @ self._weights) / (sizes @ self._weights)
        return crossing_times(curve.seconds, scores, target)
