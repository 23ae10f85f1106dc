"""Shares a study's 5% chance of a false claim among its comparisons and its looks."""

from dataclasses import dataclass, replace
from functools import lru_cache

_TOTAL_ERROR = 0.05
_FIRST_LOOKS_SHARE = 0.8


@dataclass(frozen=True)
class ErrorBudget:
    """How often one interval of a study may miss the truth."""

    comparisons: int = 1
    """How many comparisons the study makes, such as the rows of an ablation."""
    look: int | None = 1
    """1 at first, and one more each time that seeds are added. None for what is measured once."""

    def __post_init__(self) -> None:
        if self.comparisons < 1 or (self.look is not None and self.look < 1):
            raise ValueError(f"Comparisons and looks are counted from 1: {self}")

    @property
    def alpha_of_all_looks(self) -> float:
        """This comparison's share of the error, by Bonferroni's correction."""
        return _TOTAL_ERROR / self.comparisons

    @property
    def alpha(self) -> float:
        """This look's share. The shares 4/5, 1/10, 1/30, 1/60 and so on add up to 1."""
        if self.look is None:
            return self.alpha_of_all_looks
        if self.look == 1:
            return self.alpha_of_all_looks * _FIRST_LOOKS_SHARE
        return self.alpha_of_all_looks * (1 - _FIRST_LOOKS_SHARE) / (self.look * (self.look - 1))

    def next_look(self) -> "ErrorBudget":
        return replace(self, look=(self.look or 1) + 1)


MEASURED_ONCE = ErrorBudget(look=None)
"""The budget of a plain 95% interval."""


@lru_cache
def critical_value(alpha: float, degrees_of_freedom: float = float("inf")) -> float:
    """The two-sided quantile of Student's t, which by default is that of the normal."""
    from scipy.special import stdtrit  # Slow to import, and most commands never need it.

    # Older releases of scipy give NaN for infinite degrees of freedom.
    return float(stdtrit(min(degrees_of_freedom, 1e9), 1 - alpha / 2))
