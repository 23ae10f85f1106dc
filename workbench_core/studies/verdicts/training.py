"""Gets the whole runs of each pair of arms, with their rates tuned and lengths fitted if asked."""

import textwrap
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from workbench_core.spec.catalog.trick_queries import replaces_learning_rate
from workbench_core.spec.experiment.changes import describe_values, differences
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.base import ExperimentField, Model
from workbench_core.spec.protocol.verdicts import EqualTime
from workbench_core.studies.saved.record import StudyRecord
from workbench_core.studies.trial_runner import TrialRunner, without_observers
from workbench_core.studies.verdicts.arms import Arms, arm_key
from workbench_core.studies.verdicts.equal_time import fit_steps, train_for_equal_time, with_steps
from workbench_core.studies.verdicts.learning_rate import MOST_TUNING_RUNS, best_rate
from workbench_core.studies.verdicts.run_plan import scored_runs, tuning_run
from workbench_core.studies.verdicts.timed_runs import Runs, train_in_turns, with_clock
from workbench_core.studies.whole_runs.shelf import WholeRun

_USUAL_FITTING_RUNS = 3
_LONGEST_NAME = 60


@dataclass(frozen=True)
class ArmRuns:
    """The whole runs of two arms, paired by position."""

    arms: Arms
    """The arms as they were trained: with their tuned rates, and their fitted lengths."""
    old: Runs
    new: Runs
    equal_time: EqualTime | None = None

    @property
    def finished(self) -> list[WholeRun]:
        """Each run once, even if it stands for both arms."""
        runs = [run for run in (*self.old, *self.new) if isinstance(run, WholeRun)]
        return list({run.path: run for run in runs}.values())


class _AdjustedArms(Model):
    """What a study saves of two arms once it has tuned or fitted them."""

    old: ExperimentField
    new: ExperimentField


