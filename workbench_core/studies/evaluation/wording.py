"""Puts an evaluation into sentences and tables, for the window, the commands and the report."""

from collections.abc import Sequence

from workbench_core.spec.experiment.formatting import describe_metric, metric_title
from workbench_core.spec.experiment.layer_names import list_names
from workbench_core.spec.protocol.inference import (
    Bounds,
    Breakdown,
    BreakdownRow,
    ClassEvaluation,
    ClassScore,
    Evaluation,
    MetricEvaluation,
)

_SPLIT_TITLES = {"val": "validation", "train": "training"}
_OVERALL_TITLES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "macro_f1": "macro-F1",
}
_CLASS_TITLES = {"precision": "Precision", "recall": "Recall", "f1": "F1"}
_MOST_MISTAKES = 8


def describe_scores(scores: Evaluation) -> str:
    """Every overall score with its interval, in one sentence."""
    if isinstance(scores, MetricEvaluation):
        named = [(name, metric_title(name), value) for name, value in scores.metrics.items()]
    else:
        named = [(name, title, getattr(scores, name)) for name, title in _OVERALL_TITLES.items()]
    figures = ", ".join(
        f"{title} {describe_metric(name, value)} ({_span(name, scores.intervals[name])})"
        for name, title, value in named
    )
    split = "held-back" if scores.held_back else _SPLIT_TITLES.get(scores.split, scores.split)
    groups = f" in {scores.groups:,} groups" if scores.groups else ""
    return f"On {scores.samples:,} {split} samples{groups}: {figures}."


def _span(metric: str, bounds: Bounds) -> str:
    if bounds.low is None or bounds.high is None:
        return "no interval"
    return f"{describe_metric(metric, bounds.low)} to {describe_metric(metric, bounds.high)}"


def score_notes(scores: Evaluation) -> list[str]:
    """Sentences on what the scores and their intervals do and do not show."""
    notes = [note for note in (scores.failure, scores.device_warning) if note]
    if scores.chose_weights:
        notes.append(
            "This run chose its weights by its scores on these samples, which makes them "
            "optimistic. Train with data.hold_back=true, or score a test split."
        )
    if scores.held_back:
        notes.append("The half of the validation split that the run looked at is left out.")
    if scores.split == "train":
        notes.append("The run trained on these samples, so new ones will usually score worse.")
    if isinstance(scores, MetricEvaluation):
        notes += scores.explanations
    elif scores.curves is None:
        notes.append("There are too many samples and classes for ROC and the other curves.")
    if isinstance(scores, MetricEvaluation) and scores.labels:
        notes.append(
            "Precision, recall and F1 count a label as predicted above a probability of 0.5."
        )
        if absent := [f"'{label.name}'" for label in scores.labels if not label.support]:
            notes.append(f"mAP and macro-F1 leave out what no sample has: {list_names(absent)}.")
    unit = "groups" if scores.groups else "samples"
    notes.append(f"The 95% intervals cover the choice of {unit}, but not the choice of seed.")
    return notes


def describe_curves(scores: Evaluation) -> str:
    """The overall scores of the curves in one sentence, or "" if there are no curves."""
    if scores.curves is None:
        return ""
    overall = scores.curves.overall
    named = {
        "ROC AUC": overall.auc,
        "average precision": overall.ap,
        "expected calibration error": overall.ece,
    }
    figures = ", ".join(f"{title} {describe_share(value)}" for title, value in named.items())
    return f"{overall.name}: {figures}."


def explain_curves(scores: Evaluation) -> str:
    if isinstance(scores, ClassEvaluation):
        noun, calibrated = "class", "the top class's confidence"
    else:
        noun, calibrated = "label", "all probabilities together"
    return (
        f"Each {noun} is set against the samples without it. The overall AUC and average precision "
        f"(AP) are means of those, and higher is better. The overall expected calibration error "
        f"(ECE) is that of {calibrated}, and lower is better."
    )


def describe_share(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.3f}"


def scores_json(scores: Evaluation) -> dict[str, object]:
    """What `evaluate --json` prints."""
    fields = scores.model_dump(exclude={"each", "pictures", "class_names", "explanations"})
    return fields | {"notes": score_notes(scores)}


