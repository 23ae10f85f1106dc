"""Reopens and continues saved studies, whether Python, a command or the window began them."""

from functools import partial

from workbench_core.api.calls import warn
from workbench_core.api.conducting import carry_out
from workbench_core.api.results.folds import CrossValidation
from workbench_core.api.results.sweeps import Sweep
from workbench_core.api.results.verdicts import Ablation, Verdict
from workbench_core.api.sweeps import resume_sweep, sweep_warnings
from workbench_core.client.live import Collate, LiveData, LiveModel, live_experiment
from workbench_core.errors import InputError
from workbench_core.spec.experiment import live, user_code
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.live_sources import live_sources
from workbench_core.studies import conduct
from workbench_core.studies.saved.files import load_study
from workbench_core.studies.saved.study import Study

StudyResult = Verdict | Ablation | Sweep | CrossValidation


def open_study(study: str) -> StudyResult:
    """The answer of the study with this id, as it stands. It trains nothing and runs no code.

    It warns if the study is unfinished, or if its data or code has changed since.
    """
    saved = _load(study)
    state = f"The study {saved.id} is {saved.status}. {saved.error}".rstrip()
    if not saved.has_answer:
        raise InputError(f'{state} It has no answer yet. Continue with tb.resume_study("{study}").')
    if reason := saved.outdated_reason():
        warn([f"The study {saved.id} is outdated. {reason}"])
    if saved.status != "finished":
        warn([f"{state} This is its answer so far."])
    return _result_of(saved)


def resume_study(
    study: str,
    *,
    add_seeds: int = 0,
    model: LiveModel | None = None,
    data: LiveData | None = None,
    collate: Collate | None = None,
    max_seconds: float | None = None,
    trust: bool = False,
    progress: bool = True,
) -> StudyResult:
    """Takes the study with this id to its end, or sharpens it with `add_seeds` more seeds.

    A study of a live `model`, `data` or `collate` must be given the same ones again.
    """
    saved = _load(study)
    question = saved.question
    with live_experiment(question.experiment, model=model, data=data, collate=collate) as given:
        _check_live_objects(saved, given)
        if trust:
            user_code.trust(question.python_files())
        if trust and question.commands:
            question.commands.trust()
        if add_seeds:
            work = partial(conduct.add_seeds, study, add_seeds)
        else:
            work = partial(conduct.resume, study)
            if question.kind == "sweep":
                resume_sweep(saved, progress)
        result = _result_of(carry_out(work, progress, max_seconds, saved))
    if isinstance(result, Sweep):
        warn(sweep_warnings(result))
    return result


def _check_live_objects(study: Study, given: Experiment) -> None:
    """`given` is the study's experiment with the objects that were passed in."""
    if live_sources(given) != live_sources(study.question.experiment):
        raise InputError(
            f"The study {study.id} did not measure this model or data. Pass what it was given, "
            "or ask its question again to start a new one."
        )
    for experiment in study.question.experiments():
        if missing := set(live_sources(experiment).values()) - live.handed_over().keys():
            raise live.unavailable(sorted(missing))


def _load(study: str) -> Study:
    saved = load_study(study)
    if saved.question.kind == "tuning":
        raise InputError(
            f"The study {study} is a tuning. 'trickbench studies show {study}' has it."
        )
    return saved


def _result_of(study: Study) -> StudyResult:
    match study.question.kind:
        case "ablation":
            return Ablation(study)
        case "sweep":
            return Sweep.of(study)
        case "folds":
            return CrossValidation.of(study)
        case _:
            return Verdict.of(study, study.rows[0])
