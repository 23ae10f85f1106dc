"""Puts a run's figures into words, the same way for the window and the command line."""

from collections.abc import Sequence
from typing import Any

from workbench_core.spec.catalog.trick_results import Evidence

_METRIC_TITLES = {
    "lr": "Learning rate",
    "mae": "MAE",
    "rmse": "RMSE",
    "r2": "R²",
    "miou": "mIoU",
    "map": "mAP",
    "map50": "mAP at IoU 0.5",
    "bleu": "BLEU",
    "mask_map": "Mask mAP",
    "mask_map50": "Mask mAP at IoU 0.5",
}
_WEIGHT_OUTCOMES = {
    "adapted": "adapted to the channels",
    "misfit": "of another shape, and so fresh",
}
_MOST_CHANNELS_SHOWN = 8


def describe_evidence(evidence: Evidence) -> str:
    """A trick's evidence as one line. If the trick had no effect, only the reason."""
    if "reason" in evidence:
        return str(evidence["reason"])
    parts = []
    for key, value in evidence.items():
        if "bytes" in key and isinstance(value, int):
            value = describe_bytes(value)
        parts.append(f"{key.replace('_', ' ')}: {_value(value)}")
    return "; ".join(parts)


def describe_count(count: float) -> str:
    for unit in ("", "k", "M", "G"):
        if count < 999.5:
            return f"{count:.3g}{unit}"
        count /= 1000
    return f"{count:.3g}T"


def describe_bytes(size: float) -> str:
    for unit in ("B", "KiB", "MiB"):
        if abs(size) < 1000:
            return f"{size:.3g} {unit}"
        size /= 1024
    return f"{size:.3g} GiB"


def _value(value: object) -> str:
    if isinstance(value, dict):
        return "(" + ", ".join(f"{key}: {_value(item)}" for key, item in value.items()) + ")"
    if isinstance(value, list):
        return "(" + ", ".join(map(_value, value)) + ")"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.5g}" if isinstance(value, float) else str(value)


def metric_title(name: str) -> str:
    """The title of a metric, such as "mIoU" for `val/miou` or `miou`."""
    name = name.rpartition("/")[2]
    return _METRIC_TITLES.get(name) or name.replace("_", " ").capitalize()


def describe_metric(name: str, value: float) -> str:
    return f"{value:.2%}" if name.endswith("accuracy") else f"{value:.4g}"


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


def describe_audit(report: dict[str, Any]) -> list[str]:
    """The summary lines of a data check."""
    usable = f"{report['samples']:,} usable samples"
    if report["classes"]:
        usable += f" in {len(report['classes']):,} classes"
    lines = [f"{usable}; {report['unreadable']:,} left out."]
    if sizes := report["sizes"]:
        commonest = _size(sizes["commonest"])
        if sizes["distinct"] == 1:
            lines.append(f"All are {commonest}.")
        else:
            span = f"{_size(sizes['smallest'])} to {_size(sizes['largest'])}"
            lines.append(f"Sizes from {span}, mostly {commonest}.")
    if report["mean"]:
        lines.append(f"Mean in training: {_first_channels(report['mean'])}")
        lines.append(f"Standard deviation in training: {_first_channels(report['std'])}")
    return lines


def _size(size: Sequence[int]) -> str:
    width, height = size
    return f"{width}x{height}"


def _first_channels(values: Sequence[float]) -> str:
    shown = [f"{value:.3g}" for value in values[:_MOST_CHANNELS_SHOWN]]
    if len(values) > _MOST_CHANNELS_SHOWN:
        shown.append("...")
    return ", ".join(shown)


def describe_problems(report: dict[str, Any]) -> list[str]:
    """A line for each problem, and for each leak that the problems do not already name."""
    lines = [f"{problem['path']}: {problem['reason']}" for problem in report["problems"]]
    named = {problem["path"] for problem in report["problems"]}
    for copies in report["leaks"]:
        if not any(copy["path"] in named for copy in copies):
            lines.append(" = ".join(f"{copy['path']} ({copy['split']})" for copy in copies[:5]))
    return lines
