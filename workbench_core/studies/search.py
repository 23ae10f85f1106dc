"""Chooses the next values of a search with Optuna's TPE sampler."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from types import ModuleType
from typing import TYPE_CHECKING

from pydantic import JsonValue

from workbench_core.client.library import summarise
from workbench_core.errors import InputError
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.sweeps import Range
from workbench_core.studies.jobs import Job

if TYPE_CHECKING:
    from optuna.distributions import BaseDistribution

_RANDOM_TRIALS = 5


def import_optuna() -> ModuleType:
    """Raises `InputError` if this optional dependency is not installed."""
    try:
        import optuna
    except ImportError:
        raise InputError(
            "A search needs Optuna. Install Trickbench with its 'search' extra."
        ) from None
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    return optuna


def suggest_values(job: Job, others: Sequence[Job]) -> dict[str, JsonValue]:
    """Learns from the finished jobs of the same sweep and the same point of its grid.

    All seeds of a trial get the values that the first of them got. Optuna's study is rebuilt from
    the jobs each time, so a kill has no state to destroy. Optuna sees a list of values as their
    positions, because it cannot hold lists or tables as values.
    """
    earlier = [other for other in others if other.has_values and _is_same_search(job, other)]
    for other in earlier:
        if job.trial is not None and other.trial == job.trial:
            return {key: other.values[key] for key in job.search}
    optuna = import_optuna()
    space = {key: _distribution(choices) for key, choices in job.search.items()}
    experiment = Experiment.from_table(job.experiment)
    direction = "maximize" if TASKS.get(experiment.task).higher_is_better else "minimize"
    number_in_sweep = int(job.id[-4:])
    sampler = optuna.samplers.TPESampler(
        n_startup_trials=_RANDOM_TRIALS, seed=(experiment.seed + number_in_sweep) % 2**31
    )
    study = optuna.create_study(direction=direction, sampler=sampler)
    for other, score in _mean_scores(earlier):
        params = {}
        for key, choices in job.search.items():
            value = other.values[key]
            params[key] = value if isinstance(choices, Range) else choices.index(value)
        study.add_trial(optuna.trial.create_trial(params=params, distributions=space, value=score))
    chosen = study.ask(space).params
    return {
        key: chosen[key] if isinstance(choices, Range) else choices[chosen[key]]
        for key, choices in job.search.items()
    }


def _is_same_search(job: Job, other: Job) -> bool:
    """In a sweep that the first release queued, each seed has a search of its own."""
    if other.sweep != job.sweep:
        return False
    point = job.values if job.trial is None else job.settings
    return all(other.values[key] == value for key, value in point.items())


def _mean_scores(jobs: Sequence[Job]) -> list[tuple[Job, float]]:
    """A job of each trial that has a score, with the trial's mean score over its seeds."""
    trials: dict[object, list[tuple[Job, float]]] = {}
    for job in jobs:
        score = _score(job)
        if score is not None:
            trials.setdefault(job.id if job.trial is None else job.trial, []).append((job, score))
    return [(scored[0][0], fmean(score for _, score in scored)) for scored in trials.values()]


def _score(job: Job) -> float | None:
    """The score on the choosing half. The first release's jobs have only their run's score."""
    if job.outcome != "finished":
        return None
    if not job.study:
        return summarise(Path(job.out)).value
    return job.score.value if job.score else None


def _distribution(choices: list[JsonValue] | Range) -> "BaseDistribution":
    from optuna import distributions

    if not isinstance(choices, Range):
        return distributions.CategoricalDistribution(range(len(choices)))
    if isinstance(choices.low, int) and isinstance(choices.high, int):
        return distributions.IntDistribution(choices.low, choices.high, log=choices.log)
    return distributions.FloatDistribution(choices.low, choices.high, log=choices.log)
