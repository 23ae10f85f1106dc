"""The loader `dataloader`: PyTorch's own `DataLoader`, with its worker processes."""

import signal
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, default_collate

from workbench_core.backend.data.dataset import SplitDataset
from workbench_core.backend.data.loaders.base import Loader, count_workers
from workbench_core.backend.data.loaders.rows import Rows, RowStream
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.data.problems import BadSample

Key = tuple[int, int | None, tuple[float, ...]]
"""A sample's index, the epoch and the crop's draws. Persistent workers learn the epoch from it."""
Item = tuple[Tensor, str]
"""A sample and "", or else zeros and the reason that the sample cannot be read."""


class _Samples(Dataset[Item]):
    def __init__(self, preprocessing: Preprocessing) -> None:
        self._preprocessing = preprocessing

    def __getitem__(self, key: Key) -> Item:
        index, epoch, draws = key
        try:
            base = self._preprocessing.base(index, epoch)
        except BadSample as error:
            inputs = self._preprocessing.dataset.inputs
            return torch.zeros(inputs.stored_shape, dtype=inputs.stored_dtype), str(error)
        sample = self._preprocessing.augmentation.crop_base(base, np.array(draws))
        return torch.from_numpy(np.ascontiguousarray(sample)), ""


class Reusable(NamedTuple):
    """A `DataLoader` that can be given other batches in each epoch, and so keep its workers."""

    loader: DataLoader[Any]
    batch_sampler: list[list[Any]]
    """It is refilled for each epoch, since a `DataLoader` cannot be given another."""

    def start(self, batches_of_keys: list[list[Any]]) -> Iterator[Any]:
        self.batch_sampler[:] = batches_of_keys
        with _without_worker_count_warning():
            return iter(self.loader)


class TorchLoader(Loader):
    """Reads each batch sample by sample in a worker process."""

    def __init__(
        self, preprocessing: Preprocessing, device: torch.device, layout: torch.memory_format
    ) -> None:
        super().__init__(preprocessing, device, layout)
        self._loaders: dict[bool, Reusable] = {}
        """Held-out data has its own, as validation may begin in the middle of an epoch."""
        self.notes.append(f"{self.workers} worker processes read the samples.")

    @staticmethod
    def held_ahead(dataset: SplitDataset, device: torch.device) -> tuple[int, torch.dtype]:
        return count_workers(dataset) * dataset.options.prefetch, dataset.inputs.stored_dtype

    def read(self, batches: Sequence[np.ndarray], epoch: int | None) -> RowStream:
        held_out = epoch is None
        # It is taken out while in use: validation may interrupt training that has no epoch either.
        reusable = self._loaders.pop(held_out, None) or self._make()
        try:
            yield from self._read_with(reusable, batches, epoch)
        finally:
            self._loaders[held_out] = reusable

    def _read_with(
        self, reusable: Reusable, batches: Sequence[np.ndarray], epoch: int | None
    ) -> RowStream:
        loaded = reusable.start([self._keys(samples, epoch) for samples in batches if len(samples)])
        for samples in batches:
            if not len(samples):
                yield Rows([], samples, {})
                continue
            stacked, reasons = next(loaded)
            outcomes = zip(samples.tolist(), reasons, strict=True)
            failures = {index: reason for index, reason in outcomes if reason}
            yield Rows(stacked, samples, failures)

    def close(self) -> None:
        super().close()
        self._loaders.clear()  # A DataLoader ends its workers when it is dropped.

    def _keys(self, samples: np.ndarray, epoch: int | None) -> list[Key]:
        draws = self.preprocessing.augmentation.crop_draws(samples, epoch).tolist()
        pairs = zip(samples.tolist(), draws, strict=True)
        return [(index, epoch, tuple(row)) for index, row in pairs]

    def _make(self) -> Reusable:
        return self._reusable(_Samples(self.preprocessing), default_collate)

    def _reusable(self, dataset: Dataset[Any], collate: Callable[[list[Any]], Any]) -> Reusable:
        batch_sampler: list[list[Any]] = []
        with _without_worker_count_warning():
            loader = DataLoader(
                dataset,
                batch_sampler=batch_sampler,
                collate_fn=collate,
                num_workers=self.workers,
                pin_memory=self.pinned,
                prefetch_factor=self.options.prefetch if self.workers else None,
                persistent_workers=self.options.persistent_workers and self.workers > 0,
                worker_init_fn=_leave_signals_to_the_parent,
                # Without a generator of its own, it would draw from training's in each epoch.
                generator=torch.Generator().manual_seed(self.dataset.seed),
            )
        return Reusable(loader, batch_sampler)


@contextmanager
def _without_worker_count_warning() -> Iterator[None]:
    """`Loader` has already warned if there are more workers than cores."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "This DataLoader will create")
        yield


def _leave_signals_to_the_parent(worker: int) -> None:
    """A terminal or a scheduler signals the whole job, and the parent has a step to finish."""
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_IGN)
