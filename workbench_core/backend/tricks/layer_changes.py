"""The tricks that change what a model computes without leaving a trace in its weights.

Whatever takes weights from a run must repeat these changes, or the model is silently wrong.
"""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import JsonValue
from torch import nn

from workbench_core.errors import TrickbenchError
from workbench_core.spec.catalog.trick_queries import tricks_with
from workbench_core.spec.catalog.trick_traits import Trait
from workbench_core.spec.catalog.tricks import TRICKS
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.files import is_run_file
from workbench_core.store.run import read_contents

LayerChanges = dict[str, dict[str, JsonValue]]
"""The options of each such trick, by its name."""


def recorded_changes(facts: Mapping[str, Any]) -> LayerChanges:
    """Those that a run made. They are in its plan, so its experiment need not be trusted."""
    choices = facts.get("plan", {}).get("choices", {})
    changes = {}
    for entry in tricks_with(Trait.CHANGES_LAYERS):
        keys = {option: f"{entry.key}.{option}" for option in entry.options.model_fields}
        if options := {option: choices[key] for option, key in keys.items() if key in choices}:
            changes[entry.name] = options
    return changes


def repeat_changes(model: nn.Module, changes: LayerChanges) -> None:
    for name, options in changes.items():
        entry = TRICKS.get(name)
        entry.load().change_layers(model, entry.options.parse(options, entry.key))


def with_inherited_changes(experiment: Experiment) -> tuple[Experiment, list[str]]:
    """Switches on what the runs that give it pretrained weights had on, with a note for each."""
    notes = []
    for model in experiment.models.values():
        changes: LayerChanges = {}
        if isinstance(model.weights, Path) and is_run_file(model.weights):
            with suppress(TrickbenchError):  # Loading its weights explains what is wrong with it.
                changes = recorded_changes(read_contents(model.weights).facts)
        for name, options in changes.items():
            if name not in experiment.tricks:
                experiment = experiment.with_values({TRICKS.get(name).key: options})
                notes.append(
                    f"The trick '{name}' is switched on, because the pretrained weights were "
                    "trained with it. To do without it, start from their safetensors export."
                )
    return experiment, notes
