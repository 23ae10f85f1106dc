"""Turns the paired runs of two commands into a verdict. Nothing here runs anything."""

import math
from collections.abc import Sequence
from itertools import pairwise
from statistics import geometric_mean

from workbench_core.client.command_line import SEED
from workbench_core.spec.protocol.verdicts import (
    CommandRuns,
    Finding,
    Interval,
    JudgedCommands,
    Memory,
    Quality,
    Speed,
    Verdict,
    WarmUp,
)
from workbench_core.studies.judging.runs import Measurement
from workbench_core.studies.saved.commands import Commands
from workbench_core.studies.statistics import ErrorBudget, judge, paired_difference, paired_ratio
from workbench_core.studies.verdicts.quality import verdict_with_failures

NEGLIGIBLE_MEMORY = 0.02
"""A process's peak varies by up to this share for reasons that have nothing to do with its work."""
_FINDINGS = 3
_SEEDS_TO_SHOW_NO_VARIATION = 3
"""On two seeds, a coarse score that does vary often comes out the same by chance."""
_COLD_START = 1.1
"""A first run that takes this many times as long as any other has probably met cold caches."""

Runs = Sequence[Measurement]


def judge_commands(commands: Commands, old: Runs, new: Runs, look: int = 1) -> Verdict:
    """The runs are those of the seeds 0, 1 and so on. The three findings share the 5% of error."""
    budget = ErrorBudget(comparisons=_FINDINGS, look=look)
    # A run that diverges may end early, so its time and memory would flatter it too.
    seeds = [seed for seed in range(len(old)) if None not in (old[seed].score, new[seed].score)]
    scored_old, scored_new = [old[seed] for seed in seeds], [new[seed] for seed in seeds]
    quality = _quality(commands, _scores(scored_old), _scores(scored_new), budget)
    failures = (len(old) - len(_scores(old)), len(new) - len(_scores(new)))
    verdict = verdict_with_failures(*failures, len(old)) if any(failures) else quality.verdict
    quality = quality.model_copy(
        update={"seeds": seeds, "failed": sum(failures), "verdict": verdict}
    )
    speed = _speed(scored_old, scored_new, budget)
    notes = [
        "The intervals cover seeds only, and not the choice of validation samples, so a small "
        "difference may not hold on other data.",
        "Time is that of the whole command. Memory is the RAM of all its processes, without GPU "
        "memory.",
        *notes_on_commands(commands),
        *_notes_on_scores(commands, "old", old),
        *_notes_on_scores(commands, "new", new),
    ]
    if speed.verdict == "unclear" and not commands.warm_up and _began_cold(old):
        notes.append(
            "The very first run was slow, as if caches were cold, which widens the interval of "
            "speed. --warm-up would leave it out."
        )
    return Verdict(
        tried=commands.new,
        instead_of=commands.old,
        commands=JudgedCommands(old=_listed(old), new=_listed(new), metric=commands.metric),
        speed=speed,
        memory=_memory(scored_old, scored_new, budget),
        quality=quality,
        warm_up=WarmUp(old=None, new=None, pays_off_at_step=None, total_steps=None),
        notes=notes,
        runs=None,
        reused=0,
    )


def notes_on_commands(commands: Commands) -> list[str]:
    """What the user should know before any time is spent, and again beside the answer."""
    notes = []
    if commands.direction_from_name:
        way = "higher" if commands.higher_is_better else "lower"
        notes.append(
            f"From its name, {way} '{commands.metric}' is taken to be better. --better overrides "
            "that."
        )
    for arm, command in commands.by_arm.items():
        if SEED not in command:
            notes.append(f"The {arm} command has no {SEED}, so it is never told the seed.")
    return notes


def _speed(old: Runs, new: Runs, budget: ErrorBudget) -> Speed:
    old_speeds, new_speeds = ([1 / run.seconds for run in runs] for runs in (old, new))
    finding = judge(paired_ratio(old_speeds, new_speeds, budget), neutral=1, higher_is_better=True)
    return Speed(**finding.model_dump(), old=old_speeds, new=new_speeds)


