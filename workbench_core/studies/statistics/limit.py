"""Which source of noise limits a comparison, and how much more of either would settle it."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace

from workbench_core.spec.protocol.verdicts import Limit
from workbench_core.studies.statistics.budget import ErrorBudget, critical_value
from workbench_core.studies.statistics.noise import Noise

_POWER = 0.8
_MOST_RUNS = 1000
_MOST_SAMPLES = 10_000_000


def find_limit(
    noise: Noise, estimate: float, negligible: float, budget: ErrorBudget, folds: int
) -> Limit:
    """To settle a comparison is to find a difference as large as its estimate 4 times in 5.

    An estimate near zero could never be told from zero, so the size to find is at least
    `negligible`. An interval that excludes zero, or lies within `negligible`, is already settled.
    """
    by_seeds = noise.seed_margin(budget) > noise.sample_margin(budget)
    margin = noise.margin(budget)
    if margin < abs(estimate) or abs(estimate) + margin <= negligible:
        return Limit(by="seeds" if by_seeds else "samples")

    size = max(abs(estimate), negligible)
    allowance = critical_value(2 * (1 - _POWER))

    def is_settled(expected: Noise, then: ErrorBudget) -> bool:
        return expected.margin(then) + allowance * expected.standard_error <= size

    # With folds, a further seed is a repeat of them all. Other samples make a new study.
    runs_per_seed = folds or 1
    more_seeds = _fewest(
        lambda more: is_settled(noise.with_more_runs(more * runs_per_seed), budget.next_look()),
        most=_MOST_RUNS // runs_per_seed,
    )
    more_samples = _fewest(
        lambda more: is_settled(noise.with_more_samples(more), replace(budget, look=1)),
        most=_MOST_SAMPLES,
    )
    # Part of the seeds' scatter comes from the samples, so the larger margin can mislead.
    if (more_seeds is None) != (more_samples is None):
        by_seeds = more_seeds is not None
    return Limit(
        by="seeds" if by_seeds else "samples", more_seeds=more_seeds, more_samples=more_samples
    )


def _fewest(is_enough: Callable[[int], bool], most: int) -> int | None:
    if not is_enough(most):
        return None
    return bisect_left(range(most + 1), True, lo=1, key=is_enough)
