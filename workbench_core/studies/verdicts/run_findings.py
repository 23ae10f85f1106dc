"""Reads what the whole runs of two arms show: their quality, and their time to a target."""

from dataclasses import dataclass

from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.verdict_settings import VerdictSettings
from workbench_core.spec.protocol.verdicts import EqualTime, Quality, TimeToTarget
from workbench_core.store.sample_scores import Part, SampleScores
from workbench_core.studies.statistics import ErrorBudget
from workbench_core.studies.verdicts import notes
from workbench_core.studies.verdicts.planning import RowPlan
from workbench_core.studies.verdicts.quality import describe_failures, judge_scores
from workbench_core.studies.verdicts.run_plan import scored_runs
from workbench_core.studies.verdicts.target import time_to_target
from workbench_core.studies.verdicts.training import ArmRuns
from workbench_core.studies.whole_runs.shelf import scores_of


@dataclass(frozen=True)
class RunFindings:
    """The parts of a verdict that come from whole runs."""

    quality: Quality
    notes: list[str]
    reused: int = 0
    time_to_target: TimeToTarget | None = None
    equal_time: EqualTime | None = None


def judge_runs(
    plan: RowPlan, runs: ArmRuns, settings: VerdictSettings, part: Part, budget: ErrorBudget
) -> RunFindings:
    trained = runs.arms
    task = TASKS.get(trained.old.task)
    old = [scores_of(run, part) for run in runs.old]
    new = [scores_of(run, part) for run in runs.new]

    def seeds_of_scored_pairs(arm: Experiment) -> list[int]:
        return [
            run.seed
            for run, *pair in zip(scored_runs(arm, settings), old, new, strict=True)
            if all(isinstance(scores, SampleScores) for scores in pair)
        ]

    old_seeds, new_seeds = map(seeds_of_scored_pairs, trained.both)
    how_it_was_scored = {
        "seeds": old_seeds,
        "new_seeds": new_seeds if new_seeds != old_seeds else None,
        "held_back": part == "held_back",
        "rates": (trained.old.train.lr, trained.new.train.lr) if settings.tune_rate else None,
    }
    quality = judge_scores(old, new, task, budget, settings.folds or 0)
    quality = quality.model_copy(update=how_it_was_scored)
    if plan.is_same_run:  # More seeds or samples would find nothing.
        quality = quality.model_copy(update={"limit": None})

    arms = plan.comparison.arms
    sentences = [
        *notes.on_tricks_without_effect(arms, plan.trials, runs.finished),
        *describe_failures(old, new),
        *notes.on_samples_and_seeds(arms, quality),
        *notes.on_recorded_changes(arms),
    ]
    if settings.tune_rate:
        sentences.append(notes.on_rates(trained))
    to_target = None
    if settings.target is not None:
        to_target = time_to_target(runs.old, runs.new, settings.target, task, part, budget)
    reused = sum(run.reused for run in runs.finished)
    return RunFindings(quality, sentences, reused, to_target, runs.equal_time)
