"""Starts and continues saved studies. The window and the commands come in here.

Each function returns the study as finished, or as stopped if it was cancelled. Any other error is
saved in the study, and raised.
"""

import shutil
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace

from workbench_core.errors import Cancelled, InputError, TrickbenchError, first_line
from workbench_core.spec.experiment import user_code
from workbench_core.spec.protocol.whole_runs import Cost, Hardware
from workbench_core.studies.folds.study import cross_validate
from workbench_core.studies.judging.study import carry_out_judgement
from workbench_core.studies.listener import Declined, Listener
from workbench_core.studies.saved.files import (
    list_studies,
    load_study,
    lock_study,
    locking_the_list,
    new_study,
    restore_study,
    save_study,
)
from workbench_core.studies.saved.origin import Origin, Present, data_paths
from workbench_core.studies.saved.question import Kind, Question
from workbench_core.studies.saved.record import StudyRecord
from workbench_core.studies.saved.study import Study
from workbench_core.studies.sweeps.study import carry_out_sweep, has_new_winner
from workbench_core.studies.trial_runner import TrialRunner
from workbench_core.studies.tuning.tune import tune
from workbench_core.studies.verdicts.compare import give_verdicts

KINDS: dict[Kind, Callable[[TrialRunner, StudyRecord], None]] = {
    "verdict": give_verdicts,
    "ablation": give_verdicts,
    "folds": cross_validate,
    "tuning": tune,
    "sweep": carry_out_sweep,
    "judgement": carry_out_judgement,
}
"""The function that carries out each kind of study, and saves its results in the record."""
_CLUSTER_NODES = Hardware(
    processor="", instruction_set="", device_name="", cuda=None, threads=0, ranks=0
)
"""A cluster chooses the hardware of each job, and a login node's own says nothing about it."""


def conduct(question: Question, listener: Listener | None = None) -> Study:
    """Answers the question, in the study that has already been asked it if there is one.

    With more seeds than before, that is a further look. A finished study that is asked the very
    same again reuses its runs and takes its timings afresh.
    """
    question = question.self_contained()
    seeds = question.settings.seeds
    with _Sitting(listener, question) as sitting:
        origins = sitting.origins(question)
        with locking_the_list():
            # More seeds go to the study that has the most so far. Fewer start a study of their own.
            earlier = [each for each in _related(question, origins) if _seeds(each) <= seeds]
            if earlier:
                study = sitting.open(max(earlier, key=_seeds).id)
            else:
                study = sitting.create(question, origins)
        adds_seeds = question.takes_seeds and seeds > _seeds(study)
        if study.status == "finished" and not adds_seeds:
            study = study.model_copy(update={"timings": {}})
        return sitting.carry_out(study, question)


def resume(study_id: str, listener: Listener | None = None) -> Study:
    """Goes on with a study that has not finished. A finished one is returned as it is."""
    study = load_study(study_id)
    if study.status == "finished" and not has_new_winner(study):
        return study
    return _continue(study_id, lambda question: question, listener)


def add_seeds(study_id: str, count: int, listener: Listener | None = None) -> Study:
    """Takes a further look at a study, with `count` more seeds."""

    def with_more_seeds(question: Question) -> Question:
        if not question.takes_seeds:
            raise InputError(
                f"The study {study_id} takes no more seeds. Only a verdict or an ablation that "
                "measures quality does, a cross-validation, and a judgement of two commands."
            )
        if count < 1:
            raise InputError(f"Add at least one seed, not {count}.")
        return question.with_seeds(question.settings.seeds + count)

    return _continue(study_id, with_more_seeds, listener)


def _continue(
    study_id: str, change: Callable[[Question], Question], listener: Listener | None
) -> Study:
    with _Sitting(listener, load_study(study_id).question) as sitting:
        study = sitting.open(study_id)
        question = change(study.question)
        origins = zip(study.origins, sitting.origins(question), strict=False)
        differences = [then.difference_from(now) for then, now in origins]
        if question.commands:
            differences.append(question.commands.change_since())
        if difference := next(filter(None, differences), ""):
            raise InputError(
                f"The study {study_id} cannot be continued. {difference} Ask its question "
                "again to start a new one."
            )
        return sitting.carry_out(study, question)


