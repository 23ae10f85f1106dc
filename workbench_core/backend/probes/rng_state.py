"""Reads and sets the state of torch's random generators, on the CPU and on the run's device."""

import torch
from torch import Tensor


def get_rng_states(device: torch.device) -> dict[str, Tensor]:
    """The CPU generator's state as `torch`, and an accelerator's as `device`."""
    states = {"torch": torch.get_rng_state()}
    if device.type != "cpu":
        states["device"] = torch.get_device_module(device).get_rng_state(device)
    return states


def set_rng_states(states: dict[str, Tensor], device: torch.device) -> None:
    torch.set_rng_state(states["torch"])
    if device.type == "cpu" or "device" not in states:
        return
    module = torch.get_device_module(device)
    # A run that resumes on another kind of device has a state that this generator cannot take.
    if states["device"].shape == module.get_rng_state(device).shape:
        module.set_rng_state(states["device"], device)
