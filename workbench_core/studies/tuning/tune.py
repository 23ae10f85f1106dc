"""Carries out a tuning as a saved study."""

from dataclasses import replace

from workbench_core.studies.saved.record import StudyRecord
from workbench_core.studies.trial_runner import TrialRunner
from workbench_core.studies.tuning.memory import make_it_fit
from workbench_core.studies.tuning.speed import make_it_fast


def tune(runner: TrialRunner, record: StudyRecord) -> None:
    question = record.question
    runner.wait_until_quiet()
    if question.goal == "speed":
        tuned = make_it_fast(runner, question.experiment, record.timed)
    else:
        tuned = make_it_fit(runner, question.experiment, question.budget, record.timed)
    if question.hosts:
        measured = f"Measured on {runner.device_name(question.experiment)}."
        tuned = replace(tuned, summary=f"{tuned.summary} {measured}")
    record.save(tuned=tuned, summary=tuned.summary)
