"""Puts the summary of the data into words."""

from workbench_core.spec.protocol.audit_text import describe_reading
from workbench_core.spec.protocol.data import DataSummary
from workbench_core.spec.protocol.reading import ColumnReading

SPLIT_TITLES = {"train": "training", "val": "validation", "test": "test"}
_MOST_CLASSES = 20
_MOST_LABELS = 3


def describe_shape(shape: tuple[int, ...]) -> str:
    return f"{shape[0]:,} values" if len(shape) == 1 else "×".join(map(str, shape))


def is_tokenised(summary: DataSummary) -> bool:
    return "context" in summary.reading.options


def describe_input(summary: DataSummary) -> str:
    if is_tokenised(summary):
        return f"up to {summary.input_shape[0]:,} tokens"
    return describe_shape(summary.input_shape)


def describe_summary(summary: DataSummary) -> list[str]:
    """The samples, the classes and the columns in brief, and then how the source was read."""
    counts = [
        f"{count:,} {SPLIT_TITLES[split]}" for split, count in summary.samples.items() if count
    ]
    lines = [f"{', '.join(counts)} samples of {describe_input(summary)}."]
    if summary.classes:
        names = _first_names(summary.classes, _MOST_CLASSES)
        noun = "class" if len(summary.classes) == 1 else "classes"
        lines.append(f"{len(summary.classes):,} {noun}: {names}.")
    if summary.reading.columns:
        lines.append(_describe_columns(summary.reading.columns, is_tokenised(summary)))
    return [*lines, *describe_reading(summary.reading), *summary.origin]


def _describe_columns(columns: list[ColumnReading], reads_texts: bool) -> str:
    labels = [column.name for column in columns if column.role == "label"]
    features = [column.name for column in columns if column.role == "feature"]
    parts = []
    if labels:
        parts.append(f"Label: {_first_names(labels, _MOST_LABELS)}.")
    if features and reads_texts:
        parts.append(f"Text: {_first_names(features, _MOST_LABELS)}.")
    elif features:
        parts.append(f"Features: {len(features):,} of the {len(columns):,} columns.")
    return " ".join(parts) or f"{len(columns):,} columns."


def _first_names(names: list[str], most: int) -> str:
    shown = ", ".join(names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
