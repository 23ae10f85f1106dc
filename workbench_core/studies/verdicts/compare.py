"""Gives a verdict on one change, from the speed, the memory and the quality of its two arms."""

from collections.abc import Mapping

from pydantic import JsonValue

from workbench_core.errors import InputError
from workbench_core.spec.experiment.changes import describe_values
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.verdict_settings import VerdictSettings
from workbench_core.spec.protocol.verdicts import Verdict
from workbench_core.studies.timing import PairedTimings
from workbench_core.studies.trial_runner import TrialRunner
from workbench_core.studies.verdicts.arms import Arms, arms_for_change, arms_for_trick
from workbench_core.studies.verdicts.memory import compare_memory
from workbench_core.studies.verdicts.quality import (
    check_validation_split,
    compare_quality,
    quality_caveats,
    unmeasured_quality,
)
from workbench_core.studies.verdicts.speed import compare_warm_up, time_arms, timing_caveats


def verdict_on_change(
    runner: TrialRunner,
    experiment: Experiment,
    tried: Mapping[str, JsonValue],
    settings: VerdictSettings,
) -> Verdict:
    """Compares the experiment with the dotted keys in `tried` against the experiment as it is."""
    arms = arms_for_change(runner, experiment, tried)
    return _compare(runner, arms, settings, tried=describe_values(tried))


def verdict_on_trick(
    runner: TrialRunner, experiment: Experiment, name: str, settings: VerdictSettings
) -> Verdict:
    """Compares the trick on against the trick off, whichever the experiment has now."""
    arms = arms_for_trick(runner, experiment, name)
    return _compare(runner, arms, settings, tried=name, trick=name)


def _compare(
    runner: TrialRunner, arms: Arms, settings: VerdictSettings, tried: str, trick: str | None = None
) -> Verdict:
    runner.compared = arms.both
    if settings.tune_rate and "train.lr" in arms.changed_keys:
        raise InputError(
            "The learning rate is what is being tried, so it cannot be tuned too.", "train.lr"
        )
    if not settings.quick:
        check_validation_split(runner, arms)
    timings = time_arms(runner, arms, settings.quick)
    notes = [*arms.notes, *timing_caveats(arms, timings)]
    if not settings.quick:
        notes += quality_caveats(arms)
    notes += _tricks_without_effect(arms, timings)
    if settings.quick:
        quality = unmeasured_quality(arms.old)
    else:
        quality, quality_notes = compare_quality(runner, arms, settings)
        notes += quality_notes
    return Verdict(
        tried=tried,
        trick=trick,
        speed=timings.speed(),
        memory=compare_memory(timings.old.first, timings.new.first),
        quality=quality,
        warm_up=compare_warm_up(timings),
        notes=list(dict.fromkeys(notes)),
        runs=None if settings.quick else str(runner.folder),
        reused=0,
    )


def _tricks_without_effect(arms: Arms, timings: PairedTimings) -> list[str]:
    tried = arms.changed_tricks
    return [
        f"The trick '{name}' has no effect here. {reason}"
        for trial in (timings.old.first, timings.new.first)
        for name, reason in trial.idle.items()
        if name in tried
    ]
