"""Builds the two arms of a verdict, so that they differ only in what is being tried."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from pydantic import JsonValue

from workbench_core.spec.experiment.changes import differences
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.studies.trial_runner import TrialRunner


@dataclass(frozen=True)
class Arms:
    """The experiment without a change (`old`) and with it (`new`)."""

    old: Experiment
    new: Experiment
    notes: tuple[str, ...] = ()
    """Sentences on what was adjusted to keep the comparison fair."""

    @property
    def both(self) -> tuple[Experiment, Experiment]:
        return self.old, self.new

    @property
    def changed_keys(self) -> list[str]:
        return list(differences(self.old, self.new))

    @property
    def changed_tricks(self) -> list[str]:
        keys = self.changed_keys
        return [key.removeprefix("tricks.") for key in keys if key.startswith("tricks.")]


def arms_for_change(runner: TrialRunner, old: Experiment, tried: Mapping[str, JsonValue]) -> Arms:
    """Holds the effective batch and the samples seen equal, unless they are what is tried."""
    new = old.with_values(tried)
    notes = []
    old_plan = runner.batch_plan(old)
    new_plan = runner.batch_plan(new)
    old_batch = old_plan.effective_batch
    if new_plan.batches_per_step != old_plan.batches_per_step and "train.batch_size" not in tried:
        size = max(round(old_batch / new_plan.batches_per_step), 1)
        new = new.with_values({"train.batch_size": size})
        new_plan = replace(new_plan, batch_size=size)
        holds = "holds" if new_plan.effective_batch == old_batch else "nearly holds"
        notes.append(f"A micro-batch of {size} {holds} the effective batch at {old_batch}.")
    new_batch = new_plan.effective_batch
    length_is_tried = "train.steps" in tried or "train.epochs" in tried
    if new_batch != old_batch and old.train.steps != "auto" and not length_is_tried:
        steps = max(round(old.train.steps * (old_batch / new_batch)), 1)
        new = new.with_values({"train.steps": steps})
        notes.append(f"{steps:,} steps hold the number of samples seen equal.")
    return Arms(old, new, tuple(notes))


def arms_for_trick(runner: TrialRunner, experiment: Experiment, name: str) -> Arms:
    """The new arm has the trick on. One of the two arms is `experiment` itself."""
    is_on = name in experiment.tricks
    arms = arms_for_change(runner, experiment, {f"tricks.{name}": not is_on})
    if is_on:
        return Arms(arms.new, arms.old, arms.notes)
    return arms
