"""The shape of each learning-rate schedule, as a factor on every group's own rate."""

import math
from dataclasses import dataclass

from workbench_core.spec.catalog.trick_options import Schedule


@dataclass(frozen=True)
class Curve:
    """A schedule laid over a run of `total` steps, in the whole numbers that torch's take."""

    options: Schedule
    total: int

    @property
    def warmup_share(self) -> float:
        kind, share = self.options.kind, self.options.warmup
        if share == "auto" or kind == "cyclical":
            return 0.3 if kind == "one_cycle" else 0.0
        return share

    @property
    def warmup(self) -> int:
        return min(round(self.warmup_share * self.total), self.total - 1)

    @property
    def rest(self) -> int:
        return self.total - self.warmup

    @property
    def period(self) -> int:
        """Steps between drops; for a cycle, steps from its trough to its peak."""
        halves = 2 if self.options.kind == "cyclical" else 1
        return max(round(self.options.period * self.rest / halves), 1)

    @property
    def milestones(self) -> list[int]:
        return sorted(max(round(share * self.rest), 1) for share in self.options.milestones)

    def factor(self, done: int, drops: int = 0) -> float:
        """For the step that follows `done` steps. `drops` counts a plateau schedule's."""
        kind, gamma = self.options.kind, self.options.gamma
        if kind == "one_cycle":
            return one_cycle(done, self.total, self.warmup_share)
        if done < self.warmup:
            return (done + 1) / (self.warmup + 1) * gamma**drops
        done -= self.warmup
        if kind == "cosine":
            return between(1, 0, done / self.rest)
        if kind == "cyclical":
            return gamma + (1 - gamma) * (1 - abs(done / self.period % 2 - 1))
        if kind == "step":
            drops = done // self.period
        elif kind == "multi_step":
            drops = sum(done >= milestone for milestone in self.milestones)
        return gamma**drops


def one_cycle(done: int, total: int, warmup: float) -> float:
    first, last = 1 / 25, 1 / 25 / 10_000  # As in torch's OneCycleLR.
    peak = max(warmup * total - 1, 0)
    if done < peak:
        return between(first, 1, done / peak)
    return between(1, last, (done - peak) / max(total - 1 - peak, 1e-9))


def between(start: float, end: float, share: float) -> float:
    """Along half a cosine."""
    return end + (start - end) / 2 * (math.cos(math.pi * min(share, 1)) + 1)


def preview(options: Schedule) -> tuple[list[float], str]:
    """Factors over a whole run, and what they show."""
    curve, waits = Curve(options, 400), options.kind == "plateau"
    factors = [curve.factor(done, drops=int(waits and done >= 280)) for done in range(curve.total)]
    return factors, "An example: drops follow the loss" if waits else "The rate, from 0 to train.lr"
