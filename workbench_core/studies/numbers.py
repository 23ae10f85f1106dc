"""Writes the figures of a study with as many digits as their intervals deserve.

Bounds are rounded outwards, so that the words never claim more than the figures.
"""

import math
from dataclasses import dataclass
from typing import Self

from workbench_core.spec.experiment.formatting import metric_title

_MOST_DIGITS = 10


def round_up(value: float, digits: int) -> float:
    return float(math.ceil(value * 10**digits - 1e-9) / 10**digits)


def round_down(value: float, digits: int) -> float:
    return float(math.floor(value * 10**digits + 1e-9) / 10**digits)


def _first_digit(value: float) -> int:
    """The decimal place of the first significant digit: 2 for 0.05, and -1 for 50."""
    return -math.floor(math.log10(abs(value)))


def roughly(count: int) -> int:
    """Rounded up to two significant digits."""
    unit = 10 ** max(len(str(count)) - 2, 0)
    return int(math.ceil(count / unit) * unit)


def quality_scale(metric: str) -> tuple[int, str]:
    """The factor and the unit for showing a difference. Accuracy is in percentage points."""
    if metric.endswith("accuracy"):
        return 100, " points"
    return 1, ""


def metric_name(metric: str) -> str:
    """The metric's name in the middle of a sentence, such as "accuracy" or "mIoU"."""
    title = metric_title(metric)
    first_word, space, rest = title.partition(" ")
    if first_word.istitle() and first_word.isalpha():
        return f"{first_word.lower()}{space}{rest}"
    return title


@dataclass(frozen=True)
class ScoreFormat:
    """Writes the scores of one metric, and differences between them, to the same precision."""

    scale: int
    unit: str
    digits: int

    @classmethod
    def fitting(cls, metric: str, low: float | None, high: float | None, score: float = 0) -> Self:
        """Has the digits to show a typical score, the interval's width, and its side of zero."""
        scale, unit = quality_scale(metric)
        needed = [1 if unit else 0]
        if score and not unit:
            needed.append(_first_digit(score) + 2)
        if low is not None and high is not None and low < high:
            needed.append(_first_digit(scale * (high - low)) + (0 if unit else 1))
        if low is not None and high is not None and (low > 0 or high < 0):
            needed.append(_first_digit(scale * min(abs(low), abs(high))))
        return cls(scale, unit, min(max(needed), _MOST_DIGITS))

    def score(self, value: float) -> str:
        """Such as "89.5%"."""
        return f"{self.scale * value:,.{self.digits}f}{'%' if self.unit else ''}"

    def score_span(self, low: float, high: float) -> str:
        """Such as "88.1% to 90.9%"."""
        low, high = self._outwards(low, high)
        return f"{self.score(low / self.scale)} to {self.score(high / self.scale)}"

    def size(self, difference: float) -> str:
        """Such as "1.2 points", whatever the sign."""
        return f"{self.scale * abs(difference):,.{self.digits}f}{self.unit}"

    def change(self, difference: float) -> str:
        """Such as "+1.2 points"."""
        return f"{self.scale * difference:+z,.{self.digits}f}{self.unit}"

    def change_span(self, low: float, high: float) -> str:
        """Such as "+0.4 to +2.0"."""
        low, high = self._outwards(low, high)
        return f"{low:+z,.{self.digits}f} to {high:+z,.{self.digits}f}"

    def _outwards(self, low: float, high: float) -> tuple[float, float]:
        return round_down(self.scale * low, self.digits), round_up(self.scale * high, self.digits)
