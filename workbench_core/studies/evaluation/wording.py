"""Puts an evaluation into sentences and tables, for the window, the commands and the report."""

from collections.abc import Sequence

from workbench_core.spec.experiment.formatting import describe_metric, metric_title
from workbench_core.spec.experiment.layer_names import list_names
from workbench_core.spec.protocol.inference import (
    Bounds,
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
    if isinstance(scores, MetricEvaluation) and scores.labels:
        notes.append(
            "Precision, recall and F1 count a label as predicted above a probability of 0.5."
        )
        if absent := [f"'{label.name}'" for label in scores.labels if not label.support]:
            notes.append(f"mAP and macro-F1 leave out what no sample has: {list_names(absent)}.")
    unit = "groups" if scores.groups else "samples"
    notes.append(f"The 95% intervals cover the choice of {unit}, but not the choice of seed.")
    return notes


def scores_json(scores: Evaluation) -> dict[str, object]:
    """What `evaluate --json` prints."""
    return scores.model_dump(exclude={"each"}) | {"notes": score_notes(scores)}


def mistakes_table(scores: ClassEvaluation) -> list[Sequence[object]]:
    """A header, then a row for each of the few worst mistakes."""
    table: list[Sequence[object]] = [("Worst mistakes", "Label", "Prediction", "Confidence")]
    for mistake in scores.worst[:_MOST_MISTAKES]:
        table.append((mistake.path, mistake.label, mistake.prediction, mistake.confidence))
    return table


def readable_table(scores: Evaluation) -> list[Sequence[object]]:
    """A header, then a row for each class or label. Other tasks get a row for each metric."""
    if isinstance(scores, MetricEvaluation) and not scores.labels:
        table: list[Sequence[object]] = [["Metric", "Value", "95% interval"]]
        for name, value in scores.metrics.items():
            span = _span(name, scores.intervals[name])
            table.append([metric_title(name), describe_metric(name, value), span])
        return table
    noun, titles, rows = _by_class(scores)
    table = [[noun, *titles.values(), "Samples"]]
    for row in rows:
        cells = [_with_bounds(getattr(row, name), row.intervals[name]) for name in titles]
        table.append([row.name, *cells, row.support])
    return table


def score_table(scores: Evaluation) -> list[Sequence[object]]:
    """The rows of `readable_table` for saving, with each number in a column of its own."""
    if isinstance(scores, MetricEvaluation) and not scores.labels:
        table: list[Sequence[object]] = [["Metric", "Value", "Low", "High"]]
        for name, value in scores.metrics.items():
            bounds = scores.intervals[name]
            table.append([metric_title(name), value, bounds.low, bounds.high])
        return table
    noun, titles, rows = _by_class(scores)
    ends = [f"{title} {end}" for title in titles.values() for end in ("low", "high")]
    table = [[noun, *titles.values(), "Samples", *ends]]
    for row in rows:
        cells: list[object] = [row.name, *(getattr(row, name) for name in titles), row.support]
        for name in titles:
            cells += [row.intervals[name].low, row.intervals[name].high]
        table.append(cells)
    return table


def _by_class(scores: Evaluation) -> tuple[str, dict[str, str], Sequence[ClassScore]]:
    """The title of the first column, the title of each score, and the rows."""
    if isinstance(scores, MetricEvaluation):
        return "Label", {"ap": "AP", **_CLASS_TITLES}, scores.labels
    return "Class", _CLASS_TITLES, scores.classes


def _with_bounds(value: float | None, bounds: Bounds) -> str:
    if value is None:
        return "undefined"
    return f"{value:.3f} ({bounds.low:.3f} to {bounds.high:.3f})"
