"""Finds the learning rate that suits one arm, so that neither arm wins by its rate alone."""

import math
from collections.abc import Mapping

from pydantic import JsonValue

from workbench_core.errors import InputError, RunFailed
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.catalog.trick_queries import replaces_learning_rate
from workbench_core.spec.experiment.changes import flattened
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.store.sample_scores import read_sample_scores
from workbench_core.studies.trial_runner import TrialRunner
from workbench_core.studies.verdicts.arms import Arms

MOST_TUNING_RUNS = 6
_FACTOR = 3


def is_between_optimizers(experiment: Experiment, tried: Mapping[str, JsonValue]) -> bool:
    """Whether the change is to another optimizer, and leaves both rates free to be tuned."""
    new = experiment.with_values(tried)
    if new.train.optimizer == experiment.train.optimizer or "train.lr" in flattened(tried):
        return False
    has_finder = all(replaces_learning_rate(arm.tricks) for arm in (experiment, new))
    return experiment.train.lr > 0 and not has_finder


def check_rate_can_be_tuned(arms: Arms) -> None:
    if "train.lr" in arms.changed_keys:
        raise InputError(
            "The learning rate is what is being tried, so it cannot be tuned too.", "train.lr"
        )
    if all(replaces_learning_rate(arm.tricks) for arm in arms.both):
        raise InputError(
            "The finder sets the learning rate of both arms, so there is none to tune. "
            "Leave out --tune-lr.",
            "train.lr",
        )
    if not arms.old.train.lr:
        raise InputError("Tuning multiplies train.lr, so it must be above 0.", "train.lr")


def best_rate(runner: TrialRunner, run: Experiment) -> float:
    """Moves the rate by factors of three until both of its neighbours score worse.

    Only the choosing half of the validation samples has a say.
    """
    higher_is_better = TASKS.get(run.task).higher_is_better

    def rate_at(power: int) -> float:
        if power == 0:  # Unrounded, so that the arm's runs from other studies can be reused.
            return run.train.lr
        return float(f"{run.train.lr * _FACTOR**power:.3g}")

    def merit(power: int) -> float:
        rate = rate_at(power)
        tried = run.with_values({"train.lr": rate, "name": f"tuning, rate {rate:g}"})
        (result,) = runner.whole_runs([tried], f"Tuning the learning rate, at {rate:g}")
        if isinstance(result, RunFailed):
            return -math.inf
        scores = read_sample_scores(result.contents, "choosing")
        if scores is None:
            raise InputError(
                "The validation split is too small to tune a rate on half of it. "
                "Raise data.validation.",
                "data.validation",
            )
        if not math.isfinite(scores.score):
            return -math.inf
        return scores.score if higher_is_better else -scores.score

    merits: dict[int, float] = {}
    best = 0
    while len(merits) < MOST_TUNING_RUNS:
        untried = [power for power in (best, best + 1, best - 1) if power not in merits]
        if not untried:
            break
        merits[untried[0]] = merit(untried[0])
        best = max(merits, key=lambda power: merits[power])
    return rate_at(best)