def _related(question: Question, origins: list[Origin]) -> list[Study]:
    """The studies of that question on that data and code, with any number of seeds."""
    if question.kind == "sweep":  # Its runs are the user's own, and are never reused.
        return []
    studies = [
        study
        for study in list_studies()
        if isinstance(study, Study)
        and study.origins == origins
        and study.question.asks_the_same_as(question)
    ]
    if question.commands:  # They may depend on anything, so only one that was cut short goes on.
        cut_short = ("stopped", "interrupted")
        return [study for study in studies if study.status in cut_short and not study.has_answer]
    return studies


def _seeds(study: Study) -> int:
    return study.question.settings.seeds


def _looks_at(question: Question, own: Study) -> list[int]:
    """Each new number of seeds is a further look, whichever study of the question takes it."""
    if not question.takes_seeds:
        return []
    seeds = question.settings.seeds
    longest: list[int] = []
    for study in [own] if question.commands else _related(question, own.origins):
        looks = study.looks if study.has_answer else study.looks[:-1]
        if seeds in looks:
            return looks[: looks.index(seeds) + 1]
        longest = max(longest, looks, key=len)
    return [*longest, seeds]


class _Sitting(ExitStack):
    """One stretch of work on a study. It holds the study's lock and its runner."""

    def __init__(self, listener: Listener | None, question: Question) -> None:
        super().__init__()
        if question.hosts and question.sweep is not None and question.sweep.cluster is not None:
            raise InputError("A sweep goes to a cluster or to hosts. Leave out --cluster or --on.")
        self._listener = listener or Listener()
        self._runner = self.enter_context(
            TrialRunner(replace(self._listener, on_cost=self._on_cost), question.hosts)
        )
        self._record: StudyRecord
        self._before: Study | None = None

    def origins(self, question: Question) -> list[Origin]:
        if files := user_code.untrusted(question.python_files()):
            raise user_code.refusal(user_code.untrusted_parts(files[0])[0])
        if commands := question.commands:
            if not commands.is_trusted:
                raise InputError(
                    "The commands of a saved study run only once you trust them. Read them, then "
                    f"pass --trust, or answer Yes when the window asks.\n{commands.describe()}"
                )
            commands.check()
            return []
        compares_arms = question.kind in ("verdict", "ablation")
        if question.goal == "speed" or (compares_arms and question.settings.measures_speed):
            self._runner.arms.start()  # They import torch while the data is read.
        self._runner.progress("Reading the data", 0, 0)
        survey = self._runner.survey
        if question.sweep is not None and question.sweep.cluster is not None:
            fingerprint = survey.data(question.experiment).fingerprint
            return [Present().origin(question.experiment, fingerprint, _CLUSTER_NODES)]
        return [survey.origin(each) for each in question.experiments()]

    def create(self, question: Question, origins: list[Origin]) -> Study:
        study = new_study(question).model_copy(update={"origins": origins})
        self.callback(lock_study(study.id).release)
        return save_study(study)

    def open(self, study_id: str) -> Study:
        self.callback(lock_study(study_id).release)
        self._before = load_study(study_id)
        return self._before

    def carry_out(self, study: Study, question: Question) -> Study:
        self._runner.folder = study.folder
        self._record = record = StudyRecord(study, self._listener.on_update)
        paths: list[str] = []
        for experiment in question.experiments():
            paths += data_paths(experiment, self._runner.survey.data(experiment))
        paths = list(dict.fromkeys(paths))
        try:
            record.save(
                question=question,
                looks=_looks_at(question, study),
                status="running",
                error="",
                data_paths=paths,
                data_stamp=Present().stamp(paths),
            )
            KINDS[question.kind](self._runner, record)
            if record.study.status == "running":  # A sweep says for itself how far it has come.
                record.save(status="finished")
        except Declined:
            self._undo()
            raise
        except (Cancelled, KeyboardInterrupt):
            record.save(status="stopped")
        except Exception as error:
            self._fail(error, has_begun=record.saves > 1)
            raise
        return record.study

    def _on_cost(self, cost: Cost) -> bool:
        self._record.save(cost=cost)
        return self._listener.on_cost(cost)

    def _fail(self, error: Exception, has_begun: bool) -> None:
        with suppress(InputError):  # The disk may be full, which the first error already says.
            if isinstance(error, InputError) and not has_begun:
                self._undo()  # The question was refused, so there is nothing to record.
            else:
                text = str(error) if isinstance(error, TrickbenchError) else first_line(error)
                self._record.save(status="failed", error=text)

    def _undo(self) -> None:
        if self._before is not None:
            restore_study(self._before)
        else:
            self.close()  # Windows removes only files that are closed.
            shutil.rmtree(self._record.study.folder, ignore_errors=True)
