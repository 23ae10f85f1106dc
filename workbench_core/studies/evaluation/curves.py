"""Computes ROC, precision-recall and calibration curves, by scikit-learn's definitions."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from workbench_core.spec.protocol.curves import (
    CalibrationCurve,
    ClassCurves,
    Curves,
    PrecisionRecallCurve,
    RocCurve,
)

CALIBRATION_BINS = 10
MOST_PROBABILITIES = 50_000_000
"""The most samples times classes whose probabilities are kept in memory for the curves."""
_MOST_POINTS = 100
_FEWEST_POINTS = 20
_POINTS_OF_ALL_CLASSES = 5000
"""With many classes each curve gets fewer points, so that the result stays small."""
_MEAN_RECALLS = np.linspace(0, 1, _MOST_POINTS + 1)
_MEAN_FALSE_POSITIVE_RATES = _MEAN_RECALLS**2
"""They lie closest together near 0, where a good model's curve bends."""


def classifier_curves(
    names: Sequence[str], labels: np.ndarray, probabilities: np.ndarray
) -> Curves:
    """Each class against the rest. `probabilities` has a row for each of `labels`."""
    has_class = labels[:, None] == np.arange(len(names))
    is_right = probabilities.argmax(axis=1) == labels
    of_top_class = calibration_curve(is_right, probabilities.max(axis=1))
    curves = _curves(names, has_class, probabilities, probabilities, "All classes", of_top_class)
    if len(names) > 2:
        return curves
    # Two classes' curves show the same decisions from both sides, so their mean would mislead.
    overall = curves.overall.model_copy(update={"roc": None, "precision_recall": None})
    return Curves(overall=overall, classes=curves.classes)


def label_curves(names: Sequence[str], tags: np.ndarray, logits: np.ndarray) -> Curves:
    """Samples are ranked by their logits, which stay apart where probabilities round to 1."""
    probabilities = np.exp(-np.logaddexp(0, -logits.astype(float)))
    of_all = calibration_curve(tags.ravel(), probabilities.ravel())
    return _curves(names, tags, logits, probabilities, "All labels", of_all)


def calibration_curve(came_true: np.ndarray, probabilities: np.ndarray) -> CalibrationCurve:
    """The bins have equal widths. A probability on an edge belongs to the bin below it."""
    inner_edges = np.linspace(0, 1, CALIBRATION_BINS + 1)[1:-1]
    bins = np.searchsorted(inner_edges, probabilities)
    counts = np.bincount(bins)
    filled = counts > 0
    return CalibrationCurve(
        probability=(np.bincount(bins, probabilities)[filled] / counts[filled]).tolist(),
        frequency=(np.bincount(bins, came_true)[filled] / counts[filled]).tolist(),
        samples=counts[filled].tolist(),
    )


def expected_calibration_error(curve: CalibrationCurve) -> float:
    gaps = np.abs(np.subtract(curve.frequency, curve.probability))
    return float(np.average(gaps, weights=curve.samples))


class _Sweep:
    """One class's hits and false alarms, as the threshold falls through the distinct scores.

    The arrays begin with the point at which no sample counts as positive.
    """

    def __init__(
        self, has_class: np.ndarray, scores: np.ndarray, probabilities: np.ndarray
    ) -> None:
        order = np.argsort(-scores)
        ranked = scores[order]
        last_of_ties = np.append(np.flatnonzero(ranked[1:] != ranked[:-1]), len(ranked) - 1)
        self._hits = np.append(0, np.cumsum(has_class[order])[last_of_ties])
        self._false_alarms = np.append(0, last_of_ties + 1) - self._hits
        self._thresholds = probabilities[order[last_of_ties]]
        self.positives = int(self._hits[-1])
        self.negatives = int(self._false_alarms[-1])

    @cached_property
    def recall(self) -> np.ndarray:
        return self._hits / self.positives

    @cached_property
    def precision(self) -> np.ndarray:
        return np.append(1, self._hits[1:] / (self._hits + self._false_alarms)[1:])

    @cached_property
    def false_positive_rate(self) -> np.ndarray:
        return self._false_alarms / self.negatives

    def auc(self) -> float:
        heights = (self.recall[1:] + self.recall[:-1]) / 2
        return float(np.diff(self.false_positive_rate) @ heights)

    def average_precision(self) -> float:
        return float(np.diff(self.recall) @ self.precision[1:])

    def roc(self, most_points: int) -> RocCurve:
        kept = _evenly_along(self.false_positive_rate + self.recall, most_points)
        return RocCurve(
            false_positive_rate=self.false_positive_rate[kept].tolist(),
            true_positive_rate=self.recall[kept].tolist(),
            thresholds=self._thresholds_of(kept),
        )

    def precision_recall(self, most_points: int) -> PrecisionRecallCurve:
        # The curve's upper envelope measures the way, or its zigzags would take all the points.
        envelope = np.maximum.accumulate(self.precision[::-1])[::-1]
        kept = _evenly_along(self.recall + 1 - envelope, most_points)
        return PrecisionRecallCurve(
            recall=self.recall[kept].tolist(),
            precision=self.precision[kept].tolist(),
            thresholds=self._thresholds_of(kept),
        )

    def _thresholds_of(self, kept: np.ndarray) -> list[float | None]:
        return [None, *self._thresholds[kept[1:] - 1].tolist()]


