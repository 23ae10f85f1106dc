"""Metrics that can be taken on any subset of the validated samples, and split up by sample."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


class Metric(ABC):
    """One metric of one validation. `rows` are positions among its samples, in the order scored."""

    @abstractmethod
    def score(self, rows: np.ndarray) -> float:
        """The metric on those samples alone."""

    @abstractmethod
    def influence(self, rows: np.ndarray) -> np.ndarray:
        """For each of two or more samples, how far it raises their score, times their number.

        A constant may be added to all of them.
        """

    def values(self, rows: np.ndarray) -> np.ndarray:
        """A value for each sample, whose mean has the score's size and its standard error."""
        influence = self.influence(rows) if len(rows) > 1 else np.zeros(1)
        return self.score(rows) + (influence - influence.mean())


@dataclass(frozen=True)
class Mean(Metric):
    """A mean over samples, or over their pixels or tokens, which `weights` then counts."""

    sums: np.ndarray
    weights: np.ndarray

    def score(self, rows: np.ndarray) -> float:
        return float(self.sums[rows].sum() / (self.weights[rows].sum() or 1))

    def influence(self, rows: np.ndarray) -> np.ndarray:
        weights = self.weights[rows]
        return (self.sums[rows] - self.score(rows) * weights) / (weights.mean() or 1)

    def values(self, rows: np.ndarray) -> np.ndarray:
        if (self.weights[rows] == 1).all():
            return self.sums[rows]  # The same values, but without any rounding.
        return super().values(rows)


@dataclass(frozen=True)
class FromTotals(Metric):
    """A metric that is a formula of some totals over the samples, as RMSE, mIoU and BLEU are."""

    terms: np.ndarray
    """A row for each sample, with what it adds to each total."""
    formula: Callable[[np.ndarray], np.ndarray]
    """Takes any number of rows of totals, and returns the score of each."""

    def score(self, rows: np.ndarray) -> float:
        return float(self.formula(self.terms[rows].sum(axis=0, keepdims=True))[0])

    def influence(self, rows: np.ndarray) -> np.ndarray:
        """The jackknife. Leaving a sample out only takes its terms off the totals."""
        terms = self.terms[rows]
        without_each = self.formula(terms.sum(axis=0) - terms)
        return (len(rows) - 1) * (without_each.mean() - without_each)


def root_mean_square(squared_errors: np.ndarray) -> Metric:
    terms = np.column_stack([squared_errors, np.ones_like(squared_errors)])
    return FromTotals(terms, lambda totals: np.sqrt(totals[:, 0] / totals[:, 1]))