def worst_table(scores: Evaluation) -> list[Sequence[object]]:
    """A header, then a row for each of the worst samples. Columns that are empty are left out."""
    if isinstance(scores, ClassEvaluation):
        header = ["Worst mistakes", "Label", "Prediction", "Confidence"]
        rows = [[each.path, each.label, each.prediction, each.confidence] for each in scores.worst]
        if any(each.text for each in scores.worst):
            header.append("Text")
            rows = [[*row, each.text] for row, each in zip(rows, scores.worst, strict=True)]
        return [header, *rows]
    columns: list[tuple[str, Sequence[object]]] = [
        ("Worst samples", [each.path for each in scores.worst]),
        (scores.ranked_by, [each.score for each in scores.worst]),
        ("Input", [each.input for each in scores.worst]),
        ("Truth", [each.truth for each in scores.worst]),
        ("Prediction", [each.prediction for each in scores.worst]),
    ]
    filled = [[title, *cells] for title, cells in columns if set(cells) != {""}]
    return list(zip(*filled, strict=True))


def mistakes_table(scores: Evaluation) -> list[Sequence[object]]:
    """The header and the first few rows of `worst_table`."""
    return worst_table(scores)[: 1 + _MOST_MISTAKES]


def readable_table(scores: Evaluation) -> list[Sequence[object]]:
    """A header, then a row for each class or label. Other tasks get a row for each metric."""
    if isinstance(scores, MetricEvaluation) and not scores.labels:
        return readable_metrics(scores)
    return readable_breakdown(_of_classes(scores))


def score_table(scores: Evaluation) -> list[Sequence[object]]:
    """The rows of `readable_table` for saving, with each number in a column of its own."""
    if isinstance(scores, MetricEvaluation) and not scores.labels:
        return metric_numbers(scores)
    return breakdown_numbers(_of_classes(scores))


def readable_metrics(scores: MetricEvaluation) -> list[Sequence[object]]:
    table: list[Sequence[object]] = [["Metric", "Value", "95% interval"]]
    for name, value in scores.metrics.items():
        span = _span(name, scores.intervals[name])
        table.append([metric_title(name), describe_metric(name, value), span])
    return table


def metric_numbers(scores: MetricEvaluation) -> list[Sequence[object]]:
    table: list[Sequence[object]] = [["Metric", "Value", "Low", "High"]]
    for name, value in scores.metrics.items():
        bounds = scores.intervals[name]
        table.append([metric_title(name), value, bounds.low, bounds.high])
    return table


def breakdown_of(scores: Evaluation) -> Breakdown | None:
    """The scores by class, label or target in one form, whatever the task."""
    if isinstance(scores, MetricEvaluation) and not scores.labels:
        return scores.breakdown
    return _of_classes(scores)


def readable_breakdown(breakdown: Breakdown) -> list[Sequence[object]]:
    titles = breakdown.titles
    table: list[Sequence[object]] = [[breakdown.noun, *titles.values(), breakdown.counted]]
    for row in breakdown.rows:
        cells = [_with_bounds(row.scores[name], row.intervals[name]) for name in titles]
        table.append([row.name, *cells, row.support])
    return table


def breakdown_numbers(breakdown: Breakdown) -> list[Sequence[object]]:
    titles = breakdown.titles
    ends = [f"{title} {end}" for title in titles.values() for end in ("low", "high")]
    table: list[Sequence[object]] = [[breakdown.noun, *titles.values(), breakdown.counted, *ends]]
    for row in breakdown.rows:
        cells: list[object] = [row.name, *(row.scores[name] for name in titles), row.support]
        for name in titles:
            cells += [row.intervals[name].low, row.intervals[name].high]
        table.append(cells)
    return table


def _of_classes(scores: Evaluation) -> Breakdown:
    """A classifier's scores on its classes, or a multi-label model's on its labels."""
    classes: Sequence[ClassScore]
    if isinstance(scores, MetricEvaluation):
        noun, titles, classes = "Label", {"ap": "AP", **_CLASS_TITLES}, scores.labels
    else:
        noun, titles, classes = "Class", _CLASS_TITLES, scores.classes
    rows = [
        BreakdownRow(
            name=each.name,
            scores={name: getattr(each, name) for name in titles},
            intervals=each.intervals,
            support=each.support,
        )
        for each in classes
    ]
    return Breakdown(noun=noun, titles=titles, counted="Samples", rows=rows)


def _with_bounds(value: float | None, bounds: Bounds) -> str:
    if value is None:
        return "undefined"
    if bounds.low is None or bounds.high is None:
        return f"{value:.4g}"
    # Three decimals suit a share, but not an error in the target's own units.
    is_like_a_share = value == 0 or 1e-3 <= max(abs(bounds.low), abs(bounds.high)) <= 1
    form = ".3f" if is_like_a_share else ".4g"
    return f"{value:{form}} ({bounds.low:{form}} to {bounds.high:{form}})"
