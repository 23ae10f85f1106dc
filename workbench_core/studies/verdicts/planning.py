"""Works out a study's rows before any is measured, so that a mistake costs no training."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from workbench_core.errors import InputError, RunFailed
from workbench_core.spec.protocol.training import TrialResult
from workbench_core.studies.saved.question import Question
from workbench_core.studies.trial_runner import TrialRunner
from workbench_core.studies.verdicts.ablation import ablation_comparisons
from workbench_core.studies.verdicts.arms import (
    Arms,
    Comparison,
    arm_key,
    comparison_of_change,
    comparison_of_trick,
)
from workbench_core.studies.verdicts.equal_time import check_equal_time
from workbench_core.studies.verdicts.run_plan import (
    are_the_same_run,
    check_every_split_can_be_halved,
    check_quality_can_be_compared,
    for_whole_runs,
)
from workbench_core.studies.verdicts.speed import first_trials


@dataclass(frozen=True)
class RowPlan:
    """What one row compares, and what a first trial of each arm has shown."""

    comparison: Comparison
    trials: Sequence[TrialResult] = ()
    error: RunFailed | None = None
    """Set if an arm cannot train at all, as when memory runs out without a trick."""
    is_same_run: bool = False
    """Whether the change leaves training as it is, so that one arm's runs stand for both."""
    to_train: Arms | None = None
    """The arms as whole runs train them, before any tuning. None if the row needs no whole runs."""


def plan_rows(runner: TrialRunner, question: Question) -> list[RowPlan]:
    settings = question.settings
    if settings.equal:
        check_equal_time(question.experiments()[-1], question.tried)
    comparisons = comparisons_of(runner, question)
    if settings.measures_quality:
        for comparison in comparisons:
            check_quality_can_be_compared(runner, comparison.arms, settings)
        check_every_split_can_be_halved(runner, [each.arms for each in comparisons], settings)
    if settings.measures_speed and runner.is_quiet():
        runner.wait_until_quiet()  # Only the very first trial of an arm shows its whole warm-up.
    plans: list[RowPlan] = []
    for comparison in comparisons:
        runner.progress("Trying each arm", len(plans), len(comparisons))
        plans.append(_try_arms(runner, question, comparison))
    needs_runs = any(not plan.error and not plan.is_same_run for plan in plans)
    if settings.measures_quality and (needs_runs or question.kind == "verdict"):
        return _with_arms_to_train(plans, question)
    return plans


def comparisons_of(runner: TrialRunner, question: Question) -> list[Comparison]:
    """The two arms of each row of a verdict or an ablation."""
    if question.kind == "ablation":
        return ablation_comparisons(runner, question.experiment, question.settings)
    if question.settings.cumulative:
        raise InputError("Only an ablation can be cumulative, and a verdict has one change.")
    if question.trick:
        return [comparison_of_trick(runner, question.experiment, question.trick)]
    return [comparison_of_change(runner, question.experiment, question.tried)]


def _try_arms(runner: TrialRunner, question: Question, comparison: Comparison) -> RowPlan:
    try:
        trials = first_trials(runner, comparison.arms, question.settings.measures_speed)
    except RunFailed as error:
        if question.kind == "verdict":
            raise
        return RowPlan(comparison, error=error)
    settings = question.settings
    # Where whole runs are timed, even a trick that only observes makes a difference.
    compares_scores_only = settings.measures_quality and not settings.times_whole_runs
    is_same_run = compares_scores_only and are_the_same_run(comparison.arms, trials)
    return RowPlan(comparison, trials, is_same_run=is_same_run)


def _with_arms_to_train(plans: Sequence[RowPlan], question: Question) -> list[RowPlan]:
    """A row whose arms are the same run takes those of an arm that other rows need anyway."""
    settings = question.settings
    tried = [name for plan in plans for name in plan.comparison.arms.changed_tricks]
    planned: list[RowPlan] = []
    for plan in plans:
        if plan.error:
            planned.append(plan)
            continue
        arms = plan.comparison.arms
        old, new = (for_whole_runs(arm, settings, tried) for arm in arms.both)
        if settings.cumulative and planned and (step_before := planned[-1].to_train):
            old = step_before.new
        if plan.is_same_run:
            is_the_experiment = arm_key(arms.new) == arm_key(question.experiment)
            old = new = new if is_the_experiment and not settings.cumulative else old
        planned.append(replace(plan, to_train=Arms(old, new)))
    return planned
