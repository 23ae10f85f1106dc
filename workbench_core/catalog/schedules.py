"""The shape of each learning-rate schedule, as a factor on every group's own rate."""

import math

from workbench_core.catalog.tricks import Schedule


def rate_factor(options: Schedule, done: int, total: int) -> float:
    """The factor for the step that follows `done` steps, out of `total`."""
    first, last = 1 / 25, 1 / 25 / 10_000  # As in torch's OneCycleLR.
    peak = max(options.warmup * total - 1, 0)
    if done < peak:
        return _cosine(first, 1, done / peak)
    return _cosine(1, last, (done - peak) / max(total - 1 - peak, 1e-9))


def _cosine(start: float, end: float, share: float) -> float:
    return end + (start - end) / 2 * (math.cos(math.pi * min(share, 1)) + 1)
