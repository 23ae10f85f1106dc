"""Takes an experiment's first steps again, outside any run, so that a probe can look inside."""

import gc
from collections.abc import Callable
from contextlib import closing
from typing import TypeVar, get_args

import torch
from torch.profiler import record_function

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.engine.failures import explain
from workbench_core.backend.engine.recorder import NullRecorder
from workbench_core.backend.engine.setup import Setup, assemble
from workbench_core.backend.engine.trial import WARM_UP_STEPS, Stepper
from workbench_core.backend.probes.timing import StepTimer
from workbench_core.backend.training.ranks import Ranks
from workbench_core.errors import InputError
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.base import ignore_progress
from workbench_core.spec.protocol.step_traces import StepPart

ResultT = TypeVar("ResultT")

PART_ENDS: dict[str, StepPart] = {f"end of {part}": part for part in get_args(StepPart)}
"""The names of the profiler's events that `mark_parts` adds, and the part that each one ends."""


def rehearse(experiment: Experiment, probe: Callable[[Setup], ResultT]) -> ResultT:
    """Builds everything as the run did, with the same initial weights, and hands it to `probe`."""
    if experiment.is_distributed:
        raise InputError("This view cannot look inside a run that has several ranks.")
    try:
        with closing(assemble(experiment, NullRecorder(), ignore_progress, Ranks())) as setup:
            return probe(setup)
    except Exception as error:
        failure = explain(error, experiment)
    finally:
        if torch.cuda.is_initialized():  # The other arm may be given this GPU next.
            gc.collect()
            torch.cuda.empty_cache()
    raise failure


def first_batches(setup: Setup) -> list[MicroBatch]:
    """The micro-batches of the run's first step."""
    samples = setup.train_state.sample_order(0)[: setup.batch_plan.effective_batch]
    (batches,) = Stepper(setup).load([samples], epoch=0)
    return batches


def warmed_up(setup: Setup, batches: list[MicroBatch]) -> Stepper:
    """A stepper whose first steps are over, in which tricks compile and optimizers allocate."""
    stepper = Stepper(setup)
    for _ in range(WARM_UP_STEPS):
        stepper.take_step(batches)
    return stepper


def mark_parts(setup: Setup) -> None:
    """From now on, each part of a step ends with one of `PART_ENDS` in the profiler's trace."""
    setup.train_state.timer = _MarkingTimer(setup.train_state.device)


class _MarkingTimer(StepTimer):
    def mark(self, part: str | None) -> None:
        if part is not None:
            with record_function(f"end of {part}"):
                pass
