"""Decides which whole runs a verdict needs, and on which samples they are scored."""

from collections.abc import Sequence

from workbench_core.errors import InputError
from workbench_core.spec.experiment.choosing import chooses_on_validation
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.training import TrialResult
from workbench_core.spec.protocol.verdict_settings import VerdictSettings
from workbench_core.store.sample_scores import Part
from workbench_core.studies.folds.experiments import fold_experiments
from workbench_core.studies.trial_runner import TrialRunner, without_observers
from workbench_core.studies.verdicts.arms import Arms, arm_key
from workbench_core.studies.verdicts.learning_rate import check_rate_can_be_tuned
from workbench_core.studies.verdicts.target import check_target
from workbench_core.studies.verdicts.timed_runs import with_curve

_SEED_RANGE = 2**31
_SAMPLES_SURE_TO_HALVE = 30


def check_quality_can_be_compared(
    runner: TrialRunner, arms: Arms, settings: VerdictSettings
) -> None:
    """Refuses what would otherwise go wrong only after the training."""
    if arms.old.task != arms.new.task:
        raise InputError(
            "The scores of two tasks cannot be compared. Keep the task, or ask for --only speed.",
            "task",
        )
    if settings.folds and "data.validation" in arms.changed_keys:
        raise InputError(
            "Folds replace the validation split, so data.validation cannot be tried with --folds.",
            "data.validation",
        )
    if settings.tune_rate:
        check_rate_can_be_tuned(arms)
    if settings.target is not None:
        check_target(arms.old, settings.target)
    if not all(runner.validation_samples(scored_runs(arm, settings)[0]) for arm in arms.both):
        raise InputError(
            "Quality needs a validation split. Raise data.validation, or ask for a quick verdict.",
            "data.validation",
        )


def check_every_split_can_be_halved(
    runner: TrialRunner, every_pair: Sequence[Arms], settings: VerdictSettings
) -> None:
    """A few samples or groups can all fall into one half, on any seed. Reading the data says so."""
    if scored_part(every_pair, settings) != "held_back":
        return
    arms = {repr((arm.data, arm.seed)): arm for pair in every_pair for arm in pair.both}
    for arm in arms.values():
        runs = scored_runs(arm, settings)
        if not arm.data.group_by and runner.validation_samples(runs[0]) >= _SAMPLES_SURE_TO_HALVE:
            continue
        if settings.tune_rate:
            runs.append(tuning_run(arm, settings))
        for run in runs:
            runner.validation_samples(run.with_values({"data.hold_back": True}))


def scored_part(every_pair: Sequence[Arms], settings: VerdictSettings) -> Part:
    """If anything in the study chooses on validation data, no run is scored on what chose."""
    arms = [arm for pair in every_pair for arm in pair.both]
    if settings.tune_rate or any(chooses_on_validation(arm) or arm.data.hold_back for arm in arms):
        return "held_back"
    return "all"


def for_whole_runs(arm: Experiment, settings: VerdictSettings, tried: Sequence[str]) -> Experiment:
    """The arm as its whole runs train it. `tried` names the tricks that the study is about."""
    # A trick that only observes changes no score, but its cost counts where the runs are timed.
    arm = without_observers(arm, keep=tried if settings.times_whole_runs else ())
    if chooses_on_validation(arm):
        arm = arm.with_values({"data.hold_back": True})
    if settings.target is not None:
        arm = with_curve(arm)
    return arm


def are_the_same_run(arms: Arms, trials: Sequence[TrialResult]) -> bool:
    """Whether the arms differ only in tricks that observe, or that cannot work here."""
    keys = set()
    for arm, trial in zip(arms.both, trials, strict=True):
        if not arm.changes:  # A change part-way could give a trick that was left out its chance.
            arm = arm.with_values({f"tricks.{name}": False for name in trial.left_out})
        keys.add(arm_key(without_observers(arm)))
    return len(keys) == 1


def scored_runs(arm: Experiment, settings: VerdictSettings) -> list[Experiment]:
    """One experiment for each seed, or for each fold of each repeat. More seeds only add to it."""
    runs = []
    for number in range(settings.seeds):
        if settings.folds:
            runs += fold_experiments(arm, settings.folds, number)
        else:
            runs.append(arm.with_values({"seed": (arm.seed + number) % _SEED_RANGE}))
    return runs


def tuning_run(arm: Experiment, settings: VerdictSettings) -> Experiment:
    """The arm on a seed so far from its own that no number of added seeds will reach it."""
    far_away = arm.with_values({"seed": (arm.seed + _SEED_RANGE // 2) % _SEED_RANGE})
    return scored_runs(far_away, settings.changed(seeds=1))[0]
