"""PyTorch's own `DataLoader`: worker processes that each read a batch, sample by sample."""

import signal
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, default_collate

from workbench_core.backend.data.images import BadSample
from workbench_core.backend.data.loaders.base import Batches, Loader
from workbench_core.backend.data.preprocessing import Preprocessing

Key = tuple[int, int | None, tuple[float, ...]]
"""A sample, the epoch and its crop's draws. Persistent workers learn the epoch only this way."""


class _Samples(Dataset[tuple[Tensor, str]]):
    def __init__(self, preprocessing: Preprocessing) -> None:
        self._preprocessing = preprocessing

    def __getitem__(self, key: Key) -> tuple[Tensor, str]:
        index, epoch, draws = key
        try:
            sample = self._preprocessing.cut(
                self._preprocessing.base(index, epoch), np.array(draws)
            )
        except BadSample as error:
            channels, *size = self._preprocessing.dataset.shape
            dtype = torch.uint8 if size else torch.float32
            return torch.zeros(*size, channels, dtype=dtype), str(error)
        return torch.from_numpy(np.ascontiguousarray(sample)), ""


def _leave_signals_to_the_parent(worker: int) -> None:
    """A terminal or a scheduler signals the whole job, and the parent has a step to finish."""
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_IGN)


class StockLoader(Loader):
    def __init__(
        self, preprocessing: Preprocessing, device: torch.device, layout: torch.memory_format
    ) -> None:
        super().__init__(preprocessing, device, layout)
        self._loaders: dict[bool, tuple[DataLoader[Any], list[list[Key]]]] = {}
        self.notes.append(f"{self.workers} worker processes.")

    def load(self, batches: Sequence[np.ndarray], epoch: int | None = None) -> Batches:
        # One for each use: validation may begin while training's workers are mid-epoch.
        if (epoch is None) not in self._loaders:
            self._loaders[epoch is None] = self._make()
        loader, keys = self._loaders[epoch is None]
        keys.clear()
        for samples in filter(len, batches):
            draws = self.preprocessing.crop_draws(samples, epoch).tolist()
            keys.append(
                [(i, epoch, tuple(d)) for i, d in zip(samples.tolist(), draws, strict=True)]
            )
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "This DataLoader will create")  # We have warned.
            loaded = iter(loader)
        for samples in batches:
            if not len(samples):
                yield self.wrap(torch.empty(0), samples)
                continue
            stacked, reasons = next(loaded)
            failures = {i: why for i, why in zip(samples.tolist(), reasons, strict=True) if why}
            yield self.finish(stacked, samples, failures, epoch)

    def close(self) -> None:
        self._loaders.clear()  # A DataLoader ends its workers when it is dropped.

    def _make(self) -> tuple[DataLoader[Any], list[list[Key]]]:
        keys: list[list[Key]] = []
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "This DataLoader will create")
            loader = DataLoader(
                _Samples(self.preprocessing),
                batch_sampler=keys,
                collate_fn=default_collate,
                num_workers=self.workers,
                pin_memory=self.pinned,
                prefetch_factor=self.options.prefetch if self.workers else None,
                persistent_workers=self.options.persistent_workers and self.workers > 0,
                worker_init_fn=_leave_signals_to_the_parent,
                # Its own generator, or each epoch would take a draw from the training's.
                generator=torch.Generator().manual_seed(self.dataset.seed),
            )
        return loader, keys
