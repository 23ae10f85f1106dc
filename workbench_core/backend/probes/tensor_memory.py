"""Counts the bytes that tensors take. Unlike a process's memory, these repeat exactly."""

from collections.abc import Callable, Iterable
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor
from torch.profiler import ProfilerActivity, profile


def held_bytes(tensors: Iterable[Any]) -> int:
    """Of the distinct storages behind them; whatever is no tensor counts as nothing."""
    storages = (tensor.untyped_storage() for tensor in tensors if isinstance(tensor, Tensor))
    return sum({storage.data_ptr(): storage.nbytes() for storage in storages}.values())


def saved_bytes(forward: Callable[[], object], weights: Iterable[Tensor]) -> int:
    """What autograd keeps for the backward pass of `forward()`, besides the weights."""
    known, saved = list(weights), []

    def keep(tensor: Tensor) -> None:
        saved.append(tensor.detach())

    with torch.autograd.graph.saved_tensors_hooks(keep, lambda _: torch.empty(0)):
        forward()
    return held_bytes([*saved, *known]) - held_bytes(known)


def peak_bytes(work: Callable[[], object], device: torch.device) -> int:
    """The most that `work()` holds at once, beyond what was allocated before it."""
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        work()
        return torch.cuda.max_memory_allocated(device) - before
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as trace:
        work()
    assert trace.profiler is not None and trace.profiler.kineto_results is not None
    events = [e for e in trace.profiler.kineto_results.events() if e.name() == "[memory]"]
    changes = (event.nbytes() for event in sorted(events, key=lambda event: event.start_ns()))
    return max(accumulate(changes), default=0)
