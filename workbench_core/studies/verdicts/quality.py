"""Judges the quality of a verdict's arms, from the per-sample scores of their paired runs."""

from collections.abc import Sequence

import numpy as np

from workbench_core.errors import RunFailed
from workbench_core.spec.catalog.tasks import TaskEntry
from workbench_core.spec.protocol.verdicts import Direction, Quality
from workbench_core.store.sample_scores import SampleScores, count_scored
from workbench_core.studies.statistics import ErrorBudget, compare_scores, judge, score_interval
from workbench_core.studies.statistics.budget import MEASURED_ONCE

Scored = SampleScores | RunFailed
"""A run's scores, or the error that ended it."""


def unmeasured_quality(task: TaskEntry) -> Quality:
    return Quality(estimate=None, low=None, high=None, verdict="unclear", metric=task.main_metric)


def judge_scores(
    old: Sequence[Scored],
    new: Sequence[Scored],
    task: TaskEntry,
    budget: ErrorBudget,
    folds: int = 0,
) -> Quality:
    """The finding on runs that are paired by position. With folds, they are all folds' runs."""
    old_scores: list[SampleScores] = []
    new_scores: list[SampleScores] = []
    for before, after in zip(old, new, strict=True):
        if isinstance(before, SampleScores) and isinstance(after, SampleScores):
            old_scores.append(before)
            new_scores.append(after)

    interval, limit = compare_scores(old_scores, new_scores, budget, folds)
    verdict = judge(interval, neutral=0, higher_is_better=task.higher_is_better).verdict
    failed = len(_errors(old)) + len(_errors(new))
    if failed:
        verdict = verdict_with_failures(len(_errors(old)), len(_errors(new)), len(old))
        limit = None

    samples, groups = count_scored(new_scores)
    return Quality(
        **interval.model_dump(),
        verdict=verdict,
        old=[scores.score for scores in old_scores],
        new=[scores.score for scores in new_scores],
        failed=failed,
        metric=task.main_metric,
        higher_is_better=task.higher_is_better,
        old_score=score_interval(old_scores, MEASURED_ONCE, folds, task.score_range),
        new_score=score_interval(new_scores, MEASURED_ONCE, folds, task.score_range),
        samples=samples,
        split_per_seed=not folds and any(len(each.samples) < samples for each in new_scores),
        same_samples=all(
            np.array_equal(before.samples, after.samples)
            for before, after in zip(old_scores, new_scores, strict=True)
        ),
        groups=groups if groups < samples else None,
        folds=folds or None,
        limit=limit,
        comparisons=budget.comparisons,
        look=budget.look,
    )


def describe_failures(old: Sequence[Scored], new: Sequence[Scored]) -> list[str]:
    """A sentence for each arm that has runs that failed."""
    sentences = []
    for name, runs in (("old", old), ("new", new)):
        if errors := _errors(runs):
            sentences.append(
                f"{len(errors)} of {len(runs)} runs of the {name} arm failed: {errors[0]}"
            )
    return sentences


def verdict_with_failures(old_failed: int, new_failed: int, runs_per_arm: int) -> Direction:
    """The scores decide nothing here: its surviving runs would flatter an arm that fails."""
    if (old_failed, new_failed) == (0, runs_per_arm):
        return "worse"
    if (old_failed, new_failed) == (runs_per_arm, 0):
        return "better"
    return "unclear"


def _errors(runs: Sequence[Scored]) -> list[RunFailed]:
    return [run for run in runs if isinstance(run, RunFailed)]
