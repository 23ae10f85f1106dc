"""Lists the operations of one training step with their times, from PyTorch's profiler."""

from collections.abc import Iterator

import torch
from torch.autograd.profiler_util import FunctionEvent
from torch.profiler import ProfilerActivity, profile

from workbench_core.backend.demonstrations.rehearsal import (
    PART_ENDS,
    first_batches,
    mark_parts,
    warmed_up,
)
from workbench_core.backend.engine.setup import Setup
from workbench_core.spec.protocol.step_traces import (
    Operation,
    OperationKind,
    PartSpan,
    StepOperations,
)

_REPEATS = 5
_OPERATOR = "aten::"
_COMPILED_GRAPH = "## Call CompiledFxGraph"
_BACKWARD_NODE = "autograd::engine::evaluate_function"
_MATRIX_PRODUCTS = ("linear", "matmul", "mm", "addmm", "bmm", "baddbmm", "einsum")
_SHORTEST_KERNEL_SECONDS = 50e-6
"""A shorter gap between the operators of a compiled graph is only the cost of calling them."""


def trace_operations(setup: Setup) -> StepOperations:
    """Other programs can only slow a step down, so the quickest of a few is returned."""
    batches = first_batches(setup)
    stepper = warmed_up(setup, batches)
    mark_parts(setup)
    traces = []
    for _ in range(_REPEATS):
        with profile(activities=[ProfilerActivity.CPU]) as trace:
            stepper.take_step(batches)
        traces.append(_passes_in(list(trace.events() or ())))
    return min(traces, key=lambda each: each.parts[-1].end)


def _passes_in(events: list[FunctionEvent]) -> StepOperations:
    """Everything up to the end of the last backward pass."""
    events.sort(key=lambda event: event.time_range.start)
    origin = events[0].time_range.start

    def seconds(microseconds: float) -> float:
        return (microseconds - origin) / 1e6

    parts: list[PartSpan] = []
    operations = []
    for event in events:
        start, end = seconds(event.time_range.start), seconds(event.time_range.end)
        if event.name in PART_ENDS:
            began = parts[-1].end if parts else 0.0
            parts.append(PartSpan(start=began, end=start, part=PART_ENDS[event.name]))
        elif _is_outermost_operator(event) and _computes(event.name):
            operations.append(Operation(start=start, end=end, name=event.name, kind=_kind(event)))
    for event in events:
        if event.name.startswith(_COMPILED_GRAPH):
            start, end = seconds(event.time_range.start), seconds(event.time_range.end)
            operations += list(_fused_kernels(start, end, operations))
    if parts[-1].part == "update":
        parts.pop()
    in_passes = [each for each in operations if each.start < parts[-1].end]
    return StepOperations(parts=parts, operations=sorted(in_passes, key=lambda each: each.start))


def _callers(event: FunctionEvent) -> Iterator[str]:
    caller = event.cpu_parent
    while caller is not None:
        yield caller.name
        caller = caller.cpu_parent


def _is_outermost_operator(event: FunctionEvent) -> bool:
    is_inner = any(name.startswith(_OPERATOR) for name in _callers(event))
    return event.name.startswith(_OPERATOR) and not is_inner


def _computes(name: str) -> bool:
    """Whether an operator does more than to make a view or to reserve memory."""
    name = name.removeprefix(_OPERATOR)
    if name.startswith("empty"):
        return False
    if name in ("to", "contiguous", "reshape", "flatten"):  # These are views only at times.
        return True
    operator = getattr(torch.ops.aten, name, None)
    if operator is None:
        return True
    return not any(getattr(operator, each).is_view for each in operator.overloads())


def _kind(event: FunctionEvent) -> OperationKind:
    name = event.name.removeprefix(_OPERATOR)
    # Only operators that autograd records have a sequence number, and backward ones are not.
    if event.sequence_nr >= 0 and any(each.startswith(_BACKWARD_NODE) for each in _callers(event)):
        return "recomputed"
    if name in _MATRIX_PRODUCTS or "conv" in name:
        return "matrix"
    return "pooling" if "pool" in name else "other"


def _fused_kernels(start: float, end: float, operations: list[Operation]) -> Iterator[Operation]:
    """The profiler cannot see generated kernels. They fill a graph's time between its operators."""
    inside = [each for each in operations if start <= each.start < end]
    gap_starts = [start, *(each.end for each in inside)]
    gap_ends = [*(each.start for each in inside), end]
    for gap_start, gap_end in zip(gap_starts, gap_ends, strict=True):
        if gap_end - gap_start >= _SHORTEST_KERNEL_SECONDS:
            yield Operation(start=gap_start, end=gap_end, name="compiled code", kind="fused")
