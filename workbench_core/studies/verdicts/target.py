"""The same score, how much sooner? Compares the seconds that two arms need to reach a target."""

import math
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal

from workbench_core.errors import InputError, RunFailed
from workbench_core.spec.catalog.tasks import TASKS, TaskEntry
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.formatting import metric_title
from workbench_core.spec.protocol.verdicts import Direction, RunToTarget, TimeToTarget
from workbench_core.store.sample_scores import Part
from workbench_core.store.timed_curve import TimedCurve, read_timed_curve
from workbench_core.studies.statistics import NOT_MEASURED, ErrorBudget, compare_scores
from workbench_core.studies.statistics.crossing import compare_crossings, crossing_time, held_scores
from workbench_core.studies.verdicts.timed_runs import were_timed_apart
from workbench_core.studies.whole_runs.shelf import WholeRun


def parse_target(text: str, experiment: Experiment) -> float:
    """Reads `0.9`, or `90%` of a metric's highest value. Refuses what no run can score."""
    number = text.strip().removesuffix("%")
    try:
        target = float(number)
    except ValueError:
        target = math.nan
    if not math.isfinite(target):
        raise InputError(f"The target must be a score, such as 0.9 or 90%, not '{text}'.")
    if "%" in text:
        task = TASKS.get(experiment.task)
        _, highest = task.score_range
        if math.isinf(highest):
            raise InputError(
                f"{metric_title(task.main_metric)} is not a percentage. Give the target without %."
            )
        if not 0 <= target <= 100:
            raise InputError(f"The target must be from 0% to 100%, not {text.strip()}.")
        target = float(Decimal(str(target)) * Decimal(highest) / 100)  # 90.1% is exactly 0.901.
    check_target(experiment, target)
    return target


def check_target(experiment: Experiment, target: float) -> None:
    task = TASKS.get(experiment.task)
    lowest, highest = task.score_range
    if lowest <= target <= highest:
        return
    name = metric_title(task.main_metric)
    if math.isinf(highest):
        raise InputError(f"{name} is never below {lowest:g}. Give a higher target.")
    fix = "Give a target in that range."
    if highest == 1 and 1 < target <= 100:
        fix = f"Did you mean {target / 100:g}, or {target:g}%?"
    raise InputError(
        f"{name} runs from {lowest:g} to {highest:g}, so it cannot be {target:g}. {fix}"
    )


def time_to_target(
    old: Sequence[WholeRun | RunFailed],
    new: Sequence[WholeRun | RunFailed],
    target: float,
    task: TaskEntry,
    part: Part,
    budget: ErrorBudget,
) -> TimeToTarget:
    """The runs are paired by seed, and were trained `with_curve`."""

    def curve_of(run: WholeRun | RunFailed) -> TimedCurve | None:
        return None if isinstance(run, RunFailed) else read_timed_curve(run.contents, part)

    result = judge_curves(list(map(curve_of, old)), list(map(curve_of, new)), target, task, budget)
    return result.model_copy(update={"timed_apart": were_timed_apart(old, new)})


def judge_curves(
    old: Sequence[TimedCurve | None],
    new: Sequence[TimedCurve | None],
    target: float,
    task: TaskEntry,
    budget: ErrorBudget,
) -> TimeToTarget:
    """A run that failed has None in place of a curve."""
    sign = 1 if task.higher_is_better else -1
    old, new = ([_signed(curve, sign) for curve in arm] for arm in (old, new))
    old_seconds, old_runs = _describe_arm(old, sign, target)
    new_seconds, new_runs = _describe_arm(new, sign, target)

    pairs = zip(old_runs, new_runs, strict=True)
    if any(before.from_start and after.from_start for before, after in pairs):
        interval = NOT_MEASURED  # It would compare the first steps, and not the learning.
    else:
        interval = compare_crossings(old, new, sign * target, budget)
    verdict: Direction = "unclear"
    if interval.high is not None and interval.high < 1:
        verdict = "better"
    elif interval.low is not None and interval.low > 1:
        verdict = "worse"
    elif _gets_there_alone(old, new, sign * target, budget):
        interval, verdict = NOT_MEASURED, "worse"
    elif _gets_there_alone(new, old, sign * target, budget):
        interval, verdict = NOT_MEASURED, "better"
    return TimeToTarget(
        **interval.model_dump(),
        verdict=verdict,
        target=target,
        metric=task.main_metric,
        old=old_seconds,
        new=new_seconds,
        old_runs=old_runs,
        new_runs=new_runs,
    )


def _gets_there_alone(
    arm: Sequence[TimedCurve | None],
    other: Sequence[TimedCurve | None],
    target: float,
    budget: ErrorBudget,
) -> bool:
    """Whether `arm` reaches the target on every seed and `other` on none, and not by chance.

    There are no times to compare then, so `arm` must also end with a score that is clearly higher.
    """
    if any(math.isinf(crossing_time(curve, target)) for curve in arm):
        return False
    if any(math.isfinite(crossing_time(curve, target)) for curve in other):
        return False
    pairs = [
        (theirs.last_point, ours.last_point)
        for ours, theirs in zip(arm, other, strict=True)
        if ours and theirs
    ]
    if not pairs:  # All of the other arm's runs failed.
        return True
    theirs, ours = zip(*pairs, strict=True)
    lead, _ = compare_scores(theirs, ours, budget)
    return lead.low is not None and lead.low > 0


def _signed(curve: TimedCurve | None, sign: int) -> TimedCurve | None:
    return None if curve is None else replace(curve, values=sign * curve.values)


def _describe_arm(
    curves: Sequence[TimedCurve | None], sign: int, target: float
) -> tuple[list[float | None], list[RunToTarget]]:
    """Each run's seconds, and its curve. The curves come in multiplied by `sign`."""
    times: list[float | None] = []
    runs = []
    for curve in curves:
        seconds = crossing_time(curve, sign * target)
        times.append(None if math.isinf(seconds) else seconds)
        if curve is None:
            runs.append(RunToTarget(seconds=[], scores=[], best=None, from_start=False))
            continue
        run = RunToTarget(
            seconds=_rounded(curve.seconds.tolist()),
            scores=_rounded((sign * curve.scores).tolist()),
            best=sign * float(held_scores(curve.scores).max()),
            from_start=bool(seconds <= curve.seconds[0]),
        )
        runs.append(run)
    return times, runs


def _rounded(values: Sequence[float]) -> list[float]:
    return [float(f"{value:.6g}") for value in values]