class ArmTrainer:
    """Trains the arms of one study. What it decides for an arm holds when seeds are added."""

    def __init__(self, runner: TrialRunner, record: StudyRecord) -> None:
        self._runner = runner
        self._record = record
        self._settings = record.question.settings
        self._earlier_steps: dict[str, Experiment] = {}
        """How each new arm of a cumulative ablation was trained, by its `arm_key` as planned."""

    def announce_cost(self, every_pair: Sequence[Arms], timing_seconds: float) -> None:
        """States the cost of the whole study. A dry run ends here."""
        known: list[Experiment] = []
        unknown: list[Experiment] = []
        counted: set[str] = set()
        for planned in every_pair:
            if settled := self._settled(planned):
                known += self._runs_of(settled.old) + self._runs_of(settled.new)
                counted.update(map(arm_key, planned.both))
                continue
            for arm, is_fitted in ((planned.old, False), (planned.new, bool(self._settings.equal))):
                if arm_key(arm) in counted and not is_fitted:  # Each row fits its own new arm.
                    continue
                counted.add(arm_key(arm))
                if is_fitted:
                    unknown += [arm] * _USUAL_FITTING_RUNS
                if self._tunes(arm):
                    unknown += [arm] * MOST_TUNING_RUNS
                if is_fitted or self._tunes(arm):
                    unknown += self._runs_of(arm)
                else:
                    known += self._runs_of(arm)
        if self._settings.equal:
            known = [with_clock(run) for run in known]
        untimed, timed = ([], known) if self._settings.times_whole_runs else (known, [])
        self._runner.announce_cost(untimed, timed, unknown, timing_seconds)

    def train(self, planned: Arms) -> ArmRuns:
        trained_before = set(self._runner.trained)
        if settled := self._settled(planned):
            runs = self._train(settled, may_refit=False)
        else:
            runs = self._train(self._adjusted(planned), may_refit=True)
            adjusted = _AdjustedArms(old=runs.arms.old, new=runs.arms.new)
            self._record.decided(_name_of("arms", planned), _AdjustedArms, lambda: adjusted)
        if self._settings.cumulative:
            self._earlier_steps[arm_key(planned.new)] = runs.arms.new
        # Fitting a length asks for a run several times, which saves no training.
        fresh = self._runner.trained - trained_before
        return replace(runs, old=_not_reused(runs.old, fresh), new=_not_reused(runs.new, fresh))

    def _settled(self, planned: Arms) -> Arms | None:
        """The arms as they will be trained. None if they have yet to be tuned or fitted."""
        if not self._settings.tune_rate and not self._settings.equal:
            return planned
        saved = self._record.study.decisions.get(_name_of("arms", planned))
        if saved is None:
            return None
        adjusted = _AdjustedArms.model_validate(saved)
        return Arms(adjusted.old, adjusted.new)

    def _adjusted(self, planned: Arms) -> Arms:
        old = self._earlier_steps.get(arm_key(planned.old)) or self._with_best_rate(planned.old)
        new = planned.new
        if self._tunes(new) and new.train.optimizer != old.train.optimizer:
            new = new.with_values({"train.lr": "auto"})  # The search starts at its usual rate.
        if self._settings.equal:
            first_runs = (self._runs_of(old)[0], self._runs_of(new)[0])
            steps = self._record.decided(
                _name_of("steps", planned), int, lambda: fit_steps(self._runner, *first_runs)
            )
            new = with_steps(self._runner, new, steps)
        return Arms(old, self._with_best_rate(new))

    def _tunes(self, arm: Experiment) -> bool:
        return self._settings.tune_rate and not replaces_learning_rate(arm.tricks)

    def _with_best_rate(self, arm: Experiment) -> Experiment:
        if not self._tunes(arm):
            return arm
        run = tuning_run(arm, self._settings)
        rate = self._record.decided(
            f"rate {arm_key(arm)}", float, lambda: best_rate(self._runner, run)
        )
        return arm.with_values({"train.lr": rate})

    def _train(self, arms: Arms, may_refit: bool) -> ArmRuns:
        runner = self._runner
        old, new = (self._runs_of(arm) for arm in arms.both)
        if self._settings.equal:
            steps = int(arms.new.train.steps)
            old_runs, new_runs, times = train_for_equal_time(runner, old, new, steps, may_refit)
            refitted = Arms(arms.old, with_steps(runner, arms.new, times.new_steps))
            return ArmRuns(refitted, old_runs, new_runs, times)
        if self._settings.times_whole_runs:
            return ArmRuns(arms, *train_in_turns(runner, old, new))
        if arm_key(arms.old) == arm_key(arms.new):
            runs = runner.whole_runs(old, "Training")
            return ArmRuns(arms, runs, runs)
        in_pairs = [run for pair in zip(old, new, strict=True) for run in pair]
        runs = runner.whole_runs(in_pairs, "Training")
        return ArmRuns(arms, runs[0::2], runs[1::2])

    def _runs_of(self, arm: Experiment) -> list[Experiment]:
        """Runs are named for what they are: one study's old arm may be another's new arm."""
        experiment = self._record.question.experiment
        changed = differences(without_observers(experiment), without_observers(arm))
        if self._settings.equal:  # The length may yet be fitted again.
            changed = {key: value for key, value in changed.items() if key != "train.steps"}
        name = textwrap.shorten(describe_values(changed), _LONGEST_NAME, placeholder=" …")
        return [
            run.with_values({"name": f"{name or experiment.name}, seed {run.seed}"})
            for run in scored_runs(arm, self._settings)
        ]


def _not_reused(runs: Runs, fresh: Collection[Path]) -> Runs:
    return [
        replace(run, reused=False) if isinstance(run, WholeRun) and run.path in fresh else run
        for run in runs
    ]


def _name_of(decision: str, planned: Arms) -> str:
    return f"{decision} {arm_key(planned.old)} {arm_key(planned.new)}"
