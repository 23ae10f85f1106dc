"""Builds the two arms of a verdict, so that they differ only in what is being tried."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace

from pydantic import JsonValue

from workbench_core.client.run_settings import flat_settings
from workbench_core.spec.experiment.changes import describe_values, differences
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.studies.trial_runner import TrialRunner

_LONGEST_OLD_VALUES = 60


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


@dataclass(frozen=True)
class Comparison:
    """Two arms, and what their row of the results is called."""

    arms: Arms
    tried: str
    trick: str | None = None
    """Set when the new arm has this trick on and the old arm has it off."""
    on_top_of: list[str] | None = None
    """In a cumulative ablation, the tricks that earlier rows added."""
    instead_of: str | None = None
    """The old arm's values of the tried keys, in words."""


def arm_key(arm: Experiment) -> str:
    """Short text that is equal for experiments that differ at most in name."""
    text = arm.with_values({"name": ""}).to_toml()
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]


def comparison_of_change(
    runner: TrialRunner, experiment: Experiment, tried: Mapping[str, JsonValue]
) -> Comparison:
    """The experiment with the dotted keys in `tried`, against the experiment as it is."""
    arms = arms_for_change(runner, experiment, tried)
    added = [name for name in arms.new.tricks if name not in experiment.tricks]
    if len(added) == 1 and tried == {f"tricks.{added[0]}": True}:
        return Comparison(arms, describe_values(tried), trick=added[0])
    return Comparison(arms, describe_values(tried), instead_of=_old_values(experiment, tried))


def _old_values(old: Experiment, tried: Mapping[str, JsonValue]) -> str | None:
    changed = differences(old.with_values(tried), old)
    settings = flat_settings(old.to_table())
    if changed and tried.keys() <= settings.keys():  # Such as model.source, not the whole model.
        changed = {key: settings[key] for key in tried}
    text = describe_values(changed)
    return text if 0 < len(text) <= _LONGEST_OLD_VALUES else None


def comparison_of_trick(runner: TrialRunner, experiment: Experiment, name: str) -> Comparison:
    """The trick on against the trick off, whichever the experiment has now."""
    key = f"tricks.{name}"
    if name not in experiment.tricks:
        return Comparison(arms_for_change(runner, experiment, {key: True}), name, trick=name)
    removal = arms_for_change(runner, experiment, {key: False})
    return Comparison(Arms(removal.new, experiment, removal.notes), name, trick=name)


def arms_for_change(runner: TrialRunner, old: Experiment, tried: Mapping[str, JsonValue]) -> Arms:
    """Holds the effective batch and the samples seen equal, unless they are what is tried."""
    for name in old.auto_tricks:
        if tried.get(f"tricks.{name}") is True:  # Left at "auto", it could be on in both arms.
            old = old.with_values({f"tricks.{name}": False})
    old = replace(old, follows_rate=None)  # A saved study has the number, and must agree.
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
