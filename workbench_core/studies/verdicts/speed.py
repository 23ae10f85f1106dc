"""The speed of a verdict's arms: their steady training steps, and their warm-up."""

import math

from workbench_core.spec.catalog.trick_traits import Trait
from workbench_core.spec.protocol.verdicts import WarmUp
from workbench_core.studies.timing import PairedTimings, time_pairs
from workbench_core.studies.trial_runner import TrialRunner, for_timing
from workbench_core.studies.verdicts.arms import Arms

PAIRS = 16
_QUICK_SECONDS = 36
_FULL_SECONDS = 90


def time_arms(runner: TrialRunner, arms: Arms, quick: bool) -> PairedTimings:
    old, new = (for_timing(arm, keep=arms.changed_tricks) for arm in arms.both)
    seconds = _QUICK_SECONDS if quick else _FULL_SECONDS
    return time_pairs(runner, old, new, PAIRS, seconds, period=_longest_period(arms))


def _longest_period(arms: Arms) -> int:
    """Some tricks work only once in `every` steps, and a fair trial has to include such a step."""
    periods = [1]
    for name in arms.changed_tricks:
        for arm in arms.both:
            every = getattr(arm.tricks.get(name), "every", None)
            if isinstance(every, int):
                periods.append(every)
    return max(periods)


def compare_warm_up(timings: PairedTimings) -> WarmUp:
    old, new = timings.old, timings.new
    extra_seconds = new.first.warm_up_seconds - old.first.warm_up_seconds
    pays_off_at_step = None
    if extra_seconds > 0 and timings.speed().verdict == "better":
        saved_per_sample = 1 / old.mean_speed - 1 / new.mean_speed
        saved_per_step = saved_per_sample * new.first.samples_per_step
        pays_off_at_step = math.ceil(extra_seconds / saved_per_step)
    return WarmUp(
        old=old.first.warm_up_seconds,
        new=new.first.warm_up_seconds,
        pays_off_at_step=pays_off_at_step,
        total_steps=new.first.total_steps,
    )


def timing_caveats(arms: Arms, timings: PairedTimings) -> list[str]:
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
