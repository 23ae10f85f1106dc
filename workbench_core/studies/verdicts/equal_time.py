"""Gives the new arm as many steps as fit into the old arm's seconds of training."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import fmean

from pydantic import JsonValue

from workbench_core.errors import InputError, RunFailed
from workbench_core.spec.experiment.changes import Change
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.verdicts import EqualTime
from workbench_core.store.timed_curve import read_training_clock
from workbench_core.studies.trial_runner import TrialRunner, for_timing
from workbench_core.studies.verdicts.timed_runs import (
    Runs,
    train_in_turns,
    were_timed_apart,
    with_clock,
)

_LENGTH_KEYS = ("train.steps", "train.epochs")
_PILOT_SHARE = 0.2
"""The new arm is first timed over this share of its usual length."""
_MOST_FITTING_RUNS = 4
_MOST_REFITS = 2
_FITTING = "Fitting the new arm's length"


@dataclass(frozen=True)
class Pace:
    """How long a run took, or several runs on average."""

    steps: float
    seconds: float
    first_step_seconds: float
    """This includes the work before the first step, warming up and compiling."""

    @classmethod
    def of(cls, runs: Runs) -> "Pace | None":
        """None if all of the runs failed."""
        finished = [run for run in runs if not isinstance(run, RunFailed)]
        clocks = [read_training_clock(run.contents) for run in finished]
        if not clocks:
            return None
        return cls(
            steps=fmean(steps[-1] for steps, _ in clocks),
            seconds=fmean(seconds[-1] for _, seconds in clocks),
            first_step_seconds=fmean(seconds[0] for _, seconds in clocks),
        )

    def steps_within(self, seconds: float, earlier: "Pace | None" = None) -> int:
        """How many steps fit into that time, and at least one.

        An `earlier` run of a very different length shows costs that come once but after the first
        step, such as filling a cache.
        """
        if earlier and not 0.5 < earlier.steps / self.steps < 2:
            per_step = (self.seconds - earlier.seconds) / (self.steps - earlier.steps)
            if 0.25 * self._seconds_per_step < per_step < self._seconds_per_step:
                return max(round(self.steps + (seconds - self.seconds) / per_step), 1)
        return max(round(self.steps + (seconds - self.seconds) / self._seconds_per_step), 1)

    @property
    def _seconds_per_step(self) -> float:
        if self.seconds <= self.first_step_seconds:
            return self.seconds
        return (self.seconds - self.first_step_seconds) / (self.steps - 1)


def check_equal_time(new: Experiment, tried: Collection[str]) -> None:
    """`tried` has the dotted keys that the user asked to change."""
    if any(key in tried for key in _LENGTH_KEYS):
        raise InputError(
            "Equal time sets the new arm's length, so the length cannot be tried too. Leave out "
            "one of the two.",
            "train.steps",
        )
    for change in new.changes:
        if any(key in change.values for key in _LENGTH_KEYS):
            raise InputError(
                "Equal time sets the new arm's length, but the experiment changes it after step "
                f"{change.step:,}. Take the length out of its [[changes]].",
                "changes",
            )


def with_steps(runner: TrialRunner, arm: Experiment, steps: int) -> Experiment:
    """The arm at another length. What it does at a given step moves to the same share of the run.

    Schedules need no help, since their lengths are shares of the run already.
    """
    return _stretched(arm, steps, _usual_steps(runner, arm))


def _usual_steps(runner: TrialRunner, arm: Experiment) -> int:
    if arm.train.steps != "auto":
        return arm.train.steps
    return runner.untimed_trial(for_timing(arm)).total_steps


def _stretched(arm: Experiment, steps: int, usual_steps: int) -> Experiment:
    def moved(step: int) -> int:
        return max(round(step * steps / usual_steps), 1) if step else 0

    values: dict[str, JsonValue] = {"train.steps": steps}
    for name, options in arm.tricks.items():
        for option in options.specs().values():
            if option.names_steps and (table := getattr(options, option.name)):
                key = f"tricks.{name}.{option.name}"
                values[key] = {label: moved(step) for label, step in table.items()}
    if arm.changes:
        values["changes"] = [
            Change(moved(change.step), change.values).to_table() for change in arm.changes
        ]
    return arm.with_values(values)


def fit_steps(runner: TrialRunner, old: Experiment, new: Experiment) -> int:
    """Times the old arm, and then the new arm at several lengths until one takes as long."""
    usual_steps = _usual_steps(runner, new)
    wanted = Pace.of(runner.whole_runs([with_clock(old)], _FITTING, timed=True))
    if wanted is None:
        return usual_steps  # The verdict's own runs will fail too, and it reports that.
    steps = max(round(_PILOT_SHARE * usual_steps), 2)
    earlier = None
    for _ in range(_MOST_FITTING_RUNS):
        attempt = with_clock(_stretched(new, steps, usual_steps))
        pace = Pace.of(runner.whole_runs([attempt], _FITTING, timed=True))
        if pace is None:
            return steps if earlier else usual_steps
        if abs(pace.seconds / wanted.seconds - 1) <= EqualTime.TOLERANCE / 2:
            return steps
        ended_early = pace.steps < steps
        was_pilot = earlier is None
        steps = pace.steps_within(wanted.seconds, earlier)
        if ended_early and not was_pilot:  # A longer run would end there too.
            break
        earlier = pace
    return steps


def train_for_equal_time(
    runner: TrialRunner,
    old: Sequence[Experiment],
    new: Sequence[Experiment],
    steps: int,
    may_refit: bool,
) -> tuple[Runs, Runs, EqualTime]:
    """Trains all pairs, the new arm for `steps`. If their mean seconds differ, it fits again.

    It returns the attempt whose times are closest. Only the clock decides, and never a score.
    """
    usual_steps = _usual_steps(runner, new[0])
    attempts: list[tuple[Runs, Runs, EqualTime]] = []
    for _ in range(1 + _MOST_REFITS if may_refit else 1):
        old_runs, new_runs = train_in_turns(
            runner,
            [with_clock(arm) for arm in old],
            [with_clock(_stretched(arm, steps, usual_steps)) for arm in new],
        )
        wanted, pace = Pace.of(old_runs), Pace.of(new_runs)
        result = EqualTime(
            old_steps=round(wanted.steps) if wanted else _usual_steps(runner, old[0]),
            new_steps=steps,
            old_seconds=wanted.seconds if wanted else None,
            new_seconds=pace.seconds if pace else None,
            ended_early=pace is not None and pace.steps < steps,
            timed_apart=were_timed_apart(old_runs, new_runs),
        )
        if wanted is None or pace is None or result.is_equal:
            return old_runs, new_runs, result
        attempts.append((old_runs, new_runs, result))
        refitted = pace.steps_within(wanted.seconds)
        if abs(refitted / steps - 1) <= EqualTime.TOLERANCE / 2:
            break  # The length is right, or cannot be any shorter.
        steps = refitted
    return min(attempts, key=lambda attempt: abs(math.log(attempt[2].ratio or 1)))
