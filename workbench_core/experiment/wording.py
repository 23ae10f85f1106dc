"""Puts a run's figures into words, the same way for the window and the command line."""

from typing import Any


def describe_evidence(evidence: dict[str, Any]) -> str:
    """A trick's evidence as one line; the reason alone, if it had no effect."""
    if "reason" in evidence:
        return str(evidence["reason"])
    return "; ".join(f"{key.replace('_', ' ')}: {_value(item)}" for key, item in evidence.items())


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return "(" + ", ".join(f"{key}: {_value(item)}" for key, item in value.items()) + ")"
    if isinstance(value, list):
        return "(" + ", ".join(map(_value, value)) + ")"
    return f"{value:.5g}" if isinstance(value, float) else str(value)


def describe_metric(name: str, value: float) -> str:
    return f"{value:.2%}" if name.endswith("accuracy") else f"{value:.4g}"


def describe_duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"
