"""Estimates with 95% intervals, from paired measurements."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from statistics import fmean, stdev
from typing import Any


@dataclass(frozen=True)
class Interval:
    estimate: float | None = None
    low: float | None = None
    high: float | None = None

    def judged(self, neutral: float, higher_is_better: bool) -> dict[str, Any]:
        """With a `verdict`, which is `unclear` unless the whole interval lies on one side."""
        verdict = "unclear"
        if self.low is not None and self.high is not None and not self.low <= neutral <= self.high:
            verdict = "better" if (self.low > neutral) == higher_is_better else "worse"
        return asdict(self) | {"verdict": verdict}


def paired_difference(old: Sequence[float], new: Sequence[float]) -> Interval:
    """The mean of new minus old, by Student's t. One pair gives no interval."""
    from scipy.special import stdtrit

    gaps = [after - before for before, after in zip(old, new, strict=True)]
    if len(gaps) < 2:
        return Interval(*gaps)
    reach = float(stdtrit(len(gaps) - 1, 0.975)) * stdev(gaps) / math.sqrt(len(gaps))
    return Interval(fmean(gaps), fmean(gaps) - reach, fmean(gaps) + reach)


def paired_ratio(old: Sequence[float], new: Sequence[float]) -> Interval:
    """New over old: the same on logarithms, since noise in timings multiplies."""
    logs = paired_difference(list(map(math.log, old)), list(map(math.log, new)))
    return Interval(*(None if each is None else math.exp(each) for each in asdict(logs).values()))
