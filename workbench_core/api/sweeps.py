"""Sweeps. The queue trains their runs, and the call waits for it and confirms the winner."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from numbers import Number
from typing import Any, Literal

from workbench_core.api.calls import (
    ExperimentLike,
    Stopped,
    Values,
    as_experiment,
    checking_arguments,
    errors_for_python,
    warn,
)
from workbench_core.api.conducting import carry_out, stopped
from workbench_core.api.progress import progress_display
from workbench_core.api.results.sweeps import Sweep
from workbench_core.client.live import Collate, LiveData, LiveModel, live_experiment
from workbench_core.errors import InputError
from workbench_core.spec.experiment import user_code
from workbench_core.spec.experiment.live_sources import live_sources
from workbench_core.spec.experiment.table_edits import plain
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.sweeps import (
    DEFAULT_CONFIRMING_SEEDS,
    DEFAULT_TRIALS,
    Space,
    SweepPlan,
)
from workbench_core.store.earlier_runs import code_to_trust
from workbench_core.studies import queue
from workbench_core.studies.cluster import cluster_of
from workbench_core.studies.conduct import conduct, resume
from workbench_core.studies.jobs import OPEN_STATES, JobFolder
from workbench_core.studies.saved.files import load_study
from workbench_core.studies.saved.question import Question, hosts_of
from workbench_core.studies.saved.study import Study
from workbench_core.studies.sweeps.planning import check_confirmation, check_plan, parse_space
from workbench_core.studies.sweeps.study import note_end_of_jobs, wait_for_other_confirmation

Choices = Mapping[str, Iterable[Any] | str]
"""For each dotted key, its values, or the text that the command takes for them."""


def sweep(
    experiment: ExperimentLike = "starter",
    settings: Values | None = None,
    *,
    model: LiveModel | None = None,
    data: LiveData | None = None,
    collate: Collate | None = None,
    seeds: int = 1,
    grid: Choices | None = None,
    search: Choices | None = None,
    trials: int = DEFAULT_TRIALS,
    confirm: int | None = None,
    detach: bool = False,
    on: str | Sequence[str] = (),
    cluster: Literal["slurm", "local"] | None = None,
    partition: str = "",
    minutes: int = 60,
    gpus: int = 1,
    memory: str = "",
    trust: bool = False,
    progress: bool = True,
) -> Sweep:
    """Trains each setting on `seeds` seeds, and then the winner on `confirm` new ones.

    `grid` tries every combination, as in `{"train.lr": [0.01, 0.001]}`. `search` lets Optuna
    choose `trials` settings from lists or ranges, as in `{"train.lr": "1e-4..1e-1:log"}`. With
    `detach`, the call returns once the runs are queued. `model`, `data` and `collate` are as in
    `train`, and the other arguments are the flags of `trickbench sweep`.
    """
    with checking_arguments():
        plan = SweepPlan(
            seeds=seeds,
            grid=_space(grid or {}),
            search=_space(search or {}, takes_ranges=True),
            trials=trials,
            confirming_seeds=DEFAULT_CONFIRMING_SEEDS if confirm is None else confirm,
            cluster=cluster_of(cluster, partition, minutes, gpus, str(memory)) if cluster else None,
        )
    if plan.seeds < 1 or plan.trials < 1 or plan.confirming_seeds < 0:
        raise InputError("seeds and trials must be at least 1, and confirm at least 0.")
    base = as_experiment(experiment)
    with live_experiment(base, settings, model=model, data=data, collate=collate) as ready:
        if detach and live_sources(ready):
            raise InputError(
                "Live objects reach the runs only while this call lasts. Leave out detach=True, or "
                "name the model and the data as files."
            )
        if trust:
            user_code.trust(code_to_trust(ready))
        with errors_for_python():
            check_confirmation(plan, confirm)
            check_plan(ready, plan)
        question = Question(kind="sweep", experiment=ready, sweep=plan, hosts=hosts_of(on))
        try:
            study = carry_out(partial(conduct, question), progress)
        except Stopped as stop:  # Its jobs may be in the queue already.
            if stop.study is not None:
                raise _stop_jobs(load_study(stop.study), progress) from None
            raise
        if not detach:
            study = finish_sweep(study, progress)
    result = Sweep.of(study)
    warn(sweep_warnings(result))
    return result


def _space(choices: Choices, takes_ranges: bool = False) -> Space:
    space: Space = {}
    for key, values in choices.items():
        if isinstance(values, str):
            space |= parse_space([f"{key}={values}"])
            continue
        listed = list(values) if isinstance(values, Iterable) else []
        if not listed:
            raise InputError(f"{key} needs a list of values to try, not {values!r}.", key)
        is_pair = isinstance(values, tuple) and len(listed) == 2
        if takes_ranges and is_pair and all(isinstance(each, Number) for each in listed):
            low, high = listed
            raise InputError(
                f'{values} could be a range or two choices. Write "{low}..{high}" or {listed}.', key
            )
        space[key] = plain(listed)
    return space


def finish_sweep(study: Study, progress: bool) -> Study:
    """Waits for the sweep's jobs, and confirms its winner. An interrupt stops the jobs."""
    try:
        with progress_display(progress) as display:
            _wait_for_jobs(study, display.show_progress)
    except KeyboardInterrupt:
        raise _stop_jobs(study, progress) from None
    if note_end_of_jobs(study.id):
        carry_out(partial(resume, study.id), progress, saved=study)
    with progress_display(progress) as display:
        wait_for_other_confirmation(study.id, display.show_progress)
    return load_study(study.id)


def _stop_jobs(study: Study, progress: bool) -> Stopped:
    """Waits for the running jobs' checkpoints, and returns the exception to raise."""
    if study.question.sweep is not None and study.question.sweep.cluster is not None:
        return stopped(study, "The cluster's jobs go on.")
    if JobFolder().jobs(study.id):
        queue.stop_sweep(JobFolder(), study.id)
        with progress_display(progress) as display:
            _wait_for_jobs(study, display.show_progress, "Saving and stopping runs")
        note_end_of_jobs(study.id)
    return stopped(study)


def resume_sweep(study: Study, progress: bool) -> None:
    """Queues the jobs that were stopped, or never queued, and then finishes the sweep."""
    if queue.jobs_of_study(JobFolder(), study.id):
        queue.retry(JobFolder(), study.id, states=("stopped",))
    else:
        carry_out(partial(resume, study.id), progress, saved=study)
    finish_sweep(study, progress)


def _wait_for_jobs(study: Study, progress: Progress, doing: str = "Training runs") -> None:
    for states in queue.follow(JobFolder(), study.id):
        progress(doing, sum(state not in OPEN_STATES for state in states), len(states))


def sweep_warnings(result: Sweep) -> list[str]:
    """What a script that reads only the winner must not miss."""
    warnings = []
    if result.status == "running" and JobFolder().paused:
        warnings.append("The queue is paused. 'trickbench queue start' continues it.")
    if errors := [error for setting in result.settings for error in setting.errors]:
        warnings.append(f"{len(errors)} of the sweep's runs failed. The first said: {errors[0]}")
    return warnings
