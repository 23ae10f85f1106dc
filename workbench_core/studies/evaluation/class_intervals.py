"""95% intervals for a classifier's scores on one split, which cover the choice of its samples.

Every score is built from shares of samples: a class's recall is the share of its samples that were
found. `docs/intervals.md` describes the method, and how often the intervals hold the truth.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from workbench_core.spec.protocol.inference import Bounds

_Z = 1.959963984540054
"""The 97.5% point of the normal distribution."""
_FEW = 3
"""With at most this many hits or misses, Wilson's interval is too short on that side."""

Transform = Callable[[np.ndarray], np.ndarray]
"""An increasing function that turns shares into scores."""


def f1_of_overlap(overlap: np.ndarray) -> np.ndarray:
    """F1, from the share of hits among the samples that have a class as label or as prediction."""
    return 2 * overlap / (1 + overlap)


@dataclass(frozen=True)
class Shares:
    """For each class, the share of some trials that were hits, with the groups that they are in.

    A cell is the trials of one class in one group. The arrays have an entry for each cell.
    """

    class_count: int
    cell_class: np.ndarray
    cell_group: np.ndarray
    cell_hits: np.ndarray
    cell_trials: np.ndarray

    @classmethod
    def count(
        cls, classes: np.ndarray, groups: np.ndarray, hits: np.ndarray, class_count: int
    ) -> Self:
        """From the class, the group and the outcome of each trial."""
        numbered = np.unique(groups, return_inverse=True)[1]
        cells, cell_of = np.unique(numbered * class_count + classes, return_inverse=True)
        group, of_class = np.divmod(cells, class_count)
        return cls(class_count, of_class, group, np.bincount(cell_of, hits), np.bincount(cell_of))

    def _by_class(self, of_cells: np.ndarray) -> np.ndarray:
        return np.bincount(self.cell_class, of_cells, self.class_count)

    @cached_property
    def trials(self) -> np.ndarray:
        return self._by_class(self.cell_trials)

    @cached_property
    def hits(self) -> np.ndarray:
        return self._by_class(self.cell_hits)

    @cached_property
    def shares(self) -> np.ndarray:
        """A class without trials has the share 0, as in scikit-learn."""
        return self.hits / np.maximum(self.trials, 1)

    @cached_property
    def bounds(self) -> np.ndarray:
        """A row of lower bounds, and one of upper bounds. A class without trials gets 0 to 1."""
        bounds = share_bounds(self.shares, self._effective_trials())
        return np.where(self.trials > 0, bounds, [[0], [1]])

    def _effective_trials(self) -> np.ndarray:
        """How many independent trials would say as much. Without groups, it is all of them."""
        trials = np.maximum(self.trials, 1)
        group_size = np.maximum(self._by_class(self.cell_trials**2) / trials, 1)
        residuals = self.cell_hits - self.shares[self.cell_class] * self.cell_trials
        # A few misses cannot show that whole groups never fail together. So both variances start
        # from one miss that takes its group with it: with no misses, each group is one trial.
        grouped = self._by_class(residuals**2) + group_size
        independent = trials * self.shares * (1 - self.shares) + 1
        design_effect = np.maximum(grouped / independent, 1)
        return trials / design_effect * (_t(trials) / _t(trials / group_size)) ** 2

    def bounds_of_mean(self, transform: Transform = np.asarray) -> tuple[float, float]:
        """The interval of the mean score of the classes that have trials."""
        present = self.trials > 0
        scores = transform(self.shares)[present]
        changes = self._changes_without_each_cell(transform, scores.mean()) / len(scores)
        return jackknife_bounds(
            scores,
            transform(self.bounds)[:, present],
            np.sqrt(self._by_class(changes**2))[present],
            np.bincount(self.cell_group, changes),
            np.bincount(self.cell_group, self.cell_trials),
        )

    def _changes_without_each_cell(self, transform: Transform, mean: float) -> np.ndarray:
        """How its class's score moves. A class with no other cell leaves, and counts as `mean`."""
        trials = self.trials[self.cell_class] - self.cell_trials
        hits = self.hits[self.cell_class] - self.cell_hits
        without = np.where(trials > 0, transform(hits / np.maximum(trials, 1)), mean)
        return without - transform(self.shares)[self.cell_class]


