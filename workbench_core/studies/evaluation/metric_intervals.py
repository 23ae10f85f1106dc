"""The 95% interval of any task's metric on one split, from its value for each sample."""

import math
from dataclasses import replace

from workbench_core.spec.catalog.tasks import TaskEntry
from workbench_core.spec.protocol.inference import Bounds
from workbench_core.store.sample_scores import SampleScores
from workbench_core.studies.statistics import score_interval
from workbench_core.studies.statistics.budget import MEASURED_ONCE

_ANY = (-math.inf, math.inf)
_RANGES = {
    "loss": (0, math.inf),
    "checkerboard": (0, math.inf),
    "rmse": (0, math.inf),
    "perplexity": (1, math.inf),
    "r2": (-math.inf, 1),
    "pixel_accuracy": (0, 1),
    "token_accuracy": (0, 1),
    "macro_f1": (0, 1),
    "micro_f1": (0, 1),
    "map": (0, 1),
    "map50": (0, 1),
    "mask_map50": (0, 1),
}
"""The values that a metric can take. A task's entry has those of its main metric."""


def metric_bounds(task: TaskEntry, name: str, scores: SampleScores) -> Bounds:
    """Covers the choice of samples, or of their groups, and stays within the metric's range."""
    is_main = task.main_metric == f"val/{name}"
    lowest, highest = task.score_range if is_main else _RANGES.get(name, _ANY)
    if not lowest - 1e-9 <= scores.score <= highest + 1e-9:  # A user's own loss may be negative.
        lowest, highest = _ANY
    return _bounds_within(scores, lowest, highest)


def _bounds_within(scores: SampleScores, lowest: float, highest: float) -> Bounds:
    if math.isinf(lowest) and math.isfinite(highest):
        # What such a score lacks of its highest value is an error, and is skewed like one.
        lack = _bounds_within(replace(scores, values=highest - scores.values), 0, math.inf)
        if lack.low is None or lack.high is None:
            return lack
        return Bounds(low=highest - lack.high, high=highest - lack.low)
    interval = score_interval([scores], MEASURED_ONCE, score_range=(lowest, highest))
    return Bounds(low=interval.low, high=interval.high)
