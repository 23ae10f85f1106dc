"""Places the values of a setting, or scores, along an axis that runs from 0 to 1."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import median
from typing import Literal

from pydantic import JsonValue

from workbench_core.client.run_settings import setting_order
from workbench_core.spec.experiment.changes import describe_value
from workbench_core.spec.protocol.sweeps import Range
from workbench_core.studies.sweeps.settings import identity

_SMALLEST_GAP = 0.2
"""A grid's own values are the ticks, unless two of them are closer than this."""
_LOG_FROM_RATIO = 8


@dataclass(frozen=True)
class Axis:
    """An axis of numbers or of categories."""

    title: str
    scale: Literal["linear", "log", "categories"]
    levels: Sequence[JsonValue]
    """The categories in their order, or else the numbers at the two ends."""
    ticks: list[tuple[float, str]]
    """Each tick's place and label."""

    @property
    def label(self) -> str:
        return f"{self.title} (log scale)" if self.scale == "log" else self.title

    def place(self, value: JsonValue) -> float:
        if self.scale == "categories":
            index = [identity(level) for level in self.levels].index(identity(value))
            return (index + 0.5) / len(self.levels)
        number, low, high = _numbers([value, *self.levels])
        return _place(number, low, high, self.scale == "log")


def is_number(value: JsonValue) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def setting_axis(key: str, choices: list[JsonValue] | Range) -> Axis:
    """`choices` are all the values that the sweep may try, so the axis stays put as it goes on."""
    if isinstance(choices, Range):
        return _number_axis(key, choices.low, choices.high, choices.log)
    if not all(map(is_number, choices)):
        return _category_axis(key, choices)
    levels = sorted(set(_numbers(choices)))
    is_log = _suits_log([level for level in levels if level > 0])
    if len(levels) == 1 or (is_log and levels[0] <= 0):  # A log axis has no place for 0.
        return _category_axis(key, sorted(choices, key=setting_order))
    axis = _number_axis(key, levels[0], levels[-1], is_log)
    ticks = [(axis.place(level), _label(level)) for level in levels]
    gaps = [second[0] - first[0] for first, second in pairwise(ticks)]
    return replace(axis, ticks=ticks) if min(gaps) >= _SMALLEST_GAP else axis


def score_axis(title: str, scores: Sequence[float], as_percent: bool) -> Axis:
    """It is logarithmic if a few huge errors would press all other scores into one line."""
    low, high = min(scores, default=0), max(scores, default=1)
    if math.isclose(low, high, rel_tol=1e-5):
        margin = abs(low) / 100 or 0.01
        low, high = low - margin, high + margin
    is_log = not as_percent and low > 0 and high > 100 * low
    return _number_axis(title, low, high, is_log, as_percent)


def _numbers(values: Sequence[JsonValue]) -> list[float]:
    return [value for value in values if isinstance(value, int | float)]


def _suits_log(levels: Sequence[float]) -> bool:
    """Whether rising, positive numbers are spread more evenly by their logarithms."""
    if len(levels) < 2 or levels[-1] < _LOG_FROM_RATIO * levels[0]:
        return False
    if len(levels) == 2:
        return True
    middle = median(levels)
    linear = _place(middle, levels[0], levels[-1], is_log=False)
    logarithmic = _place(middle, levels[0], levels[-1], is_log=True)
    return abs(logarithmic - 0.5) < abs(linear - 0.5)


def _place(value: float, low: float, high: float, is_log: bool) -> float:
    if is_log:
        return math.log(value / low) / math.log(high / low)
    return (value - low) / (high - low)


def _number_axis(
    title: str, low: float, high: float, is_log: bool, as_percent: bool = False
) -> Axis:
    ticks = []
    for tick in _round_ticks(low, high, is_log):
        label = f"{_label(100 * tick)}%" if as_percent else _label(tick)
        ticks.append((_place(tick, low, high, is_log), label))
    return Axis(title, "log" if is_log else "linear", [low, high], ticks)


def _label(number: float) -> str:
    return f"{number:.6g}".replace("e-0", "e-")


def _category_axis(key: str, choices: Sequence[JsonValue]) -> Axis:
    levels = list({identity(choice): choice for choice in choices}.values())
    axis = Axis(key, "categories", levels, [])
    return replace(axis, ticks=[(axis.place(level), describe_value(level)) for level in levels])


def _round_ticks(low: float, high: float, is_log: bool) -> list[float]:
    """Two to five round numbers from `low` to `high`."""
    if is_log:
        decades = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
        for multiples in ((1,), (1, 3), (1, 2, 5)):
            candidates = [float(f"{each}e{decade}") for decade in decades for each in multiples]
            ticks = [tick for tick in candidates if low <= tick <= high]
            if len(ticks) >= 3:
                return ticks[:: math.ceil(len(ticks) / 5)]
    smallest_step = (high - low) / 5 * 1.001
    power = 10.0 ** math.floor(math.log10(smallest_step))
    step = next(each * power for each in (1, 2, 5, 10) if each * power >= smallest_step)
    first, last = math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9)
    return [number * step for number in range(first, last + 1)]
