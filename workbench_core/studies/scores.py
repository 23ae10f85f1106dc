"""A classifier's scores from its predictions, and any task's scores in words and as a table."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from workbench_core.spec.experiment.formatting import describe_metric, metric_title
from workbench_core.spec.protocol.inference import (
    ClassEvaluation,
    ClassScore,
    Evaluation,
    MetricEvaluation,
    Mistake,
    SampleOutcome,
)

_MOST_CLASSES_IN_A_MATRIX = 1000
_MOST_MISTAKES = 24
_SPLIT_TITLES = {"val": "validation", "train": "training"}


def score_classifier(
    split: str,
    each: Sequence[SampleOutcome],
    classes: Sequence[str],
    path_of: Callable[[int], str],
) -> ClassEvaluation:
    """`each` has the worst sample first, and `path_of` names a sample by its index.

    The scores are scikit-learn's: a ratio with a zero denominator is 0, and means are taken
    over the classes that occur.
    """
    count = len(classes)
    labels = np.array([sample.label for sample in each])
    predictions = np.array([sample.prediction for sample in each])
    support = np.bincount(labels, minlength=count)
    predicted = np.bincount(predictions, minlength=count)
    correct = np.bincount(labels[labels == predictions], minlength=count)
    precision = correct / np.maximum(predicted, 1)
    recall = correct / np.maximum(support, 1)
    f1 = 2 * correct / np.maximum(support + predicted, 1)
    confusion = None
    if count <= _MOST_CLASSES_IN_A_MATRIX:
        cells = np.bincount(labels * count + predictions, minlength=count**2)
        confusion = cells.reshape(count, count).tolist()
    wrong = [sample for sample in each if sample.label != sample.prediction]
    return ClassEvaluation(
        split=split,
        samples=len(each),
        accuracy=float(correct.sum() / len(each)),
        balanced_accuracy=float(recall[support > 0].mean()),
        macro_f1=float(f1[support + predicted > 0].mean()),
        classes=[
            ClassScore(
                name=name,
                precision=float(precision[number]),
                recall=float(recall[number]),
                f1=float(f1[number]),
                support=int(support[number]),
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
            for sample in wrong[:_MOST_MISTAKES]
        ],
        each=list(each),
    )


def describe_scores(scores: Evaluation) -> str:
    if isinstance(scores, MetricEvaluation):
        figures = ", ".join(
            f"{metric_title(name)} {describe_metric(name, value)}"
            for name, value in scores.metrics.items()
        )
    else:
        figures = (
            f"accuracy {scores.accuracy:.2%}, balanced accuracy {scores.balanced_accuracy:.2%}, "
            f"macro-F1 {scores.macro_f1:.4f}"
        )
    split = _SPLIT_TITLES.get(scores.split, scores.split)
    return f"On {scores.samples:,} {split} samples: {figures}."


def class_table(scores: Evaluation) -> list[list[Any]]:
    """A header, then a row for each class. A task without classes gets a row for each metric."""
    if isinstance(scores, MetricEvaluation):
        return [
            ["Metric", "Value"],
            *([metric_title(name), value] for name, value in scores.metrics.items()),
        ]
    return [
        ["Class", "Precision", "Recall", "F1", "Samples"],
        *([row.name, row.precision, row.recall, row.f1, row.support] for row in scores.classes),
    ]
