"""What a checkpoint holds. The run file stores these dictionaries as they are."""

from typing import Any, NotRequired, TypedDict

import numpy as np
from pydantic import JsonValue

from workbench_core.spec.catalog.trick_results import Evidence

Weights = dict[str, np.ndarray]
"""A model's `state_dict`, with arrays in place of tensors."""


class SavedPosition(TypedDict):
    """How far the run had come. The fields are those of the engine's `Position`."""

    step: int
    epoch: int
    consumed: int
    changes: NotRequired[int]
    total: NotRequired[int]
    grouped_by: NotRequired[int]
    seconds: NotRequired[float]


class SavedOptimizer(TypedDict):
    """An optimizer's `state_dict`, with arrays in place of tensors."""

    state: dict[int, dict[str, np.ndarray | JsonValue]]
    param_groups: list[dict[str, JsonValue]]


class SavedTrick(TypedDict):
    """What one trick had seen and kept."""

    effective: bool
    evidence: Evidence
    state: dict[str, Any]
    """Arrays and JSON values, in a layout that only the trick knows."""
    options: NotRequired[str]
    """The options that the evidence was gathered under, as JSON text."""


class SavedGenerators(TypedDict):
    """The state of one rank's random generators."""

    python: list[int | tuple[int, ...] | float | None]
    numpy: dict[str, Any]
    """NumPy's global generator, as `numpy.random.get_state` returns it."""
    torch: np.ndarray
    device: NotRequired[np.ndarray]


class CheckpointState(TypedDict):
    """Everything that a resumed run needs. Earlier releases did not write the optional keys."""

    position: SavedPosition
    models: dict[str, Weights]
    optimizers: dict[str, SavedOptimizer]
    """The optimizers' states, by the name of the phase that each one trains."""
    optimizer_order: NotRequired[dict[str, list[int]]]
    """For each parameter in an optimizer's order, its index among the models' parameters."""
    optimizer_progress: NotRequired[dict[str, list[str]]]
    """The keys of an optimizer's groups that are its own state, and not the experiment's."""
    with_gradient: NotRequired[list[int]]
    """The indices of the parameters whose `grad` was not None."""
    tricks: dict[str, SavedTrick]
    bad_samples: dict[int, str]
    """Why each unreadable sample could not be read, by its index."""
    generators: SavedGenerators
    """The random state of rank 0."""
    other_generators: NotRequired[list[SavedGenerators]]
    """The random state of each further rank."""
    result: NotRequired[dict[str, Weights]]
    """The weights that the run ends with. It is absent when they are those in `models`."""
