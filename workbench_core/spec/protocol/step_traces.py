"""The requests that look inside training steps for a lesson's views: numbers, memory and time."""

from dataclasses import dataclass
from typing import Literal

from workbench_core.spec.protocol.base import ExperimentField, Model, Request

StepPart = Literal["forward", "backward", "update"]
OperationKind = Literal["matrix", "pooling", "other", "fused", "recomputed"]


class GradientRange(Model):
    """The sizes of the weights' gradients in the first step, beside what their type can hold."""

    number_format: str
    """The type that the passes compute in: `fp16`, `bf16` or `fp32`."""
    smallest: float
    """The type's smallest number above 0."""
    largest: float
    scale: float
    """What the loss is multiplied by before the backward pass."""
    edges: list[float]
    """The edges of the histogram's bins, as powers of ten."""
    shares: list[float]
    """The share of the gradients in each bin. They are computed in fp32, and then scaled."""
    lost: float
    """The share of those gradients that come out as exactly 0 in the run's own type."""


@dataclass(frozen=True)
class GradientRangeRequest(Request[GradientRange]):
    """Asks for the first step's gradients, both in fp32 and as the run computes them."""

    experiment: ExperimentField


class MemoryStretch(Model):
    """The bytes of all tensors at the start of a part of a step, and after each change in it."""

    part: StepPart
    held: list[int]


@dataclass(frozen=True)
class StepMemoryRequest(Request[list[MemoryStretch]]):
    """Asks for every allocation and release of one step, after a warm-up."""

    experiment: ExperimentField


class Span(Model):
    """A stretch of time, in seconds from the start of its trace."""

    start: float
    end: float


class Operation(Span):
    """One of PyTorch's operators, or a stretch of compiled code between two of them."""

    name: str
    kind: OperationKind


class PartSpan(Span):
    """When a part of a step ran."""

    part: StepPart


class StepOperations(Model):
    """The forward and backward passes of one step, as PyTorch's profiler saw them."""

    parts: list[PartSpan]
    operations: list[Operation]


@dataclass(frozen=True)
class StepOperationsRequest(Request[StepOperations]):
    """Asks for the operations of the quickest of a few steps, after a warm-up."""

    experiment: ExperimentField


class Read(Span):
    """The reading and decoding of one sample."""

    worker: int
    """The process or thread that read it, counted from 1. The training process itself is 0."""
    batch: int
    """The step that the sample was read for, counted from 0 over all the epochs."""


class LoaderTimeline(Model):
    """When each sample was read, and when each batch was trained on, in the first epochs."""

    workers: int
    reads: list[Read]
    steps: list[Span]
    """Between two steps, the training process was reading or waiting for its batch."""
    epoch_starts: list[float]


@dataclass(frozen=True)
class LoaderTimelineRequest(Request[LoaderTimeline]):
    """Asks for the start of training to be repeated, with a clock on every read and every step."""

    experiment: ExperimentField
