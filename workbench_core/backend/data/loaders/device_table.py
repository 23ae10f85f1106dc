"""Keeps a dataset's inputs or targets on the GPU, where a batch is one gather."""

import math
from collections.abc import Callable, Sequence
from contextlib import closing

import numpy as np
import torch

from workbench_core.backend.data.batch import RowType
from workbench_core.backend.data.dataset import SplitDataset
from workbench_core.backend.data.loaders.copier import Copier
from workbench_core.backend.data.loaders.rows import Failures, Rows, RowStream

_BYTES_PER_UPLOAD = 2**26


def table_bytes(dataset: SplitDataset, row: RowType) -> int:
    """What a `DeviceTable` of such rows takes on the device."""
    return sum(map(len, dataset.splits.values())) * math.prod(row.shape) * row.dtype.itemsize


class DeviceTable:
    """A row for each sample of the splits, as it is before augmentation.

    Samples that are not in memory yet are stored as the batches first need them. So the first
    step does not wait for all of them, and a bad one is met at the same step as without a table.
    """

    def __init__(self, dataset: SplitDataset, row: RowType, copier: Copier) -> None:
        self._copier = copier
        self._samples = np.concatenate(list(dataset.splits.values()))
        self._slot_of = np.full(len(dataset.store), -1, np.int64)
        self._slot_of[self._samples] = np.arange(len(self._samples))
        self._is_stored = np.zeros(len(dataset.store), bool)
        shape = (len(self._samples), *row.shape)
        self._values = torch.empty(shape, dtype=row.dtype, device=copier.device)

    def fill(self, stacked: np.ndarray) -> None:
        """Stores every sample at once. `stacked` has a row for each sample of the source."""
        at_once = max(_BYTES_PER_UPLOAD // max(stacked[:1].nbytes, 1), 1)
        for start in range(0, len(self._samples), at_once):
            part = slice(start, start + at_once)
            self._values[part].copy_(torch.from_numpy(stacked[self._samples[part]]))
        self._is_stored[self._samples] = True

    def gather(
        self, batches: Sequence[np.ndarray], read: Callable[[list[np.ndarray]], RowStream]
    ) -> RowStream:
        """Yields a copy of each batch's rows. `read` brings missing samples to the device."""
        if not batches:
            return
        order = self._slots_on_device(np.concatenate(batches))
        slots_by_batch = order.split([len(samples) for samples in batches])
        missing_by_batch = [samples[~self._is_stored[samples]] for samples in batches]
        with closing(read([missing for missing in missing_by_batch if len(missing)])) as arriving:
            for samples, slots, missing in zip(
                batches, slots_by_batch, missing_by_batch, strict=True
            ):
                failures = self._store(next(arriving)) if len(missing) else {}
                yield Rows(self._values.index_select(0, slots), samples, failures)

    def _store(self, rows: Rows) -> Failures:
        readable = rows.without(rows.failures)
        if len(readable.samples):
            self._values.index_copy_(0, self._slots_on_device(readable.samples), readable.values)
            self._is_stored[readable.samples] = True
        return rows.failures

    def _slots_on_device(self, samples: np.ndarray) -> torch.Tensor:
        return self._copier.copy(torch.from_numpy(self._slot_of[samples]))
