"""Counts the bytes that tensors take. Unlike a process's memory, the counts are repeatable."""

from collections.abc import Callable, Iterable
from itertools import accumulate

import torch
from torch import Tensor
from torch.profiler import ProfilerActivity, profile


def held_bytes(tensors: Iterable[object]) -> int:
    """The size of the distinct storages behind the tensors. Other values are ignored."""
    storages = (tensor.untyped_storage() for tensor in tensors if isinstance(tensor, Tensor))
    return sum({storage.data_ptr(): storage.nbytes() for storage in storages}.values())


def saved_bytes(forward: Callable[[], object], weights: Iterable[Tensor]) -> int:
    """The bytes that autograd keeps for the backward pass of `forward()`, besides the weights."""
    known = list(weights)
    saved = []

    def keep(tensor: Tensor) -> None:
        saved.append(tensor.detach())

    with torch.autograd.graph.saved_tensors_hooks(keep, lambda _: torch.empty(0)):
        forward()
    return held_bytes([*saved, *known]) - held_bytes(known)


def peak_bytes(work: Callable[[], object], device: torch.device) -> int:
    """The most bytes that `work()` holds at once, beyond what was allocated before it."""
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        work()
        return torch.cuda.max_memory_allocated(device) - before
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as trace:
        work()
    assert trace.profiler is not None and trace.profiler.kineto_results is not None
    events = [each for each in trace.profiler.kineto_results.events() if each.name() == "[memory]"]
    events.sort(key=lambda event: event.start_ns())
    # Each event is an allocation or, with a negative size, a release.
    return max(accumulate(event.nbytes() for event in events), default=0)
