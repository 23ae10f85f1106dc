"""Refuses a batch size and an image size that cannot fit in memory, before any is spent.

Only what a step is sure to hold counts towards a refusal, so that no setting that would run is
refused. The sizes that the refusal suggests leave room for everything else.
"""

import math
import os
from dataclasses import dataclass, replace

import torch

from workbench_core.backend.data.dataset import SplitDataset
from workbench_core.backend.data.loaders.choice import loader_class
from workbench_core.backend.data.memory import Memory, host_memory, memory_of
from workbench_core.errors import InputError
from workbench_core.spec.experiment.formatting import describe_bytes
from workbench_core.spec.experiment.remedies import OUT_OF_MEMORY

_SHARE_SUGGESTED = 0.7
"""A suggested size is expected to fill at most this share of the memory."""
_SIDE_STEP = 32
"""Suggested sides are multiples of this, which suit the strides of most models."""


@dataclass(frozen=True)
class ModelBytes:
    """The memory that a model takes in a training step, apart from its inputs."""

    weights: float = 0
    per_sample: float = 0
    flattened_weights: float = 0
    """Further weights, which take in a whole flattened image and so shrink with it."""


@dataclass(frozen=True)
class StepMemory:
    """What one process holds during a training step."""

    dataset: SplitDataset
    loader: str
    device: torch.device
    batch_size: int
    micro_batches: int = 1
    ranks: int = 1
    at_least: ModelBytes = ModelBytes()
    """What the model is sure to take."""
    at_most: ModelBytes = ModelBytes()
    """A generous estimate of what it takes, with gradients and the optimizer's state."""

    def check(self) -> None:
        """Raises `InputError` if the step cannot fit."""
        for memory, need in self.needs(self.at_least).items():
            if need > memory.total + memory.swap:
                raise InputError(self._refusal(memory, need), "train.batch_size")

    def needs(self, model: ModelBytes, pixel_share: float = 1) -> dict[Memory, float]:
        """The bytes needed in each memory, if samples had that share of their present size."""
        dataset = self.dataset
        per_epoch = math.ceil(len(dataset.train) / self.ranks)
        batch = min(self.batch_size, per_epoch)
        per_step = min(self.batch_size * self.micro_batches, per_epoch)
        values = math.prod(dataset.shape) * pixel_share
        on_device = (
            model.weights
            + (model.flattened_weights + batch * model.per_sample) * pixel_share
            + per_step * values * dataset.inputs.batch_dtype.itemsize
        )
        batches, dtype = loader_class(self.loader).held_ahead(dataset, self.device)
        on_host = min(batches * batch, per_epoch - per_step) * values * dtype.itemsize
        host, device = host_memory(), memory_of(self.device)
        processes = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        if device == host:
            return {host: processes * (on_device + on_host)}
        return {device: on_device, host: processes * on_host}

    def _refusal(self, memory: Memory, need: float) -> str:
        inputs = self.dataset.inputs
        samples = inputs.noun
        if inputs.are_images:
            samples += f" {inputs.shape[1]} pixels high and {inputs.shape[2]} wide"
        swap = f", and {describe_bytes(memory.swap)} of swap" if memory.swap else ""
        return (
            f"Batches of {min(self.batch_size, len(self.dataset.train)):,} {samples} would run "
            f"{OUT_OF_MEMORY}: a step needs at least {describe_bytes(need)}, and {memory.owner} "
            f"has {describe_bytes(memory.total)}{swap}. {self._advice()}"
        )

    def _advice(self) -> str:
        fixes = []
        if batch_size := self._batch_size_that_fits():
            fixes.append(f"train.batch_size to {batch_size}")
        if image_size := self._image_size_that_fits():
            fixes.append(f"data.image_size to {image_size}")
        if fixes:
            return f"Set {', or '.join(fixes)}."
        if self.dataset.inputs.are_images:
            return "Lower both train.batch_size and data.image_size, or shrink the model."
        return "Lower train.batch_size, and shrink the samples or the model."

    def _batch_size_that_fits(self) -> int | None:
        """A power of two from 2 on, since BatchNorm cannot train on one sample."""
        for power in range(self.batch_size.bit_length() - 1, 0, -1):
            if replace(self, batch_size=2**power)._fits_with_room():
                return 2**power
        return None

    def _image_size_that_fits(self) -> int | list[int] | None:
        """It has about the present proportions."""
        if not self.dataset.inputs.are_images:
            return None
        _, height, width = self.dataset.shape
        longest = max(height, width)
        for steps in range(longest // _SIDE_STEP, 0, -1):
            size = [_SIDE_STEP * max(round(steps * side / longest), 1) for side in (height, width)]
            if self._fits_with_room(math.prod(size) / (height * width)):
                return size[0] if height == width else size
        return None

    def _fits_with_room(self, pixel_share: float = 1) -> bool:
        needs = self.needs(self.at_most, pixel_share)
        return all(need <= _SHARE_SUGGESTED * memory.total for memory, need in needs.items())
