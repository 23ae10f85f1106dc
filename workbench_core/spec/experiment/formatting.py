"""Puts a run's figures into words, the same way for the window and the command line."""

from workbench_core.spec.catalog.trick_results import Evidence

_METRIC_TITLES = {
    "lr": "Learning rate",
    "mae": "MAE",
    "rmse": "RMSE",
    "r2": "R²",
    "miou": "mIoU",
    "map": "mAP",
    "map50": "mAP at IoU 0.5",
    "macro_f1": "Macro-F1",
    "micro_f1": "Micro-F1",
    "bleu": "BLEU",
    "mask_map": "Mask mAP",
    "mask_map50": "Mask mAP at IoU 0.5",
}
_WEIGHT_OUTCOMES = {
    "adapted": "adapted to the channels",
    "misfit": "of another shape, and so fresh",
}


def describe_evidence(evidence: Evidence) -> str:
    """A trick's evidence as one line. If the trick had no effect, only the reason."""
    if "reason" in evidence:
        return str(evidence["reason"])
    parts = []
    for key, value in evidence.items():
        if "bytes" in key and isinstance(value, int):
            value = describe_bytes(value)
        elif "share" in key.split("_") and isinstance(value, float):
            value = f"{100 * value:.3g}%"
        parts.append(f"{key.replace('_', ' ')}: {_value(value)}")
    return "; ".join(parts)


def counted(count: int, noun: str) -> str:
    """Such as "1 seed" or "2,000 samples"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def describe_count(count: float) -> str:
    for unit in ("", "k", "M", "G"):
        if count < 999.5:
            return f"{count:.3g}{unit}"
        count /= 1000
    return f"{count:.3g}T"


def describe_bytes(size: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if abs(size) < 1000:
            return f"{size:.3g} {unit}"
        size /= 1024
    return f"{size:.3g} TiB"


def _value(value: object) -> str:
    if isinstance(value, dict):
        return "(" + ", ".join(f"{key}: {_value(item)}" for key, item in value.items()) + ")"
    if isinstance(value, list):
        return "(" + ", ".join(map(_value, value)) + ")"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}" if abs(value) >= 10_000 else str(value)  # Sizes in pixels stay plain.
    return f"{value:.5g}" if isinstance(value, float) else str(value)


def metric_title(name: str) -> str:
    """The title of a metric, such as "mIoU" for `val/miou` or `miou`."""
    name = name.rpartition("/")[2]
    return _METRIC_TITLES.get(name) or name.replace("_", " ").capitalize()


def metric_axis(name: str, highest: float) -> tuple[str, int]:
    """An axis's title for the metric, and the factor that puts values in that title's unit.

    It agrees with `describe_metric`. `highest` is the highest value that will be drawn.
    """
    if not name.endswith("accuracy"):
        return metric_title(name), 1
    return f"{metric_title(name)} (%)", 1 if highest > 1 else 100


def describe_metric(name: str, value: float) -> str:
    # A watched loop may have logged its accuracy as a percentage already.
    if name.endswith("accuracy"):
        return f"{value:.2f}%" if value > 1 else f"{value:.2%}"
    if name.endswith("per_second") and value >= 1000:
        return f"{value:,.0f}"
    return f"{value:.4g}"


def describe_named_metric(name: str, value: float) -> str:
    """Such as "88.10% accuracy" or "0.7167 mIoU", for a place that mixes metrics."""
    kind = name.rpartition("/")[2]
    return f"{describe_metric(name, value)} {_METRIC_TITLES.get(kind) or kind.replace('_', ' ')}"


def describe_duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def describe_progress(doing: str, done: int, total: int) -> str:
    """`total` is 0 if it is not known."""
    if total:
        return f"{doing} {done:,} of {total:,}"
    if done:
        return f"{doing} {done:,}"
    return doing


def excerpt(text: str, most_characters: int = 200) -> str:
    """The start of a text, on one line. It ends in an ellipsis if there is more."""
    line = " ".join(text.split())
    return line if len(line) <= most_characters else line[: most_characters - 1] + "…"
