"""Puts verdicts into words and tables, the same way for the window and the command line."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from workbench_core.spec.experiment.formatting import describe_bytes

_NARROW_SPEED, _NARROW_QUALITY = 0.05, 0.005


def _up(value: float, digits: int) -> float:
    """Bounds are rounded outwards, so that the words never claim more than the figures."""
    return float(math.ceil(value * 10**digits - 1e-9) / 10**digits)


def describe_speed(speed: Mapping[str, Any]) -> str:
    span = f"{-_up(-speed['low'], 2):.2f} to {_up(speed['high'], 2):.2f}"
    if speed["verdict"] != "unclear":
        return f"{speed['estimate']:.2f} times as fast ({span})"
    if (reach := max(1 - speed["low"], speed["high"] - 1)) <= _NARROW_SPEED:
        return f"speed: no difference beyond {max(_up(reach, 2), 0.01):.0%}"
    return f"speed unclear ({span} times as fast)"


def describe_memory(memory: Mapping[str, Any]) -> str:
    if memory["estimate"] is None:
        return "memory cannot be measured on this device"
    if memory["estimate"] == 1:
        return "the same peak memory"
    digits = 2 if abs(memory["estimate"] - 1) >= 0.005 else 4
    return (
        f"{memory['estimate']:.{digits}f} times the peak memory "
        f"({describe_bytes(memory['old'])} to {describe_bytes(memory['new'])})"
    )


def quality_scale(metric: str) -> tuple[int, str]:
    return (100, " points") if metric.endswith("accuracy") else (1, "")


def describe_quality(quality: Mapping[str, Any]) -> str:
    name, (scale, unit) = quality["metric"].partition("/")[2], quality_scale(quality["metric"])
    if "old" not in quality:
        return f"{name} not measured"
    if failed := quality.get("failed"):
        return f"{name} {quality['verdict']} ({failed} of the runs failed)"
    if quality["low"] is None:
        return f"{name} {quality['verdict']} (too few pairs of runs for an interval)"
    estimate, low, high = (scale * quality[key] for key in ("estimate", "low", "high"))
    digits = 1 if scale == 100 else 4
    span = f"{0 - _up(-low, digits):+.{digits}f} to {_up(high, digits):+.{digits}f}"
    if quality["verdict"] != "unclear":
        return f"{name} {estimate:+.{digits}f}{unit} ({span})"
    if low == high == 0:
        return f"{name} identical on every seed"
    if (reach := max(-low, high)) <= scale * _NARROW_QUALITY:
        return (
            f"{name}: no difference beyond {max(_up(reach, digits), 10**-digits):.{digits}f}{unit}"
        )
    return f"{name} unclear ({span}{unit})"


def describe_verdict(verdict: Mapping[str, Any]) -> list[str]:
    """The answer in one sentence, and then whatever qualifies it."""
    if "error" in verdict:
        return [f"No answer, since one arm does not train: {verdict['error']}"]
    parts = (
        describe_speed(verdict["speed"]),
        describe_memory(verdict["memory"]),
        describe_quality(verdict["quality"]),
    )
    sentence, warm_up = "; ".join(parts), verdict["warm_up"]
    lines = [f"{sentence[0].upper()}{sentence[1:]}."]
    if abs(warm_up["new"] - warm_up["old"]) >= 1:
        text = (
            f"Warm-up, compiling included, takes {warm_up['new']:.1f} s against "
            f"{warm_up['old']:.1f} s"
        )
        if step := warm_up["pays_off_at_step"]:
            text += f", and pays off at step {step:,}; the run has {warm_up['total_steps']:,}"
        elif warm_up["new"] > warm_up["old"]:
            text += ", and was not shown to pay off"
        lines.append(f"{text}.")
    return lines + verdict["notes"]


def verdict_table(verdicts: Sequence[Mapping[str, Any]]) -> list[list[Any]]:
    """With its header first."""
    parts, keys = ("speed", "memory", "quality"), ("estimate", "low", "high", "verdict")
    header = [
        "tried",
        *(part if key == "estimate" else f"{part} {key}" for part in parts for key in keys),
    ]
    return [
        header,
        *(
            [each["tried"], *(each[part][key] for part in parts for key in keys)]
            for each in verdicts
        ),
    ]