def jackknife_bounds(
    scores: np.ndarray,
    bounds: np.ndarray,
    spreads: np.ndarray,
    by_group: np.ndarray,
    group_sizes: np.ndarray,
) -> tuple[float, float]:
    """The interval of the mean of some classes' `scores`, which have `bounds` of their own.

    `by_group` is how the mean moves without each group, and `spreads` are the classes' parts in
    its standard error. A class with few samples or few misses can be further off than its spread
    shows, so each side adds the largest such excess of any class.
    """
    if len(by_group) == 1:  # One group says nothing of how groups differ.
        return 0.0, 1.0
    mean = scores.mean()
    critical = _t(group_sizes.sum() ** 2 / (group_sizes**2).sum())
    margin = critical * np.sqrt(np.sum((by_group - by_group.mean()) ** 2))
    own_margins = np.minimum(critical * spreads, margin)
    reaches = np.abs(bounds - scores) / len(scores)
    below, above = np.maximum(reaches - own_margins, 0).max(axis=1)
    # A small class's F1 is too low on average, and its AP too high. A mean does not undo that.
    unbiased = mean - by_group.sum()
    low = min(mean, unbiased) - margin - below
    high = max(mean, unbiased) + margin + above
    return max(float(low), 0.0), min(float(high), 1.0)


def jackknife_share_bounds(
    share: float, without_each: np.ndarray, groups: np.ndarray, counts: np.ndarray
) -> Bounds:
    """The interval of one class's score between 0 and 1, such as its IoU or a detector's AP.

    For each sample, `without_each` has the score without it, or NaN if none would be left, and
    `counts` has how many pixels or objects it brings to the score. The score is treated as a share
    of as many trials as would have its jackknife variance, and of no more than there are of those.
    """
    groups = np.unique(groups, return_inverse=True)[1]
    counts_by_group = np.bincount(groups, counts)
    # Where the variance cannot be seen, each group that has the class is one trial.
    trials = float(np.count_nonzero(counts_by_group))
    if trials > 1 and 0 < share < 1:
        changes = np.bincount(groups, np.nan_to_num(without_each - np.nanmean(without_each)))
        variance = np.square(changes - changes.mean()).sum()
        if variance > 1e-18:
            effective_groups = counts_by_group.sum() ** 2 / np.square(counts_by_group).sum()
            widening = (_t(effective_groups) / _Z) ** 2
            trials = min(share * (1 - share) / (variance * widening), counts.sum())
    return as_bounds(*share_bounds(np.array(min(share, 1)), np.array(trials)))


def as_bounds(low: float, high: float) -> Bounds:
    return Bounds(low=float(low), high=float(high))


def share_bounds(shares: np.ndarray, trials: np.ndarray) -> np.ndarray:
    """A row of lower bounds and one of upper bounds, for shares of independent trials."""
    return np.array([_lower_bound(shares, trials), 1 - _lower_bound(1 - shares, trials)])


def _lower_bound(share: np.ndarray, trials: np.ndarray) -> np.ndarray:
    """Wilson's bound, or for a few hits the one-sided Poisson bound if that is lower."""
    from scipy.special import gammaincinv

    hits = share * trials
    spread = _Z * np.sqrt(hits * (1 - share) + _Z**2 / 4)
    wilson = (hits + _Z**2 / 2 - spread) / (trials + _Z**2)
    poisson = np.nan_to_num(gammaincinv(hits, 0.05)) / trials
    return np.clip(np.where(hits.round() <= _FEW, np.minimum(wilson, poisson), wilson), 0, share)


def _t(count: np.ndarray) -> np.ndarray:
    """The 97.5% point of Student's t for a mean of `count` values."""
    from scipy.special import stdtrit

    return stdtrit(np.maximum(count - 1, 1), 0.975)