def _memory(old: Runs, new: Runs, budget: ErrorBudget) -> Memory:
    old_peaks, new_peaks = ([run.peak_bytes for run in runs] for runs in (old, new))
    if not old or 0 in (*old_peaks, *new_peaks):
        return Memory(estimate=None, low=None, high=None, verdict="unclear", old=None, new=None)
    finding = judge(paired_ratio(old_peaks, new_peaks, budget), neutral=1, higher_is_better=False)
    if _is_negligible(finding.low) and _is_negligible(finding.high):
        finding = finding.model_copy(update={"verdict": "same"})
    elif _is_negligible(finding.estimate):
        finding = finding.model_copy(update={"verdict": "unclear"})
    return Memory(
        **finding.model_dump(),
        old=round(geometric_mean(old_peaks)),
        new=round(geometric_mean(new_peaks)),
    )


def _is_negligible(ratio: float | None) -> bool:
    return ratio is not None and abs(ratio - 1) <= NEGLIGIBLE_MEMORY


def _quality(
    commands: Commands, old: list[float], new: list[float], budget: ErrorBudget
) -> Quality:
    metric = commands.metric
    if metric.endswith("accuracy") and any(score > 1 for score in (*old, *new)):
        metric += " (%)"  # Otherwise it would be taken for a share, and shown 100 times too large.
    return Quality(
        **_compare_scores(commands, old, new, budget).model_dump(),
        old=old,
        new=new,
        metric=metric,
        higher_is_better=commands.higher_is_better,
        old_score=_mean(old),
        new_score=_mean(new),
        comparisons=budget.comparisons,
        look=budget.look,
    )


def _compare_scores(
    commands: Commands, old: list[float], new: list[float], budget: ErrorBudget
) -> Finding:
    never_vary = len(set(old)) <= 1 and len(set(new)) <= 1
    are_given_the_seed = SEED in commands.old and SEED in commands.new
    if never_vary and are_given_the_seed and len(old) >= _SEEDS_TO_SHOW_NO_VARIATION:
        # The seed does not matter to these scores, so over seeds their difference is exact.
        interval = paired_difference(old, new, budget)
    elif never_vary:
        # These may be one draw repeated, which says nothing of how seeds vary.
        interval = paired_difference(old[:1], new[:1])
    else:
        # Coarse scores, such as a count of right answers, can differ by the same step on every
        # seed by chance. Rounding two scores to a step has a deviation of that step over √6.
        step = min(higher - lower for lower, higher in pairwise(sorted({*old, *new})))
        interval = paired_difference(old, new, budget, least_deviation=step / math.sqrt(6))
    return judge(interval, neutral=0, higher_is_better=commands.higher_is_better)


def _mean(scores: list[float]) -> Interval:
    if len(set(scores)) == 1:
        scores = scores[:1]
    return paired_difference([0] * len(scores), scores)


def _scores(runs: Runs) -> list[float]:
    return [run.score for run in runs if run.score is not None]


def _listed(runs: Runs) -> CommandRuns:
    return CommandRuns(
        seconds=[run.seconds for run in runs],
        peak_bytes=[run.peak_bytes for run in runs],
        scores=[run.score for run in runs],
    )


def _notes_on_scores(commands: Commands, arm: str, runs: Runs) -> list[str]:
    scores = _scores(runs)
    if len(scores) < len(runs):
        return [
            f"In {len(runs) - len(scores)} of {len(runs)} runs of the {arm} command, "
            f"'{commands.metric}' was NaN or infinite. Those count as failed, and their seeds "
            "are left out of every figure."
        ]
    if len(scores) > 1 and len(set(scores)) == 1:
        return [
            f"The {arm} command scored exactly the same on every seed. Check that it uses its "
            "seed, or its score may be one lucky or unlucky draw."
        ]
    return []


def _began_cold(old: Runs) -> bool:
    first, *later = (run.seconds for run in old)
    return len(later) > 1 and first > _COLD_START * max(later)
