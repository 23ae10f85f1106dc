"""A classifier's scores, from each sample's label and prediction."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from workbench_core.spec.experiment.formatting import describe_metric, metric_title

MOST_IN_A_MATRIX = 1000


def class_scores(labels: np.ndarray, guesses: np.ndarray, classes: Sequence[str]) -> dict[str, Any]:
    """As scikit-learn has them: 0 where a share has nothing below it, and means over the classes
    that occur."""
    count = len(classes)
    support, predicted, right = (
        np.bincount(each, minlength=count) for each in (labels, guesses, labels[labels == guesses])
    )
    precision, recall = right / np.maximum(predicted, 1), right / np.maximum(support, 1)
    f1 = 2 * right / np.maximum(support + predicted, 1)
    small = count <= MOST_IN_A_MATRIX
    columns = zip(
        classes, precision.tolist(), recall.tolist(), f1.tolist(), support.tolist(), strict=True
    )
    return {
        "samples": len(labels),
        "accuracy": float(right.sum() / len(labels)),
        "balanced_accuracy": float(recall[support > 0].mean()),
        "macro_f1": float(f1[support + predicted > 0].mean()),
        "classes": [
            dict(zip(("name", "precision", "recall", "f1", "support"), each, strict=True))
            for each in columns
        ],
        "confusion": np.bincount(labels * count + guesses, minlength=count**2)
        .reshape(count, -1)
        .tolist()
        if small
        else None,
    }


def describe_scores(scores: Mapping[str, Any]) -> str:
    split = {"val": "validation", "train": "training"}.get(scores["split"], scores["split"])
    if "metrics" in scores:
        figures = (
            f"{metric_title(k)} {describe_metric(k, v)}" for k, v in scores["metrics"].items()
        )
        return f"On {scores['samples']:,} {split} samples: {', '.join(figures)}."
    return (
        f"On {scores['samples']:,} {split} samples: accuracy {scores['accuracy']:.2%}, balanced "
        f"accuracy {scores['balanced_accuracy']:.2%}, macro-F1 {scores['macro_f1']:.4f}."
    )


def class_table(scores: Mapping[str, Any]) -> list[list[Any]]:
    """With its header first. For the other tasks, it lists their metrics."""
    if "metrics" in scores:
        return [["Metric", "Value"], *([metric_title(k), v] for k, v in scores["metrics"].items())]
    return [
        ["Class", "Precision", "Recall", "F1", "Samples"],
        *(list(each.values()) for each in scores["classes"]),
    ]
