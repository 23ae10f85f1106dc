"""The ROC, precision-recall and calibration curves of a model that gives probabilities."""

from workbench_core.spec.protocol.base import Model


class RocCurve(Model):
    """A point for each threshold. A sample counts as positive from that probability up."""

    false_positive_rate: list[float]
    true_positive_rate: list[float]
    thresholds: list[float | None]
    """None for the first point, at which nothing is positive, and along a mean of curves."""


class PrecisionRecallCurve(Model):
    """Its points and thresholds are like those of a `RocCurve`."""

    recall: list[float]
    precision: list[float]
    thresholds: list[float | None]


class CalibrationCurve(Model):
    """A point for each bin of probabilities that is not empty."""

    probability: list[float]
    """The mean of the predicted probabilities in the bin."""
    frequency: list[float]
    """The share of those predictions that came true."""
    samples: list[int]


class ClassCurves(Model):
    """The curves of one class against all the others, or of all classes together.

    The scores are exact, though a long curve keeps only some of its points.
    """

    name: str
    support: int
    """The number of samples that have the class."""
    auc: float | None
    """The area under the ROC curve. None unless some samples have the class and some do not."""
    ap: float | None
    """The average precision. None if no sample has the class."""
    ece: float
    """The expected calibration error."""
    roc: RocCurve | None
    precision_recall: PrecisionRecallCurve | None
    calibration: CalibrationCurve


class Curves(Model):
    """The curves of every class or label."""

    overall: ClassCurves
    """Its ROC and precision-recall curves and their scores are means over the classes.

    A classifier's calibration is that of its top class. For labels, it is that of all together.
    """
    classes: list[ClassCurves]
