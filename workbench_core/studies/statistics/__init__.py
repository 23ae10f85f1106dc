"""Estimates with confidence intervals. `docs/intervals.md` explains the methods.

`paired` treats plain pairs of numbers, such as timings. `scores` treats quality, which varies with
the seed and with the validation samples; `noise` measures those two sources, and `limit` says which
of them to reduce. `budget` shares the 5% of error among comparisons and looks.
"""

from workbench_core.studies.statistics.budget import ErrorBudget
from workbench_core.studies.statistics.paired import (
    NOT_MEASURED,
    judge,
    paired_difference,
    paired_ratio,
)
from workbench_core.studies.statistics.scores import compare_scores, score_interval

__all__ = [
    "NOT_MEASURED",
    "ErrorBudget",
    "compare_scores",
    "judge",
    "paired_difference",
    "paired_ratio",
    "score_interval",
]
