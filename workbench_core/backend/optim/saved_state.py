"""Carries an optimizer's state into a new one, whose groups and rates may be different."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

_FROM_THE_EXPERIMENT = ("params", "lr", "weight_decay")
_STORABLE = (Tensor, int, float, str, list, tuple, type(None))


def storable_state(optimizer: Optimizer) -> dict[str, Any]:
    """Its `state_dict`, without settings that a run file cannot hold, such as a dtype."""
    saved = optimizer.state_dict()
    groups = [
        {key: value for key, value in group.items() if isinstance(value, _STORABLE)}
        for group in saved["param_groups"]
    ]
    return saved | {"param_groups": groups}


def keys_of_progress(optimizer: Optimizer) -> list[str]:
    """What the optimizer itself keeps in its groups, such as a count of steps."""
    keys = []
    for group in optimizer.param_groups:
        for key, value in group.items():
            if key in _FROM_THE_EXPERIMENT:
                continue
            is_new = key not in optimizer.defaults
            if is_new or isinstance(value, Tensor) or value != optimizer.defaults[key]:
                keys.append(key)
    return sorted(set(keys))


def load_state(
    optimizer: Optimizer, saved: Mapping[str, Any], slots: Sequence[int], progress: Sequence[str]
) -> None:
    """Load a `state_dict`, but of its groups only the keys in `progress`.

    The groups and their rates come from the experiment, which may have changed since. `slots`
    says where each saved parameter now stands in the optimizer's order.
    """
    state = {
        slots[key] if isinstance(key, int) else key: each for key, each in saved["state"].items()
    }
    saved_groups = {slots[slot]: each for each in saved["param_groups"] for slot in each["params"]}
    groups = optimizer.state_dict()["param_groups"]
    for group in groups:
        saved_group = saved_groups[group["params"][0]]
        group |= {key: copy.deepcopy(saved_group[key]) for key in progress if key in saved_group}
    optimizer.load_state_dict({**saved, "state": state, "param_groups": groups})
    _match_memory_formats(optimizer)


def _match_memory_formats(optimizer: Optimizer) -> None:
    """Fused kernels walk raw memory, so each state tensor must be laid out like its parameter."""
    for parameter, tensors in optimizer.state.items():
        if not isinstance(parameter, Tensor):
            continue
        for key, value in tensors.items():
            if isinstance(value, Tensor) and value.ndim and value.shape == parameter.shape:
                tensors[key] = torch.empty_like(parameter, dtype=value.dtype).copy_(value)
