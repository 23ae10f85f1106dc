"""Verdicts, ablations, cross-validations and judgements. Each is saved as a study."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Literal

from pydantic import JsonValue

from workbench_core.api.calls import (
    ExperimentLike,
    PathLike,
    Values,
    as_experiment,
    checking_arguments,
    errors_for_python,
    warn,
)
from workbench_core.api.conducting import carry_out
from workbench_core.api.results.folds import CrossValidation
from workbench_core.api.results.verdicts import Ablation, Verdict
from workbench_core.client.live import Collate, LiveData, LiveModel, live_experiment
from workbench_core.errors import InputError
from workbench_core.spec.experiment import user_code
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.live_sources import live_sources
from workbench_core.spec.experiment.table_edits import plain
from workbench_core.spec.protocol.verdict_settings import DEFAULT_SEEDS, VerdictSettings
from workbench_core.studies.conduct import conduct
from workbench_core.studies.judging.question import commands_question
from workbench_core.studies.saved.question import Question, hosts_of
from workbench_core.studies.saved.study import Study
from workbench_core.studies.verdicts.choices import choose_settings


def verdict(
    experiment: ExperimentLike,
    tried: Values,
    settings: Values | None = None,
    *,
    model: LiveModel | None = None,
    data: LiveData | None = None,
    collate: Collate | None = None,
    seeds: int | None = None,
    quick: bool = False,
    only: Literal["quality", "speed"] | None = None,
    folds: int | None = None,
    target: float | str | None = None,
    equal: Literal["time"] | None = None,
    tune_lr: bool | None = None,
    on: str | Sequence[str] = (),
    max_seconds: float | None = None,
    trust: bool = False,
    progress: bool = True,
) -> Verdict:
    """Measures how a change affects quality, speed and peak memory, with 95% intervals.

    `tried` is the change, such as `{"tricks.mixup": True}` or `{"model": another_module}`.
    `settings`, `model`, `data` and `collate` are as in `train`, and apply to both arms. From
    `seeds` to `on`, the arguments are the flags of `trickbench verdict`. A study that is
    expected to take over `max_seconds` is refused. Asking again reuses the finished runs. A
    verdict between optimizers tunes their rates, unless `tune_lr` is False.
    """
    if not tried:
        raise InputError('Say what to try, as in {"tricks.mixup": True}.')
    base = as_experiment(experiment)
    with (
        live_experiment(base, settings, model=model, data=data, collate=collate) as ready,
        _with_live_model(ready, tried) as values,
    ):
        with checking_arguments():
            how, idle = choose_settings(
                ready, seeds, quick, tune_lr, only, folds, target, equal, values
            )
            question = Question(
                kind="verdict", experiment=ready, tried=values, settings=how, hosts=hosts_of(on)
            )
        warn(idle)
        study = _answer(question, trust, progress, max_seconds)
    return Verdict.of(study, study.rows[0])


@contextmanager
def _with_live_model(experiment: Experiment, tried: Values) -> Iterator[dict[str, JsonValue]]:
    """The tried values. A live module under `model` is handed over, and named by its source."""
    values = dict(tried)
    model = values.pop("model") if callable(values.get("model")) else None
    with live_experiment(experiment, model=model) as changed:
        if model is not None:
            values |= {"model.source": live_sources(changed)["main"], "model.pretrained": "auto"}
        yield plain(values)


def ablate(
    experiment: ExperimentLike = "starter",
    settings: Values | None = None,
    *,
    model: LiveModel | None = None,
    data: LiveData | None = None,
    collate: Collate | None = None,
    cumulative: bool = False,
    order: Sequence[str] = (),
    seeds: int | None = None,
    quick: bool = False,
    only: Literal["quality", "speed"] | None = None,
    folds: int | None = None,
    target: float | str | None = None,
    equal: Literal["time"] | None = None,
    tune_lr: bool = False,
    on: str | Sequence[str] = (),
    max_seconds: float | None = None,
    trust: bool = False,
    progress: bool = True,
) -> Ablation:
    """Gives a verdict on each trick that is on, by switching off one at a time.

    With `cumulative`, it starts with no tricks and adds them one at a time, those in `order`
    first. The other arguments are as in `verdict`.
    """
    base = as_experiment(experiment)
    with live_experiment(base, settings, model=model, data=data, collate=collate) as ready:
        with checking_arguments():
            how, idle = choose_settings(ready, seeds, quick, tune_lr, only, folds, target, equal)
            how = how.changed(cumulative=cumulative, order=order)
        warn(idle)
        question = Question(kind="ablation", experiment=ready, settings=how, hosts=hosts_of(on))
        return Ablation(_answer(question, trust, progress, max_seconds))


def cross_validate(
    experiment: ExperimentLike = "starter",
    settings: Values | None = None,
    *,
    model: LiveModel | None = None,
    data: LiveData | None = None,
    collate: Collate | None = None,
    folds: int = 5,
    seeds: int = 1,
    on: str | Sequence[str] = (),
    max_seconds: float | None = None,
    trust: bool = False,
    progress: bool = True,
) -> CrossValidation:
    """Trains a run for each fold, and draws the folds `seeds` times over."""
    with checking_arguments():
        how = VerdictSettings(folds=folds, seeds=seeds)
    base = as_experiment(experiment)
    with live_experiment(base, settings, model=model, data=data, collate=collate) as ready:
        question = Question(kind="folds", experiment=ready, settings=how, hosts=hosts_of(on))
        return CrossValidation.of(_answer(question, trust, progress, max_seconds))


def judge(
    old: str,
    new: str,
    metric: str,
    *,
    seeds: int = DEFAULT_SEEDS,
    better: Literal["higher", "lower"] | None = None,
    folder: PathLike = ".",
    timeout: float | None = None,
    warm_up: bool = False,
    progress: bool = True,
) -> Verdict:
    """Runs two commands of your own by turns, and compares their time, peak memory and `metric`.

    `{seed}` in each is filled in. The other arguments are the flags of `trickbench judge`.
    """
    with errors_for_python(), checking_arguments():
        question = commands_question(
            old,
            new,
            metric,
            seeds=seeds,
            better=better,
            folder=folder,
            timeout=timeout,
            warm_up=warm_up,
        )
    study = carry_out(partial(conduct, question), progress)
    return Verdict.of(study, study.rows[0])


def _answer(question: Question, trust: bool, progress: bool, max_seconds: float | None) -> Study:
    if trust:
        user_code.trust(question.python_files())
    return carry_out(partial(conduct, question), progress, max_seconds)
