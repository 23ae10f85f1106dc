"""One label's average precision, and what it would be without each sample."""

from functools import cached_property

import numpy as np


class Ranking:
    """The samples in falling order of one label's scores. At least one must be a positive.

    Samples with equal scores share a rank, so AP is scikit-learn's `average_precision_score`.
    """

    def __init__(self, is_positive: np.ndarray, scores: np.ndarray) -> None:
        self._is_positive = is_positive
        _, self._rank, sizes = np.unique(-scores, return_inverse=True, return_counts=True)
        self._positives = np.bincount(self._rank, is_positive)
        self._hits = np.cumsum(self._positives)
        self._seen = np.cumsum(sizes)
        self._terms = self._positives * self._hits / self._seen
        self.support = int(self._hits[-1])
        """The number of positives."""

    @cached_property
    def average_precision(self) -> float:
        return float(self._terms.sum() / self.support)

    def without_each(self) -> np.ndarray:
        """The exact AP without each sample in turn. It is NaN without a label's only positive.

        Leaving a sample out changes the precision only at its own rank and below.
        """
        positives, hits = self._positives, self._hits
        seen = np.maximum(self._seen - 1, 1)
        above = np.cumsum(self._terms) - self._terms
        without_negative = (above + _sums_from(positives * hits / seen)) / self.support
        # The positive that is left out takes its own term with it.
        precisions = (hits - 1) / seen
        remaining = above + _sums_from(positives * precisions) - precisions
        without_positive = remaining / (self.support - 1 or np.nan)
        return np.where(
            self._is_positive, without_positive[self._rank], without_negative[self._rank]
        )


def _sums_from(terms: np.ndarray) -> np.ndarray:
    """For each position, the sum of the terms from there to the end."""
    return np.cumsum(terms[::-1])[::-1]
