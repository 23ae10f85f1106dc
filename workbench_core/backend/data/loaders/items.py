"""Loads a user's own Dataset batch by batch, without touching its tensors."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.data.loaders.copier import map_tensors
from workbench_core.backend.data.loaders.rows import Rows, RowStream
from workbench_core.backend.data.loaders.torch_loader import Reusable, TorchLoader
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.data.sources.datasets.store import LoadedBatch, TensorStore
from workbench_core.errors import InputError

BatchKey = tuple[list[int], int | None]
"""A batch's samples, and the epoch. Persistent workers learn the epoch from it."""


class _Batches(Dataset[LoadedBatch | str]):
    def __init__(self, store: TensorStore, seed: int | None) -> None:
        self._store = store
        self._seed = seed

    def __getitem__(self, key: BatchKey) -> LoadedBatch | str:
        """A batch, or why there is none. A worker would add its traceback to an exception."""
        try:
            return self._store.load(*key, self._seed)
        except InputError as error:
            return str(error)


def _the_only(batches: list[Any]) -> Any:
    return batches[0]


class ItemLoader(TorchLoader):
    """`dataloader` and `fast` for such data. They differ only in whether they use workers."""

    def __init__(
        self,
        preprocessing: Preprocessing,
        device: torch.device,
        layout: torch.memory_format,
        in_workers: bool,
    ) -> None:
        super().__init__(preprocessing, device, layout)
        if not in_workers:
            self.workers = 0
            self.notes[:] = ["Your Dataset is read in the training process."]
        self.notes.append("Its tensors are read afresh in each epoch, and are never cached.")

    def _make(self) -> Reusable:
        store = self.dataset.store
        assert isinstance(store, TensorStore)
        seed = self.dataset.seed if self.options.worker_seeding else None
        return self._reusable(_Batches(store, seed), _the_only)

    def _read_with(
        self, reusable: Reusable, batches: Sequence[np.ndarray], epoch: int | None
    ) -> RowStream:
        loaded = reusable.start([[(each.tolist(), epoch)] for each in batches if len(each)])
        for samples in batches:
            batch = next(loaded) if len(samples) else LoadedBatch([], {})
            if isinstance(batch, str):
                raise InputError(batch, "data.collate")
            readable = np.array(batch.samples, np.int64)
            yield Rows((batch.inputs, batch.targets), readable, batch.failures)

    def _micro_batch(self, inputs: Rows, targets: Rows | None, epoch: int | None) -> MicroBatch:
        """The items have brought their targets with them, and hold no rows that failed."""
        self.bad |= inputs.failures
        if not len(inputs.samples):
            return self.paired(torch.empty(0), inputs.samples)
        values = inputs.values
        if self._channels_last:
            values = map_tensors(_with_channels_last, values)
        own_inputs, own_targets = values
        if own_targets is None:
            return self.paired(own_inputs, inputs.samples)
        return self.joined(own_inputs, own_targets, inputs.samples)


def _with_channels_last(tensor: Tensor) -> Tensor:
    return tensor.contiguous(memory_format=torch.channels_last) if tensor.ndim == 4 else tensor
