"""Captures everything that a resumed run needs, as arrays and JSON values, and puts it back."""

import random
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from torch import Tensor

from workbench_core.backend.engine.setup import Position, Setup
from workbench_core.backend.models.surgery import load_whole
from workbench_core.backend.probes.generators import get_states, set_states
from workbench_core.backend.tasks.base import Phase
from workbench_core.backend.training.state import TrainState


def capture(setup: Setup, position: Position) -> dict[str, Any] | None:
    """Every rank calls this, and rank 0 gets the state."""
    train_state = setup.train_state
    own = {"python": list(random.getstate()), "numpy": np.random.get_state(legacy=False)}
    generators = train_state.ranks.gather(
        _convert(own | get_states(train_state.device), Tensor, _to_array)
    )
    if not train_state.ranks.is_main:
        return None
    state = {
        "position": asdict(position),
        "models": {name: model.state_dict() for name, model in train_state.models.items()},
        "optimizers": {name: o.state_dict() for name, o in train_state.optimizers.items()},
        "optimizer_order": {phase.name: _order(train_state, phase) for phase in train_state.phases},
        "with_gradient": [i for i, p in enumerate(train_state.parameters()) if p.grad is not None],
        "tricks": setup.tricks.state_dict(),
        "bad_samples": setup.loader.bad,
        "generators": generators[0],
        "other_generators": generators[1:],
    }
    if train_state.result is not train_state.models:
        state["result"] = {name: model.state_dict() for name, model in train_state.result.items()}
    return _convert(state, Tensor, _to_array)


def restore(setup: Setup, saved: dict[str, Any]) -> None:
    train_state, state = setup.train_state, _convert(saved, np.ndarray, torch.from_numpy)
    for name, model in train_state.models.items():
        load_whole(model, state["models"][name])
    for phase in train_state.phases:
        # The groups and their rates are the experiment's, which a change may have altered.
        optimizer, places = (
            train_state.optimizers[phase.name],
            {n: i for i, n in enumerate(_order(train_state, phase))},
        )
        order = state.get("optimizer_order", {}).get(phase.name, range(len(places)))
        moments = {
            places[order[i]]: each for i, each in state["optimizers"][phase.name]["state"].items()
        }
        optimizer.load_state_dict(optimizer.state_dict() | {"state": moments})
        _match_layouts(optimizer)
    parameters = train_state.parameters()
    for parameter in (parameters[i] for i in state.get("with_gradient", ())):
        if parameter.requires_grad:  # Momentum moves a skipped layer whose gradient is 0, not None.
            parameter.grad = torch.zeros_like(parameter)
    setup.tricks.load_state_dict(state["tricks"])
    setup.loader.bad = state["bad_samples"]
    for own in [saved["generators"], *saved.get("other_generators", ())][train_state.ranks.rank :][
        :1
    ]:
        random.setstate(tuple(own["python"]))
        np.random.set_state(own["numpy"])
        set_states(_convert(own, np.ndarray, torch.from_numpy), train_state.device)


def _order(train_state: TrainState, phase: Phase) -> list[int]:
    """For each parameter as the optimizer counts them, its place among the models' own."""
    places = {parameter: place for place, parameter in enumerate(train_state.parameters(phase))}
    return [
        places[p]
        for group in train_state.optimizers[phase.name].param_groups
        for p in group["params"]
    ]


def _match_layouts(optimizer: torch.optim.Optimizer) -> None:
    """Fused kernels walk raw memory, so moments must be laid out like their weights."""
    for parameter, moments in optimizer.state.items():
        for key, moment in moments.items():
            if isinstance(moment, Tensor) and moment.ndim and moment.shape == parameter.shape:
                moments[key] = torch.empty_like(parameter).copy_(moment)


def _to_array(tensor: Tensor) -> np.ndarray:
    if tensor.dtype == torch.bfloat16:  # HDF5 has no such type; float32 holds it exactly.
        tensor = tensor.float()
    return tensor.detach().cpu().contiguous().numpy()


def _convert(tree: Any, kind: type, convert: Callable[[Any], Any]) -> Any:
    if isinstance(tree, kind):
        return convert(tree)
    if isinstance(tree, dict):
        return {key: _convert(value, kind, convert) for key, value in tree.items()}
    if isinstance(tree, list | tuple):
        return type(tree)(_convert(item, kind, convert) for item in tree)
    return tree
