"""Builds the models of an earlier run again, as its tricks left them and with its weights."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from torch import nn

from workbench_core.backend.models.low_rank import merge_adapters
from workbench_core.backend.models.surgery import load_whole
from workbench_core.backend.tasks.base import Task
from workbench_core.backend.tasks.schema import Schema
from workbench_core.backend.training.builders import make_models
from workbench_core.backend.training.state import TrainState
from workbench_core.backend.tricks.base import Trick
from workbench_core.backend.tricks.layer_changes import recorded_changes, repeat_changes
from workbench_core.backend.tricks.trick_set import make_trick, unsupported_reason
from workbench_core.errors import InputError, first_line
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.catalog.trick_queries import tricks_with
from workbench_core.spec.catalog.trick_traits import Trait
from workbench_core.spec.experiment import live, user_code
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.files import experiment_of
from workbench_core.spec.experiment.plugins import PluginEntry
from workbench_core.spec.protocol.plan import Plan
from workbench_core.store.contents import RunContents
from workbench_core.store.run import Run


class RebuiltRun(NamedTuple):
    """What it takes to call a run's models. The training data is not needed."""

    task: Task
    models: dict[str, nn.Module]
    """They are in eval mode, and on the CPU."""
    tricks: tuple[Trick, ...]
    """The run's tricks that change how its models predict."""


def rebuild_run(
    path: Path, contents: RunContents, names: Sequence[str] | None = None
) -> RebuiltRun:
    """Builds all the models, or those in `names`. Raises `InputError` if weights no longer fit."""
    experiment = experiment_of(contents.facts, pinned=True)
    if names is None:
        records = contents.facts.get("live", {})
        live.require({name: records[name] for name in experiment.models if name in records})
    plan = Plan.of(contents.facts)
    task = TASKS.get(experiment.task).load()(experiment, Schema.from_plan(plan))
    built_models = make_models(task, load=False, names=names)
    models = {name: built.model for name, built in built_models.items()}
    if (first := next(iter(experiment.models))) in models:
        _set_up_plugins(experiment, models[first])
    for model in models.values():
        repeat_changes(model, recorded_changes(contents.facts))
    run = Run(path, contents)
    try:
        for name, model in models.items():
            state = {key: torch.as_tensor(array) for key, array in run.weights(name).items()}
            load_whole(model.eval(), merge_adapters(state))
    except RuntimeError as error:
        raise InputError(
            f"The weights of {path} no longer fit its model ({first_line(error)}). Put the "
            "model's file back as it was: the run keeps a copy under /files."
        ) from None
    return RebuiltRun(task, models, _predicting_tricks(task, models, run.steps))


def _predicting_tricks(task: Task, models: dict[str, nn.Module], steps: int) -> tuple[Trick, ...]:
    """The tricks that change predictions, as they were set once the run had taken those steps."""
    changes_made = sum(change.step <= steps for change in task.experiment.changes)
    latest = type(task)(task.experiment.after(changes_made), task.schema)
    state = TrainState(torch.device("cpu"), models, phases=())
    tricks = [make_trick(entry, state, latest) for entry in tricks_with(Trait.CHANGES_PREDICTIONS)]
    return tuple(trick for trick in tricks if trick.is_on and not unsupported_reason(trick))


def _set_up_plugins(experiment: Experiment, model: nn.Module) -> None:
    """Runs the `setup` of the user's own tricks, which may have added weights to the model."""
    for name, options in experiment.tricks.items():
        entry = experiment.catalog.get(name)
        if isinstance(entry, PluginEntry) and "setup" in entry.hooks:
            user_code.load(entry.file, entry.class_name)(**options.to_table()).setup(model)
