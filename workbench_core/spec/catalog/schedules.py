"""The shape of each learning-rate schedule, as a factor on each parameter group's own rate."""

import math
from dataclasses import dataclass

from workbench_core.spec.catalog.trick_options import Schedule

_AUTO_WARM_UPS = {"one_cycle": 0.3, "wsd": 0.05}
_PREVIEW_STEPS = 400
_PREVIEW_PLATEAU = 280
"""Where the preview of a plateau schedule shows its example drop."""


@dataclass(frozen=True)
class Curve:
    """A schedule fitted to a run of `total` steps, in whole steps as torch's schedulers count."""

    options: Schedule
    total: int

    @property
    def warmup_fraction(self) -> float:
        kind, warmup = self.options.kind, self.options.warmup
        if warmup == "auto" or kind == "cyclical":
            return _AUTO_WARM_UPS.get(kind, 0.0)
        return warmup

    @property
    def warmup(self) -> int:
        """The number of warm-up steps."""
        return min(round(self.warmup_fraction * self.total), self.total - 1)

    @property
    def rest(self) -> int:
        """The number of steps after the warm-up."""
        return self.total - self.warmup

    @property
    def decay_fraction(self) -> float:
        """For a schedule that falls in a line: the most of the run that the fall may take."""
        return self.options.decay if self.options.kind == "wsd" else 1.0

    @property
    def period(self) -> int:
        """The steps between two drops. For a cycle, the steps from its trough to its peak."""
        halves = 2 if self.options.kind == "cyclical" else 1
        return max(round(self.options.period * self.rest / halves), 1)

    @property
    def milestones(self) -> list[int]:
        """The steps at which the rate drops, counted from the end of the warm-up."""
        return sorted(max(round(fraction * self.rest), 1) for fraction in self.options.milestones)

    def factor(self, done: int, drops: int = 0) -> float:
        """The factor for the step after `done` steps. `drops` counts the drops at plateaus."""
        kind, gamma = self.options.kind, self.options.gamma
        if kind == "one_cycle":
            return one_cycle(done, self.total, self.warmup_fraction)
        if done < self.warmup:
            return (done + 1) / (self.warmup + 1) * gamma**drops
        done -= self.warmup
        if kind == "cosine":
            return cosine_between(1, self.options.final, done / self.rest)
        if kind in ("linear", "wsd"):
            falling = min(max(round(self.decay_fraction * self.total), 1), self.rest)
            return linear_fall(done, self.rest, falling, self.options.final)
        if kind == "cyclical":
            return gamma + (1 - gamma) * (1 - abs(done / self.period % 2 - 1))
        if kind == "step":
            drops = done // self.period
        elif kind == "multi_step":
            drops = sum(done >= milestone for milestone in self.milestones)
        return gamma**drops


def one_cycle(done: int, total: int, warmup: float) -> float:
    """The factor of torch's OneCycleLR after `done` of `total` steps."""
    first = 1 / 25
    last = first / 10_000
    peak = max(warmup * total - 1, 0)
    if done < peak:
        return cosine_between(first, 1, done / peak)
    return cosine_between(1, last, (done - peak) / max(total - 1 - peak, 1e-9))


def linear_fall(done: int, total: int, falling: int, final: float) -> float:
    """Stay at 1, and go to `final` in a line over the last `falling` of `total` steps."""
    return final + (1 - final) * min(max(total - done, 0) / falling, 1)


def cosine_between(start: float, end: float, progress: float) -> float:
    """Go from `start` to `end` along half a cosine, as `progress` goes from 0 to 1."""
    return end + (start - end) / 2 * (math.cos(math.pi * min(progress, 1)) + 1)


def preview(options: Schedule) -> tuple[list[float], str]:
    """The factors over a whole run, and a caption for their plot."""
    curve = Curve(options, _PREVIEW_STEPS)
    steps = range(_PREVIEW_STEPS)
    if options.kind == "plateau":
        factors = [curve.factor(done, drops=int(done >= _PREVIEW_PLATEAU)) for done in steps]
        return factors, "An example: the loss decides when the rate drops"
    return [curve.factor(done) for done in steps], "The rate, from 0 to train.lr"
