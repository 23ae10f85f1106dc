"""The metrics of multi-label classification: mAP, and macro and micro F1."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from workbench_core.backend.tasks.metrics import FromTotals, Metric
from workbench_core.studies.evaluation.average_precision import Ranking


@dataclass(frozen=True)
class MeanOverLabels(Metric):
    """The mean of a score over the labels that have a positive. It is 0 if none has."""

    tags: np.ndarray
    """Whether each sample, in the rows, has each label."""
    logits: np.ndarray

    @abstractmethod
    def of_label(self, has: np.ndarray, logits: np.ndarray) -> float:
        """One label's score."""

    @abstractmethod
    def without_each(self, has: np.ndarray, logits: np.ndarray) -> np.ndarray:
        """One label's score without each sample in turn, or NaN if no positive would be left."""

    def score(self, rows: np.ndarray) -> float:
        scores = [self.of_label(*label) for label in self._labels(rows)]
        return sum(scores) / max(len(scores), 1)

    def influence(self, rows: np.ndarray) -> np.ndarray:
        """The exact jackknife, at the cost of one pass over the samples for each label."""
        sums = np.zeros(len(rows))
        counts = np.zeros(len(rows))
        for label in self._labels(rows):
            scores = self.without_each(*label)
            sums += np.nan_to_num(scores)
            counts += ~np.isnan(scores)
        means = sums / np.maximum(counts, 1)
        return (len(rows) - 1) * (means.mean() - means)

    def _labels(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for has, logits in zip(self.tags[rows].T, self.logits[rows].T, strict=True):
            if has.any():
                yield has, logits


class MeanAveragePrecision(MeanOverLabels):
    def of_label(self, has: np.ndarray, logits: np.ndarray) -> float:
        return Ranking(has, logits).average_precision

    def without_each(self, has: np.ndarray, logits: np.ndarray) -> np.ndarray:
        return Ranking(has, logits).without_each()


class MacroF1(MeanOverLabels):
    def of_label(self, has: np.ndarray, logits: np.ndarray) -> float:
        terms = _f1_terms(has[:, None], logits[:, None])
        return float(_f1(terms.sum(axis=0, keepdims=True))[0])

    def without_each(self, has: np.ndarray, logits: np.ndarray) -> np.ndarray:
        terms = _f1_terms(has[:, None], logits[:, None])
        return np.where(has.sum() > has, _f1(terms.sum(axis=0) - terms), np.nan)


def micro_f1(tags: np.ndarray, logits: np.ndarray) -> Metric:
    """The F1 of all decisions together, whichever label they are about."""
    return FromTotals(_f1_terms(tags, logits), _f1)


def _f1_terms(tags: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """For each sample, its hits, and its true and its predicted tags together."""
    predicted = logits > 0
    hits = (tags & predicted).sum(axis=1)
    return np.column_stack([hits, tags.sum(axis=1) + predicted.sum(axis=1)])


def _f1(totals: np.ndarray) -> np.ndarray:
    hits, true_and_predicted = totals.T
    return 2 * hits / np.maximum(true_and_predicted, 1)
