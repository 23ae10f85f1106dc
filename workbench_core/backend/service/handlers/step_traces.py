"""Answers the requests that look inside training steps for a lesson's views."""

from workbench_core.backend.demonstrations.gradient_range import measure_gradient_range
from workbench_core.backend.demonstrations.loader_timeline import trace_loader
from workbench_core.backend.demonstrations.rehearsal import rehearse
from workbench_core.backend.demonstrations.step_memory import trace_memory
from workbench_core.backend.demonstrations.step_operations import trace_operations
from workbench_core.backend.service.registry import handles
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.step_traces import (
    GradientRange,
    GradientRangeRequest,
    LoaderTimeline,
    LoaderTimelineRequest,
    MemoryStretch,
    StepMemoryRequest,
    StepOperations,
    StepOperationsRequest,
)


@handles(GradientRangeRequest)
def gradient_range(request: GradientRangeRequest, progress: Progress) -> GradientRange:
    return rehearse(request.experiment, measure_gradient_range)


@handles(StepMemoryRequest)
def step_memory(request: StepMemoryRequest, progress: Progress) -> list[MemoryStretch]:
    return rehearse(request.experiment, trace_memory)


@handles(StepOperationsRequest)
def step_operations(request: StepOperationsRequest, progress: Progress) -> StepOperations:
    return rehearse(request.experiment, trace_operations)


@handles(LoaderTimelineRequest)
def loader_timeline(request: LoaderTimelineRequest, progress: Progress) -> LoaderTimeline:
    return rehearse(request.experiment, trace_loader)
