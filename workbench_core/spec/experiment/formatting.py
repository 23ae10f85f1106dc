"""Puts a run's figures into words, the same way for the window and the command line."""

from typing import Any

from workbench_core.spec.experiment.layer_names import list_names

_METRICS = {
    **{"lr": "Learning rate", "mae": "MAE", "rmse": "RMSE", "r2": "R²", "miou": "mIoU"},
    **{"map": "mAP", "map50": "mAP at IoU 0.5", "bleu": "BLEU"},
    **{"mask_map": "Mask mAP", "mask_map50": "Mask mAP at IoU 0.5"},
}


def describe_evidence(evidence: dict[str, Any]) -> str:
    """A trick's evidence as one line; the reason alone, if it had no effect."""
    if "reason" in evidence:
        return str(evidence["reason"])
    shown = {
        k: describe_bytes(v) if "bytes" in k and isinstance(v, int) else v
        for k, v in evidence.items()
    }
    return "; ".join(f"{key.replace('_', ' ')}: {_value(item)}" for key, item in shown.items())


def describe_weights(report: dict[str, list[str]]) -> str:
    """What became of the keys of pretrained weights."""
    words = {"adapted": "adapted to the channels", "misfit": "of another shape, and so fresh"}
    rest = [
        f"{len(keys)} {words.get(outcome, outcome)} ({list_names(keys, 3)})"
        for outcome, keys in report.items()
        if keys and outcome != "matched"
    ]
    return "; ".join([f"Pretrained keys: {len(report['matched'])} matched", *rest]) + "."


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


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return "(" + ", ".join(f"{key}: {_value(item)}" for key, item in value.items()) + ")"
    if isinstance(value, list):
        return "(" + ", ".join(map(_value, value)) + ")"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.5g}" if isinstance(value, float) else str(value)


def metric_title(name: str) -> str:
    """Of `val/miou`, or of `miou`."""
    name = name.rpartition("/")[2]
    return _METRICS.get(name) or name.replace("_", " ").capitalize()


def describe_metric(name: str, value: float) -> str:
    return f"{value:.2%}" if name.endswith("accuracy") else f"{value:.4g}"


def describe_duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def describe_progress(doing: str, done: int, total: int) -> str:
    return doing + (f" {done:,} of {total:,}" if total else f" {done:,}" if done else "")


def describe_audit(report: dict[str, Any]) -> list[str]:
    """The headlines of a data check."""
    classes = f" in {len(report['classes']):,} classes" * bool(report["classes"])
    lines = [f"{report['samples']:,} usable samples{classes}; {report['unreadable']:,} left out."]
    if sizes := report["sizes"]:
        low, usual, high = ("{}x{}".format(*sizes[k]) for k in ("smallest", "commonest", "largest"))
        same = sizes["distinct"] == 1
        lines.append(
            f"All are {usual}." if same else f"Sizes from {low} to {high}, mostly {usual}."
        )
    for name, title in (("mean", "Mean"), ("std", "Standard deviation")) if report["mean"] else ():
        values = ", ".join(f"{value:.3g}" for value in report[name][:8])
        lines.append(f"{title} in training: {values}{', ...' if report[name][8:] else ''}")
    return lines


def describe_problems(report: dict[str, Any]) -> list[str]:
    """A line for each problem, and for each leak that the problems do not already name."""
    lines = [f"{problem['path']}: {problem['reason']}" for problem in report["problems"]]
    named = {problem["path"] for problem in report["problems"]}
    for copies in report["leaks"]:
        if not any(copy["path"] in named for copy in copies):
            lines.append(" = ".join(f"{copy['path']} ({copy['split']})" for copy in copies[:5]))
    return lines
