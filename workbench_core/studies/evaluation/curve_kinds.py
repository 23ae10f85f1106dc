"""What the window's plots, the saved figures and the tables need to know of each kind of curve."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from workbench_core.spec.protocol.curves import ClassCurves, Curves
from workbench_core.studies.evaluation.wording import describe_share


class Points(NamedTuple):
    """One curve, whatever its kind."""

    x: Sequence[float]
    y: Sequence[float]
    details: Sequence[float | None]
    """The threshold of each point, or its number of samples."""


@dataclass(frozen=True)
class CurveKind:
    """One of the three kinds of curve."""

    title: str
    x_name: str
    y_name: str
    detail_name: str
    score: str
    """The field of `ClassCurves` that sums the curve up."""
    points: Callable[[ClassCurves], Points | None]
    diagonal: str = ""
    """What the diagonal stands for, if it is drawn."""
    has_steps: bool = False
    has_dots: bool = False
    class_opacity: float = 1
    """Curves whose points rest on few samples are drawn faintly, behind that of all classes."""

    def line(self, curves: ClassCurves) -> tuple[np.ndarray, np.ndarray] | None:
        """The corners to draw, or None if the class has no such curve."""
        points = self.points(curves)
        if points is None:
            return None
        x, y = np.array(points.x), np.array(points.y)
        if self.has_steps:  # Straight lines between the points would promise too high a precision.
            return np.repeat(x, 2)[:-1], np.repeat(y, 2)[1:]
        return x, y


def _roc(curves: ClassCurves) -> Points | None:
    if (roc := curves.roc) is None:
        return None
    return Points(roc.false_positive_rate, roc.true_positive_rate, roc.thresholds)


def _precision_recall(curves: ClassCurves) -> Points | None:
    if (curve := curves.precision_recall) is None:
        return None
    return Points(curve.recall, curve.precision, curve.thresholds)


def _calibration(curves: ClassCurves) -> Points:
    curve = curves.calibration
    return Points(curve.probability, curve.frequency, curve.samples)


CURVE_KINDS = {
    "roc": CurveKind(
        "ROC", "False positive rate", "True positive rate", "Threshold", "auc", _roc, "Chance"
    ),
    "precision-recall": CurveKind(
        "Precision-recall",
        "Recall",
        "Precision",
        "Threshold",
        "ap",
        _precision_recall,
        has_steps=True,
    ),
    "calibration": CurveKind(
        "Calibration",
        "Predicted probability",
        "Observed frequency",
        "Samples",
        "ece",
        _calibration,
        "Perfect calibration",
        has_dots=True,
        class_opacity=0.45,
    ),
}


def weakest_classes(curves: Curves, most: int) -> list[int]:
    """The classes worth drawing first: those with the lowest average precision, in their order."""
    occurring = [number for number, each in enumerate(curves.classes) if each.ap is not None]
    occurring.sort(key=lambda number: curves.classes[number].ap or 0)
    return sorted(occurring[:most])


def curve_scores_table(curves: Curves) -> list[Sequence[object]]:
    """A header, then the scores of all classes together and of each."""
    table: list[Sequence[object]] = [["Curve", "AUC", "AP", "ECE", "Samples"]]
    for each in (curves.overall, *curves.classes):
        table.append([each.name, each.auc, each.ap, each.ece, each.support])
    return table


def readable_curve_scores(curves: Curves) -> list[Sequence[object]]:
    """The same table, with its scores rounded."""
    table = curve_scores_table(curves)[:1]
    for each in (curves.overall, *curves.classes):
        scores = map(describe_share, (each.auc, each.ap, each.ece))
        table.append([each.name, *scores, each.support])
    return table


def points_table(curves: Curves, kind: CurveKind) -> list[Sequence[object]]:
    """A header, then a row for each point of each curve of that kind."""
    table: list[Sequence[object]] = [["Curve", kind.x_name, kind.y_name, kind.detail_name]]
    for each in (curves.overall, *curves.classes):
        if points := kind.points(each):
            table += [[each.name, *point] for point in zip(*points, strict=True)]
    return table
