"""Finds the learning rate that suits one arm, so that neither arm wins by its rate alone."""

import math

from workbench_core.errors import RunFailed
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.studies.trial_runner import TrialRunner

_FACTOR = 3
_MOST_RUNS = 6


def with_best_rate(runner: TrialRunner, arm: Experiment, seed: int) -> Experiment:
    """Moves the rate by factors of three until both of its neighbours score worse."""
    higher_is_better = TASKS.get(arm.task).higher_is_better

    def at(power: int) -> Experiment:
        rate = arm.train.lr * _FACTOR**power
        return arm.with_values({"train.lr": float(f"{rate:.3g}")})

    def merit(power: int) -> float:
        score = runner.score(at(power).with_values({"seed": seed, "name": "tuning"}))
        if isinstance(score, RunFailed):
            return -math.inf
        return score if higher_is_better else -score

    merits: dict[int, float] = {}
    best = 0
    while len(merits) < _MOST_RUNS:
        untried = [power for power in (best, best + 1, best - 1) if power not in merits]
        if not untried:
            break
        runner.progress("Tuning the learning rate", len(merits), 0)
        merits[untried[0]] = merit(untried[0])
        best = max(merits, key=lambda power: merits[power])
    return at(best)
