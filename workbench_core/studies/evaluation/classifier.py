"""A classifier's scores, and their intervals, from its predictions."""

from collections.abc import Callable, Sequence

import numpy as np

from workbench_core.spec.protocol.inference import (
    ClassEvaluation,
    ClassScore,
    Mistake,
    SampleOutcome,
    Scored,
)
from workbench_core.studies.evaluation.class_intervals import Shares, as_bounds, f1_of_overlap

_MOST_CLASSES_IN_A_MATRIX = 1000
_MOST_MISTAKES = 24


def worst_mistakes(each: Sequence[SampleOutcome]) -> list[SampleOutcome]:
    """The first few mistakes among outcomes that have the worst first."""
    return [sample for sample in each if sample.label != sample.prediction][:_MOST_MISTAKES]


def score_classifier(
    scored: Scored,
    each: Sequence[SampleOutcome],
    groups: np.ndarray,
    classes: Sequence[str],
    path_of: Callable[[int], str],
) -> ClassEvaluation:
    """`each` has the worst sample first. `groups` and `path_of` go by a sample's index.

    The scores are scikit-learn's: a ratio with a zero denominator is 0, and means are taken
    over the classes that occur.
    """
    count = len(classes)
    labels = np.array([sample.label for sample in each])
    predictions = np.array([sample.prediction for sample in each])
    groups = groups[[sample.sample for sample in each]]
    hits = labels == predictions
    accuracy = Shares.count(np.zeros_like(labels), groups, hits, 1)
    precision = Shares.count(predictions, groups, hits, count)
    recall = Shares.count(labels, groups, hits, count)
    # A mistake counts against both the class that was missed and the class that was predicted.
    overlap = Shares.count(
        np.append(labels, predictions[~hits]),
        np.append(groups, groups[~hits]),
        np.append(hits, hits[~hits]),
        count,
    )
    f1 = f1_of_overlap(overlap.shares)
    confusion = None
    if count <= _MOST_CLASSES_IN_A_MATRIX:
        cells = np.bincount(labels * count + predictions, minlength=count**2)
        confusion = cells.reshape(count, count).tolist()
    return ClassEvaluation(
        **scored.model_dump(),
        accuracy=float(accuracy.shares[0]),
        balanced_accuracy=float(recall.shares[recall.trials > 0].mean()),
        macro_f1=float(f1[overlap.trials > 0].mean()),
        intervals={
            "accuracy": as_bounds(*accuracy.bounds[:, 0]),
            "balanced_accuracy": as_bounds(*recall.bounds_of_mean()),
            "macro_f1": as_bounds(*overlap.bounds_of_mean(f1_of_overlap)),
        },
        classes=[
            ClassScore(
                name=name,
                precision=float(precision.shares[number]),
                recall=float(recall.shares[number]),
                f1=float(f1[number]),
                support=int(recall.trials[number]),
                intervals={
                    "precision": as_bounds(*precision.bounds[:, number]),
                    "recall": as_bounds(*recall.bounds[:, number]),
                    "f1": as_bounds(*f1_of_overlap(overlap.bounds[:, number])),
                },
            )
            for number, name in enumerate(classes)
        ],
        confusion=confusion,
        worst=[
            Mistake(
                path=path_of(sample.sample),
                label=classes[sample.label],
                prediction=classes[sample.prediction],
                confidence=sample.confidence,
            )
            for sample in worst_mistakes(each)
        ],
        each=list(each),
    )
