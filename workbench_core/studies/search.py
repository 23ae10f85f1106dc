"""Chooses the next values of a search with Optuna's TPE sampler."""

from collections.abc import Iterable
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from pydantic import JsonValue

from workbench_core.client.library import summarise
from workbench_core.errors import InputError
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.studies.jobs import Job, Range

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


def suggest_values(job: Job, others: Iterable[Job]) -> dict[str, JsonValue]:
    """Learns from the finished jobs of the same sweep and the same point of its grid.

    Optuna's study is rebuilt from their runs each time, so a kill has no state to destroy. Optuna
    sees a list of values as their positions, because it cannot hold lists or tables as values.
    """
    optuna = import_optuna()
    space = {key: _distribution(choices) for key, choices in job.search.items()}
    experiment = Experiment.from_table(job.experiment)
    direction = "maximize" if TASKS.get(experiment.task).higher_is_better else "minimize"
    number_in_sweep = int(job.id[-4:])
    sampler = optuna.samplers.TPESampler(
        n_startup_trials=_RANDOM_TRIALS, seed=(experiment.seed + number_in_sweep) % 2**31
    )
    study = optuna.create_study(direction=direction, sampler=sampler)
    for other in others:
        if not _is_same_search(job, other) or other.outcome != "finished":
            continue
        score = summarise(Path(other.out)).value
        if score is None:
            continue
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
    if other.sweep != job.sweep:
        return False
    return all(other.values[key] == value for key, value in job.values.items())


def _distribution(choices: list[JsonValue] | Range) -> "BaseDistribution":
    from optuna import distributions

    if not isinstance(choices, Range):
        return distributions.CategoricalDistribution(range(len(choices)))
    if isinstance(choices.low, int) and isinstance(choices.high, int):
        return distributions.IntDistribution(choices.low, choices.high, log=choices.log)
    return distributions.FloatDistribution(choices.low, choices.high, log=choices.log)
