"""Follows the memory of all tensors through one training step."""

from torch.profiler import ProfilerActivity, profile

from workbench_core.backend.demonstrations.rehearsal import (
    PART_ENDS,
    first_batches,
    mark_parts,
    warmed_up,
)
from workbench_core.backend.engine.setup import Setup
from workbench_core.spec.protocol.step_traces import MemoryStretch


def trace_memory(setup: Setup) -> list[MemoryStretch]:
    """It counts as a trial does, so its highest point is the measure `memory`."""
    batches = first_batches(setup)
    stepper = warmed_up(setup, batches)
    mark_parts(setup)
    held = [stepper.held_before_step(batches)]
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as trace:
        stepper.take_step(batches)
    assert trace.profiler is not None and trace.profiler.kineto_results is not None
    device = setup.train_state.device.type.upper()
    stretches = []
    for event in sorted(trace.profiler.kineto_results.events(), key=lambda each: each.start_ns()):
        if event.name() == "[memory]" and event.device_type().name == device:
            held.append(held[-1] + event.nbytes())  # A release has a negative size.
        elif event.name() in PART_ENDS:
            stretches.append(MemoryStretch(part=PART_ENDS[event.name()], held=held))
            held = [held[-1]]
    return stretches
