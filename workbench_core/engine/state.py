"""Captures everything that a resumed run needs, as arrays and JSON values, and puts it back."""

import random
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from workbench_core.engine.setup import Setup
from workbench_core.graph.surgery import load_whole
from workbench_core.probes.generators import get_states, set_states


@dataclass
class Position:
    step: int = 0
    epoch: int = 0
    consumed: int = 0
    """Samples of this epoch's global order that are behind us."""


def capture(setup: Setup, position: Position) -> dict[str, Any] | None:
    """Every rank calls this, and rank 0 gets the state."""
    rig = setup.rig
    own = {"python": list(random.getstate()), "numpy": np.random.get_state(legacy=False)}
    generators = rig.ranks.gather(_convert(own | get_states(rig.device), Tensor, _to_array))
    if not rig.ranks.leads:
        return None
    state = {
        "position": asdict(position),
        "models": {name: model.state_dict() for name, model in rig.models.items()},
        "optimizers": {name: o.state_dict() for name, o in rig.optimizers.items()},
        "tricks": setup.tricks.state_dict(),
        "bad_samples": setup.loader.bad,
        "generators": generators[0],
        "other_generators": generators[1:],
    }
    if rig.result is not rig.models:
        state["result"] = {name: model.state_dict() for name, model in rig.result.items()}
    return _convert(state, Tensor, _to_array)


def restore(setup: Setup, saved: dict[str, Any]) -> Position:
    rig, state = setup.rig, _convert(saved, np.ndarray, torch.from_numpy)
    for name, model in rig.models.items():
        load_whole(model, state["models"][name])
    for name, optimizer in rig.optimizers.items():
        optimizer.load_state_dict(state["optimizers"][name])
        _match_layouts(optimizer)
    setup.tricks.load_state_dict(state["tricks"])
    setup.loader.bad = state["bad_samples"]
    for own in [saved["generators"], *saved.get("other_generators", ())][rig.ranks.rank :][:1]:
        random.setstate(tuple(own["python"]))
        np.random.set_state(own["numpy"])
        set_states(_convert(own, np.ndarray, torch.from_numpy), rig.device)
    return Position(**state["position"])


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
