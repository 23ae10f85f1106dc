"""The speed of a verdict's arms: their steady training steps, and their warm-up."""

import math

from workbench_core.spec.catalog.trick_traits import Trait
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.base import Model
from workbench_core.spec.protocol.training import TrialResult
from workbench_core.spec.protocol.verdicts import Memory, Speed, WarmUp
from workbench_core.studies import timing
from workbench_core.studies.statistics import NOT_MEASURED
from workbench_core.studies.timing import PairedTimings, time_pairs
from workbench_core.studies.trial_runner import TrialRunner, for_timing
from workbench_core.studies.verdicts.arms import Arms
from workbench_core.studies.verdicts.memory import compare_memory

PAIRS = 16
_QUICK_SECONDS = 36
_FULL_SECONDS = 90


class Timing(Model):
    """All that the short trials of two arms found."""

    speed: Speed
    memory: Memory
    warm_up: WarmUp
    notes: list[str]


def not_timed(*notes: str) -> Timing:
    """Stands for trials that were left out, or that are still to come."""
    nothing = NOT_MEASURED.model_dump()
    return Timing(
        speed=Speed(**nothing, verdict="unclear", old=[], new=[]),
        memory=Memory(**nothing, verdict="unclear", old=None, new=None),
        warm_up=WarmUp(old=None, new=None, pays_off_at_step=None, total_steps=None),
        notes=list(notes),
    )


def first_trials(runner: TrialRunner, arms: Arms, timed: bool) -> list[TrialResult]:
    """Raises `RunFailed` if an arm cannot train. `timed` says whether `time_arms` will follow."""
    take_trial = runner.first_trial if timed else runner.untimed_trial
    return [take_trial(arm) for arm in _for_timing(arms)]


def timing_seconds(quick: bool) -> float:
    """About how long `time_arms` takes. Each pair has two trials, of two passes and a warm-up."""
    return min(_time_limit(quick), PAIRS * 2 * 3 * timing.PASS_SECONDS)


def time_arms(runner: TrialRunner, arms: Arms, quick: bool, comparisons: int) -> Timing:
    """Waits for a quiet machine first."""
    runner.wait_until_quiet()
    old, new = _for_timing(arms)
    timings = time_pairs(runner, old, new, PAIRS, _time_limit(quick), period=_longest_period(arms))
    speed = timings.speed(comparisons)
    return Timing(
        speed=speed,
        memory=compare_memory(timings.old.first, timings.new.first),
        warm_up=_compare_warm_up(timings, speed),
        notes=_caveats(arms, timings),
    )


def _time_limit(quick: bool) -> float:
    return _QUICK_SECONDS if quick else _FULL_SECONDS


def _for_timing(arms: Arms) -> list[Experiment]:
    return [for_timing(arm, keep=arms.changed_tricks) for arm in arms.both]


def _longest_period(arms: Arms) -> int:
    """Some tricks work only once in `every` steps, and a fair trial has to include such a step."""
    periods = [1]
    for name in arms.changed_tricks:
        for arm in arms.both:
            every = getattr(arm.tricks.get(name), "every", None)
            if isinstance(every, int):
                periods.append(every)
    return max(periods)


def _compare_warm_up(timings: PairedTimings, speed: Speed) -> WarmUp:
    old, new = timings.old, timings.new
    extra_seconds = new.first.warm_up_seconds - old.first.warm_up_seconds
    pays_off_at_step = None
    if extra_seconds > 0 and speed.verdict == "better":
        saved_per_sample = 1 / old.mean_speed - 1 / new.mean_speed
        saved_per_step = saved_per_sample * new.first.samples_per_step
        pays_off_at_step = math.ceil(extra_seconds / saved_per_step)
    return WarmUp(
        old=old.first.warm_up_seconds,
        new=new.first.warm_up_seconds,
        pays_off_at_step=pays_off_at_step,
        total_steps=new.first.total_steps,
    )


def _caveats(arms: Arms, timings: PairedTimings) -> list[str]:
    """Sentences on what the timings leave out."""
    notes = [
        f"Speed counts steady training steps, and '{name}' does its work outside them."
        for name in arms.changed_tricks
        if Trait.COSTS_OUTSIDE_STEP in arms.old.catalog.get(name).traits
    ]
    period = _longest_period(arms)
    if timings.steps < period:
        notes.append(f"The timings are too short to include what happens once in {period:,} steps.")
    if arms.old.changes or arms.new.changes:
        notes.append("Speed and memory were measured before the experiment's recorded changes.")
    return notes
