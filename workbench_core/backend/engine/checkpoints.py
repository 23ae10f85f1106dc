"""Captures everything that a resumed run needs, decides when to save it, and restores it."""

import random
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from workbench_core.backend.engine.meters import Diverged
from workbench_core.backend.engine.position import Position
from workbench_core.backend.engine.recorder import Recorder
from workbench_core.backend.engine.setup import Setup
from workbench_core.backend.models.surgery import load_whole
from workbench_core.backend.optim.saved_state import keys_of_progress, load_state, storable_state
from workbench_core.backend.probes.rng_state import get_rng_states, set_rng_states
from workbench_core.backend.tasks.base import Phase
from workbench_core.backend.training.state import TrainState
from workbench_core.spec.protocol.checkpoint import CheckpointState, SavedGenerators, Weights

_SHORTEST_AUTO_INTERVAL = 5.0
_AUTO_INTERVAL_PER_SECOND_OF_SAVING = 50
"""An `auto` interval is this many times as long as a save, so saving takes at most 2% of a run."""


class Checkpointer:
    """Saves a run's checkpoints, and keeps track of when the next one is due."""

    def __init__(self, setup: Setup, position: Position, recorder: Recorder) -> None:
        self._setup = setup
        self._position = position
        self._recorder = recorder
        self._saved_position: Position | None = None
        self._due_at = time.monotonic() + self._interval(saving_seconds=0)

    def is_due(self, now: float) -> bool:
        return now >= self._due_at

    def save(self) -> None:
        """Save a checkpoint, unless the run has not moved since the last. Every rank calls this."""
        start = time.monotonic()
        if self._position != self._saved_position:
            self._recorder.gather_warnings()
            checkpoint = capture(self._setup, self._position)
            if checkpoint is not None and self._recorder.writer is not None:
                _refuse_nan_weights(checkpoint)
                self._recorder.writer.checkpoint(self._position.step, checkpoint)
            self._saved_position = replace(self._position)
        end = time.monotonic()
        self._due_at = end + self._interval(end - start)

    def _interval(self, saving_seconds: float) -> float:
        wanted = self._setup.experiment.train.checkpoint_seconds
        if wanted != "auto":
            return wanted
        return max(_SHORTEST_AUTO_INTERVAL, _AUTO_INTERVAL_PER_SECOND_OF_SAVING * saving_seconds)


def _refuse_nan_weights(checkpoint: CheckpointState) -> None:
    """Only the newest checkpoints are kept, so a useless one must not displace a good one."""
    for weights in checkpoint["models"].values():
        for key, values in weights.items():
            if np.isnan(values).any():
                raise Diverged(f"The weights '{key}' became NaN", checkpoint["position"]["step"])


def capture(setup: Setup, position: Position) -> CheckpointState | None:
    """The run's state as arrays and JSON values. Every rank calls this, but only rank 0 gets it."""
    state = setup.train_state
    state.update_validated_models()
    generators = state.ranks.gather(_capture_generators(state.device))
    if not state.ranks.is_main:
        return None
    parameters = state.parameters()
    checkpoint = CheckpointState(
        position=position.saved(),
        models=_weights(state.models),
        optimizers={
            name: _to_arrays(storable_state(each)) for name, each in state.optimizers.items()
        },
        optimizer_order={phase.name: _optimizer_order(state, phase) for phase in state.phases},
        optimizer_progress={
            name: keys_of_progress(each) for name, each in state.optimizers.items()
        },
        with_gradient=[index for index, each in enumerate(parameters) if each.grad is not None],
        tricks=_to_arrays(setup.tricks.state_dict()),
        bad_samples=dict(setup.loader.bad),
        generators=generators[0],
        other_generators=generators[1:],
    )
    if state.final_models is not state.models:
        checkpoint["result"] = _weights(state.final_models)
    return checkpoint


def restore(setup: Setup, checkpoint: CheckpointState, with_optimizers: bool = True) -> None:
    """Put a captured state into a newly assembled setup."""
    state = setup.train_state
    for name, model in state.models.items():
        load_whole(model, _to_tensors(checkpoint["models"][name]))
    if with_optimizers:
        for phase in state.phases:
            _restore_optimizer(state, phase, checkpoint)
    # Momentum moves a weight whose gradient is 0, but not one whose gradient is None.
    parameters = state.parameters()
    for index in checkpoint.get("with_gradient", ()):
        if parameters[index].requires_grad:
            parameters[index].grad = torch.zeros_like(parameters[index])
    setup.tricks.load_state_dict(_to_tensors(checkpoint["tricks"]))
    setup.restore_bad_samples(checkpoint["bad_samples"])
    generators = [checkpoint["generators"], *checkpoint.get("other_generators", ())]
    if state.ranks.rank < len(generators):
        _restore_generators(generators[state.ranks.rank], state.device)


def _weights(models: Mapping[str, nn.Module]) -> dict[str, Weights]:
    return {name: _to_arrays(model.state_dict()) for name, model in models.items()}


def _capture_generators(device: torch.device) -> SavedGenerators:
    python, numpy = list(random.getstate()), np.random.get_state(legacy=False)
    return _to_arrays({"python": python, "numpy": numpy, **get_rng_states(device)})


def _restore_generators(saved: SavedGenerators, device: torch.device) -> None:
    random.setstate(tuple(saved["python"]))
    np.random.set_state(saved["numpy"])
    set_rng_states(_to_tensors(saved), device)


def _optimizer_order(state: TrainState, phase: Phase) -> list[int]:
    """For each parameter in the optimizer's order, its index among the models' parameters."""
    indices = {parameter: index for index, parameter in enumerate(state.parameters(phase))}
    groups = state.optimizers[phase.name].param_groups
    return [indices[parameter] for group in groups for parameter in group["params"]]


def _restore_optimizer(state: TrainState, phase: Phase, checkpoint: CheckpointState) -> None:
    slots = {index: slot for slot, index in enumerate(_optimizer_order(state, phase))}
    saved_order = checkpoint.get("optimizer_order", {}).get(phase.name, range(len(slots)))
    load_state(
        state.optimizers[phase.name],
        _to_tensors(checkpoint["optimizers"][phase.name]),
        [slots[index] for index in saved_order],
        checkpoint.get("optimizer_progress", {}).get(phase.name, ()),
    )


def _to_arrays(tree: object) -> Any:
    return _map_leaves(tree, Tensor, _to_array)


def _to_tensors(tree: object) -> Any:
    return _map_leaves(tree, np.ndarray, torch.from_numpy)


def _to_array(tensor: Tensor) -> np.ndarray:
    if tensor.dtype == torch.bfloat16:  # HDF5 has no such type; float32 holds it exactly.
        tensor = tensor.float()
    return tensor.detach().cpu().contiguous().numpy()


def _map_leaves(tree: object, kind: type, convert: Callable[[Any], object]) -> object:
    """A copy of nested dicts, lists and tuples, with each value of that `kind` converted."""
    if isinstance(tree, kind):
        return convert(tree)
    if isinstance(tree, dict):
        return {key: _map_leaves(value, kind, convert) for key, value in tree.items()}
    if isinstance(tree, list | tuple):
        return type(tree)(_map_leaves(item, kind, convert) for item in tree)
    return tree