def _evenly_along(distances: np.ndarray, most: int) -> np.ndarray:
    """The positions of at most `most` points of a curve, given their distances from its start."""
    if len(distances) <= most:
        return np.arange(len(distances))
    wanted = np.linspace(distances[0], distances[-1], most)[:-1]
    return np.unique(np.append(np.searchsorted(distances, wanted), len(distances) - 1))


def _curves(
    names: Sequence[str],
    has_class: np.ndarray,
    scores: np.ndarray,
    probabilities: np.ndarray,
    overall_name: str,
    overall_calibration: CalibrationCurve,
) -> Curves:
    points = min(max(_POINTS_OF_ALL_CLASSES // len(names), _FEWEST_POINTS), _MOST_POINTS)
    classes = []
    true_positive_rates = []
    precisions = []
    for number, name in enumerate(names):
        own_has_class, own_probabilities = has_class[:, number], probabilities[:, number]
        sweep = _Sweep(own_has_class, scores[:, number], own_probabilities)
        occurs = sweep.positives > 0
        has_both = occurs and sweep.negatives > 0
        if has_both:
            rates = np.interp(_MEAN_FALSE_POSITIVE_RATES, sweep.false_positive_rate, sweep.recall)
            true_positive_rates.append(rates)
        if occurs:
            reached = np.searchsorted(sweep.recall, _MEAN_RECALLS - 1e-12)
            precisions.append(sweep.precision[reached])
        calibration = calibration_curve(own_has_class, own_probabilities)
        classes.append(
            ClassCurves(
                name=name,
                support=sweep.positives,
                auc=sweep.auc() if has_both else None,
                ap=sweep.average_precision() if occurs else None,
                ece=expected_calibration_error(calibration),
                roc=sweep.roc(points) if has_both else None,
                precision_recall=sweep.precision_recall(points) if occurs else None,
                calibration=calibration,
            )
        )
    overall = ClassCurves(
        name=overall_name,
        support=len(has_class),
        auc=_mean_of_known([each.auc for each in classes]),
        ap=_mean_of_known([each.ap for each in classes]),
        ece=expected_calibration_error(overall_calibration),
        roc=_mean_roc(true_positive_rates),
        precision_recall=_mean_precision_recall(precisions),
        calibration=overall_calibration,
    )
    return Curves(overall=overall, classes=classes)


def _mean_of_known(scores: list[float | None]) -> float | None:
    known = [score for score in scores if score is not None]
    return sum(known) / len(known) if known else None


def _mean_roc(true_positive_rates: list[np.ndarray]) -> RocCurve | None:
    if not true_positive_rates:
        return None
    return RocCurve(
        false_positive_rate=[0, *_MEAN_FALSE_POSITIVE_RATES.tolist()],
        true_positive_rate=[0, *np.mean(true_positive_rates, axis=0).tolist()],
        thresholds=[None] * (len(_MEAN_FALSE_POSITIVE_RATES) + 1),
    )


def _mean_precision_recall(precisions: list[np.ndarray]) -> PrecisionRecallCurve | None:
    if not precisions:
        return None
    return PrecisionRecallCurve(
        recall=_MEAN_RECALLS.tolist(),
        precision=np.mean(precisions, axis=0).tolist(),
        thresholds=[None] * len(_MEAN_RECALLS),
    )
