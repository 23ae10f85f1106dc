"""The loaders' interface, and the steps that they share: device, targets, augmentation, floats."""

import os
from abc import ABC, abstractmethod
from collections.abc import Collection, Generator, Sequence
from contextlib import closing

import numpy as np
import psutil
import torch
from torch import Tensor

from workbench_core.backend.data.affine import Transforms
from workbench_core.backend.data.batch import MicroBatch, RowType
from workbench_core.backend.data.dataset import SplitDataset
from workbench_core.backend.data.loaders.buffers import BufferPool
from workbench_core.backend.data.loaders.copier import Copier
from workbench_core.backend.data.loaders.device_table import DeviceTable
from workbench_core.backend.data.loaders.rows import Failures, Rows, RowStream
from workbench_core.backend.data.loaders.target_reader import TargetReader
from workbench_core.backend.data.preprocessing import Preprocessing

Batches = Generator[MicroBatch, None, None]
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
    """Turns arrays of sample indices into batches on the device. It leaves out unreadable ones.

    A subclass reads the inputs. They and the targets reach the device separately, each by a copy
    or from a `DeviceTable`, and are joined and augmented there.
    """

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
        self.placement = ""
        """Whether the data lives on the GPU, and why. It is empty if that is no question."""
        # Each has a stream of its own, so that waiting for one copy never waits for a later one.
        self._input_copier = Copier(device, self.options)
        self._target_copier = Copier(device, self.options)
        self.pinned = self._input_copier.pinned
        self._input_table: DeviceTable | None = None
        self._target_table: DeviceTable | None = None
        targets = self.dataset.targets
        self._target_reader: TargetReader | None = None
        if targets.may_be_unreadable and not self.dataset.inputs.are_untouched:
            self._target_reader = TargetReader(preprocessing, self.workers, device, self.pinned)
        self._moves_targets_on_gpu = device.type == "cuda" and targets.row_type() is not None
        self._channels_last = layout == torch.channels_last and len(self.dataset.shape) == 3
        self._lengths = self.dataset.store.lengths()
        self._floats = BufferPool()
        self._write = self.dataset.inputs.batch_writer(preprocessing.scaling, self.empty_inputs(1))

    @staticmethod
    def held_ahead(dataset: SplitDataset, device: torch.device) -> tuple[int, torch.dtype]:
        """How many later batches it is sure to hold in the machine's memory, and their type."""
        return 0, dataset.inputs.stored_dtype

    @abstractmethod
    def read(self, batches: Sequence[np.ndarray], epoch: int | None) -> RowStream:
        """Yields the inputs of each array of indices, stacked and at the model's size."""

    def stacked(self) -> np.ndarray | None:
        """The inputs of all the samples, if they are in memory at the model's size."""
        return None

    def close(self) -> None:
        """Ends the loader's threads and processes, and frees the data on the device."""
        if self._target_reader is not None:
            self._target_reader.close()
        self._input_table = self._target_table = None

    @property
    def is_on_device(self) -> bool:
        """Whether the data lives on the device."""
        return self._input_table is not None

    def keep_on_device(self) -> None:
        """Makes the data live on the GPU. `read` must give the same rows in every epoch."""
        inputs, targets = self.dataset.inputs, self.dataset.targets
        row = RowType(inputs.stored_shape, inputs.stored_dtype)
        input_table = self._table(row, self.stacked())
        if target_row := targets.row_type():
            self._target_table = self._table(target_row, targets.stacked())
        self._input_table = input_table

    def _table(self, row: RowType, stacked: np.ndarray | None) -> DeviceTable:
        table = DeviceTable(self.dataset, row, self._input_copier)
        if stacked is not None:
            table.fill(stacked)
        return table

    def load(self, batches: Sequence[np.ndarray], epoch: int | None = None) -> Batches:
        """Yields a micro-batch for each array of indices. With no epoch, nothing is augmented."""
        with (
            closing(self._inputs_on_device(batches, epoch)) as inputs,
            closing(self._targets_on_device(batches, epoch)) as targets,
        ):
            for rows in inputs:
                yield self._micro_batch(rows, next(targets, None), epoch)

    def _inputs_on_device(self, batches: Sequence[np.ndarray], epoch: int | None) -> RowStream:
        def read(wanted: Sequence[np.ndarray]) -> RowStream:
            return self._input_copier.copy_each(self.read(wanted, epoch))

        if self._input_table is None:
            return read(batches)
        return self._input_table.gather(batches, read)

    def _targets_on_device(self, batches: Sequence[np.ndarray], epoch: int | None) -> RowStream:
        """It yields nothing if the targets are left to `Targets.pair`."""

        def read(wanted: Sequence[np.ndarray]) -> RowStream:
            if self._target_reader is not None:
                on_host = self._target_reader.read(
                    wanted, None if self._moves_targets_on_gpu else epoch
                )
                yield from self._target_copier.copy_each(on_host)

        if self._target_table is None:
            return read(batches)
        return self._target_table.gather(batches, read)

    def _micro_batch(self, inputs: Rows, targets: Rows | None, epoch: int | None) -> MicroBatch:
        """Leaves out the samples that could not be read, and finishes the others."""
        failures = inputs.failures if targets is None else targets.failures | inputs.failures
        self.bad |= failures
        inputs = inputs.without(failures)
        samples = inputs.samples
        if not len(samples):
            return self.paired(self.empty_inputs(0), samples)
        floats = inputs.values
        if not inputs.is_finished:
            floats = self.empty_inputs(len(samples))
            self.convert(inputs.values, floats, samples, epoch, inputs.done)
        if self._lengths is not None:  # They are on the host, so this does not wait for a GPU.
            longest = int(self._lengths[samples].max())
            floats = floats[:, :longest].clone(memory_format=torch.contiguous_format)
        if targets is None:
            return self.paired(floats, samples, epoch)
        transforms = self._transforms(samples, epoch) if self._moves_targets_on_gpu else []
        finished = self.dataset.targets.finish(targets.without(failures).values, transforms)
        return self.joined(floats, finished, samples)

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

    def paired(self, inputs: Tensor, samples: np.ndarray, epoch: int | None = None) -> MicroBatch:
        """Finished inputs with the targets that `Targets.pair` makes for them."""
        targets = self.dataset.targets.in_epoch(epoch or 0)
        batch = targets.batch(inputs, samples, self._transforms(samples, epoch))
        if isinstance(batch.get("targets"), Tensor):
            batch["targets"] = self._target_copier.copy(batch["targets"])
        return MicroBatch(batch, len(samples), samples)

    def joined(self, inputs: object, targets: object, samples: np.ndarray) -> MicroBatch:
        """Finished inputs with finished targets, as `Targets.batch` would give them."""
        batch = {"inputs": inputs, "targets": targets}
        if not self.dataset.targets.one_class_each:
            batch["samples"] = torch.tensor(samples)
        return MicroBatch(batch, len(samples), samples)

    def _transforms(self, samples: np.ndarray, epoch: int | None) -> Transforms:
        if self.dataset.targets.spatial and len(samples):
            return self.preprocessing.augmentation.transforms(samples, epoch)
        return []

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
