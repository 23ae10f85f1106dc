"""Gives a verdict on each trick that is on, by switching off one at a time."""

from collections.abc import Iterator
from contextlib import contextmanager

from workbench_core.errors import InputError, RunFailed
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.verdict_settings import VerdictSettings
from workbench_core.spec.protocol.verdicts import AblationRow, Finding, Unanswered
from workbench_core.studies.trial_runner import TrialRunner
from workbench_core.studies.verdicts.compare import verdict_on_trick
from workbench_core.studies.verdicts.quality import unmeasured_quality


def ablate(
    runner: TrialRunner, experiment: Experiment, settings: VerdictSettings
) -> list[AblationRow]:
    """In each row the new arm is the experiment as it is, and the old arm lacks one trick."""
    if not experiment.tricks:
        raise InputError("No trick is on, so there is none to take away. Switch some on.", "tricks")
    rows: list[AblationRow] = []
    for number, name in enumerate(experiment.tricks, 1):
        with _progress_under(runner, f"{name} ({number} of {len(experiment.tricks)})"):
            try:
                rows.append(verdict_on_trick(runner, experiment, name, settings))
            except RunFailed as error:  # For example, memory runs out without the trick.
                rows.append(_unanswered(experiment, name, error))
    return rows


@contextmanager
def _progress_under(runner: TrialRunner, heading: str) -> Iterator[None]:
    """Puts `heading` before each of the runner's progress messages."""
    show = runner.progress
    runner.progress = lambda doing, done, total: show(f"{heading}: {doing}", done, total)
    try:
        yield
    finally:
        runner.progress = show


def _unanswered(experiment: Experiment, name: str, error: RunFailed) -> Unanswered:
    nothing = Finding(estimate=None, low=None, high=None, verdict="unclear")
    return Unanswered(
        tried=name,
        trick=name,
        speed=nothing,
        memory=nothing,
        quality=unmeasured_quality(experiment),
        notes=[],
        runs=None,
        error=str(error),
    )
