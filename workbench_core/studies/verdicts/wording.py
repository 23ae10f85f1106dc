"""Puts verdicts into sentences and tables, the same way for the window and the command line."""

import math
from collections.abc import Sequence
from typing import Any

from workbench_core.spec.experiment.formatting import describe_bytes
from workbench_core.spec.protocol.verdicts import (
    AblationRow,
    Finding,
    Memory,
    Quality,
    Unanswered,
    WarmUp,
)

# An unclear interval within these limits is worded as "no difference beyond ...".
_NARROW_SPEED = 0.05
_NARROW_QUALITY = 0.005


# Bounds are rounded outwards, so that the words never claim more than the figures.
def _round_up(value: float, digits: int) -> float:
    return float(math.ceil(value * 10**digits - 1e-9) / 10**digits)


def _round_down(value: float, digits: int) -> float:
    return float(math.floor(value * 10**digits + 1e-9) / 10**digits)


def describe_speed(speed: Finding) -> str:
    if speed.low is None or speed.high is None:
        return "speed unclear (too few pairs of trials for an interval)"
    span = f"{_round_down(speed.low, 2):.2f} to {_round_up(speed.high, 2):.2f}"
    if speed.verdict != "unclear":
        return f"{speed.estimate:.2f} times as fast ({span})"
    largest = max(1 - speed.low, speed.high - 1)
    if largest <= _NARROW_SPEED:
        return f"speed: no difference beyond {max(_round_up(largest, 2), 0.01):.0%}"
    return f"speed unclear ({span} times as fast)"


def describe_memory(memory: Memory) -> str:
    if memory.estimate is None or memory.old is None or memory.new is None:
        return "memory cannot be measured on this device"
    if memory.estimate == 1:
        return "the same peak memory"
    digits = 2 if abs(memory.estimate - 1) >= 0.005 else 4
    return (
        f"{memory.estimate:.{digits}f} times the peak memory "
        f"({describe_bytes(memory.old)} to {describe_bytes(memory.new)})"
    )


def quality_scale(metric: str) -> tuple[int, str]:
    """The factor and the unit for showing a difference. Accuracy is in percentage points."""
    if metric.endswith("accuracy"):
        return 100, " points"
    return 1, ""


def describe_quality(quality: Quality) -> str:
    name = quality.metric.partition("/")[2]
    if quality.old is None:
        return f"{name} not measured"
    if quality.failed:
        return f"{name} {quality.verdict} ({quality.failed} of the runs failed)"
    if quality.estimate is None or quality.low is None or quality.high is None:
        return f"{name} {quality.verdict} (too few pairs of runs for an interval)"
    scale, unit = quality_scale(quality.metric)
    digits = 1 if scale == 100 else 4
    low = scale * quality.low
    high = scale * quality.high
    span = f"{_round_down(low, digits):+.{digits}f} to {_round_up(high, digits):+.{digits}f}"
    if quality.verdict != "unclear":
        return f"{name} {scale * quality.estimate:+.{digits}f}{unit} ({span})"
    if low == high == 0:
        return f"{name} identical on every seed"
    largest = max(-low, high)
    if largest <= scale * _NARROW_QUALITY:
        bound = max(_round_up(largest, digits), 10**-digits)
        return f"{name}: no difference beyond {bound:.{digits}f}{unit}"
    return f"{name} unclear ({span}{unit})"


def _describe_warm_up(warm_up: WarmUp) -> str:
    text = f"Warm-up, compiling included, takes {warm_up.new:.1f} s against {warm_up.old:.1f} s"
    if step := warm_up.pays_off_at_step:
        return f"{text}, and pays off at step {step:,}; the run has {warm_up.total_steps:,}."
    if warm_up.new > warm_up.old:
        return f"{text}, and was not shown to pay off."
    return f"{text}."


def describe_verdict(verdict: AblationRow) -> list[str]:
    """The answer in one sentence, followed by the sentences that qualify it."""
    if isinstance(verdict, Unanswered):
        return [f"No answer, since one arm does not train: {verdict.error}"]
    parts = (
        describe_speed(verdict.speed),
        describe_memory(verdict.memory),
        describe_quality(verdict.quality),
    )
    sentence = "; ".join(parts)
    lines = [f"{sentence[0].upper()}{sentence[1:]}."]
    if abs(verdict.warm_up.new - verdict.warm_up.old) >= 1:
        lines.append(_describe_warm_up(verdict.warm_up))
    return lines + verdict.notes


def verdict_table(verdicts: Sequence[AblationRow]) -> list[list[Any]]:
    """The first row is the header."""
    header = ["tried"]
    for part in ("speed", "memory", "quality"):
        header += [part, f"{part} low", f"{part} high", f"{part} verdict"]
    table = [header]
    for verdict in verdicts:
        row: list[Any] = [verdict.tried]
        for finding in (verdict.speed, verdict.memory, verdict.quality):
            row += [finding.estimate, finding.low, finding.high, finding.verdict]
        table.append(row)
    return table
