"""The loaders' interface, and the last steps that they share: device, augmentation and floats."""

import os
from abc import ABC, abstractmethod
from collections.abc import Collection, Generator, Sequence

import numpy as np
import psutil
import torch
from torch import Tensor

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.data.dataset import SplitDataset
from workbench_core.backend.data.loaders.buffers import BufferPool
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.data.problems import BadSample

Batches = Generator[MicroBatch, None, None]
Failures = dict[int, str]
"""Why each of some samples could not be read, by the sample's index."""
_MOST_AUTO_WORKERS = 16


def usable_cores() -> int:
    """The number of cores that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return psutil.cpu_count() or 1


def _cores_of_rank() -> int:
    return max(usable_cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)), 1)


def count_workers(dataset: SplitDataset) -> int:
    """How many threads or processes read the samples for this rank."""
    workers = dataset.options.workers
    return min(_cores_of_rank(), _MOST_AUTO_WORKERS) if workers == "auto" else workers


class Loader(ABC):
    """Turns arrays of sample indices into batches on the device. It leaves out unreadable ones."""

    def __init__(
        self, preprocessing: Preprocessing, device: torch.device, layout: torch.memory_format
    ) -> None:
        self.preprocessing = preprocessing
        self.dataset = preprocessing.dataset
        self.options = self.dataset.options
        self.device = device
        self.bad: Failures = {}
        """The samples that have been left out so far."""
        self.notes: list[str] = []
        """How the loader works on this data, for the run's record."""
        self.warnings: list[str] = []
        self.choices = dict(self.dataset.listing.choices)
        """The value chosen for each `auto` that affects the pixels, by its experiment key."""
        self.workers = count_workers(self.dataset)
        if self.workers > (cores := _cores_of_rank()):
            self.warnings.append(
                f"{self.workers} loader workers share {cores} cores, which is usually slower. "
                "Lower data.workers."
            )
        self.pinned = self.options.pin_memory and device.type == "cuda"
        self._non_blocking = self.options.non_blocking and device.type == "cuda"
        self._channels_last = layout == torch.channels_last and len(self.dataset.shape) == 3
        self._floats = BufferPool()
        self._write = self.dataset.inputs.batch_writer(preprocessing.scaling, self.empty_inputs(1))

    @staticmethod
    def held_ahead(dataset: SplitDataset, device: torch.device) -> tuple[int, torch.dtype]:
        """How many later batches it is sure to hold in the machine's memory, and their type."""
        return 0, dataset.inputs.stored_dtype

    @abstractmethod
    def load(self, batches: Sequence[np.ndarray], epoch: int | None = None) -> Batches:
        """Yields a micro-batch for each array of indices. With no epoch, nothing is augmented."""

    @abstractmethod
    def close(self) -> None:
        """Ends the loader's threads and processes."""

    def finish(
        self,
        stacked: Tensor,
        samples: np.ndarray,
        failures: Failures,
        epoch: int | None,
        done: Collection[int] = (),
    ) -> MicroBatch:
        """Makes a micro-batch from stacked samples that have the model's size.

        `done` has the positions of the augmentations that the loader has done itself.
        """
        stacked, samples = self.drop_failures(failures, stacked, samples)
        stacked = stacked.to(self.device, non_blocking=self._non_blocking)
        inputs = self.empty_inputs(len(samples))
        if len(samples):
            self.convert(stacked, inputs, samples, epoch, done)
        return self.add_targets(inputs, samples, epoch)

    def drop_failures(
        self, failures: Failures, rows: Tensor, samples: np.ndarray
    ) -> tuple[Tensor, np.ndarray]:
        """Records the failures, and returns the rows and the indices of the other samples."""
        if not failures:
            return rows, samples
        self.bad |= failures
        readable = np.flatnonzero(~np.isin(samples, list(failures)))
        for new_row, old_row in enumerate(readable.tolist()):  # In place, to keep the layout.
            rows[new_row] = rows[old_row]
        return rows[: len(readable)], samples[readable]

    def convert(
        self,
        stacked: Tensor,
        inputs: Tensor,
        samples: np.ndarray,
        epoch: int | None,
        done: Collection[int] = (),
    ) -> None:
        """Augments `stacked` in place, and writes it to `inputs` as normalised floats."""
        batch = self.dataset.inputs.in_model_order(stacked)
        self.preprocessing.augmentation.apply(batch, samples, epoch, done)
        self._write(batch, inputs)

    def add_targets(
        self, inputs: Tensor, samples: np.ndarray, epoch: int | None = None
    ) -> MicroBatch:
        """Pairs finished inputs with their targets, which follow the epoch's augmentation."""
        targets = self.dataset.targets
        if targets.may_be_unreadable:
            inputs, samples = self.drop_failures(self._unreadable_targets(samples), inputs, samples)
        transforms = []
        if targets.spatial and len(samples):
            transforms = self.preprocessing.augmentation.transforms(samples, epoch)
        batch = targets.batch(inputs, samples, transforms)
        if isinstance(batch.get("targets"), Tensor):
            batch["targets"] = batch["targets"].to(self.device, non_blocking=self._non_blocking)
        return MicroBatch(batch, len(samples), samples)

    def _unreadable_targets(self, samples: np.ndarray) -> Failures:
        failures = {}
        for index in samples.tolist():
            try:
                self.dataset.targets.classes_in(index)
            except BadSample as error:
                failures[index] = str(error)
        return failures

    def empty_inputs(self, count: int) -> Tensor:
        """An uninitialised batch of floats, on the device and in the model's memory layout."""
        shape = self.dataset.shape
        if self._channels_last:
            return self._empty((count, *shape[1:], shape[0])).permute(0, 3, 1, 2)
        return self._empty((count, *shape))

    def _empty(self, shape: tuple[int, ...]) -> Tensor:
        dtype = self.dataset.inputs.batch_dtype
        if self.device.type == "cpu":
            return self._floats.take(shape, dtype)
        return torch.empty(shape, dtype=dtype, device=self.device)
