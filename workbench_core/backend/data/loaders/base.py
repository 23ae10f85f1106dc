"""The loaders' interface, and the last stretch that they share: device, augmentation, floats."""

import os
from collections.abc import Generator, Iterable, Sequence

import numpy as np
import psutil
import torch
from torch import Tensor

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.data.images import BadSample
from workbench_core.backend.data.loaders.buffers import BufferPool
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.data.targets.base import Targets

Batches = Generator[MicroBatch, None, None]
_CHUNK = 2**18
"""Values converted at a time, so that the second pass over them finds them in the CPU's cache."""


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return psutil.cpu_count() or 1


class Loader:
    def __init__(
        self, preprocessing: Preprocessing, device: torch.device, layout: torch.memory_format
    ) -> None:
        self.preprocessing, self.dataset, self.options = (
            preprocessing,
            preprocessing.dataset,
            preprocessing.dataset.options,
        )
        self.device = device
        self.bad: dict[int, str] = {}
        """Why each sample that has been left out could not be read."""
        self.notes: list[str] = []
        """How it works on this data, for the run's record."""
        self.warnings: list[str] = []
        self.choices: dict[str, str] = {}
        """What `auto` came to, by key, where that decides the pixels."""
        wanted, cores = self.options.workers, usable_cores()
        cores = max(cores // int(os.environ.get("LOCAL_WORLD_SIZE", 1)), 1)  # Ranks share them.
        self.workers = min(cores, 16) if wanted == "auto" else wanted
        if self.workers > cores:
            self.warnings.append(
                f"{self.workers} loader workers share {cores} cores, which is usually slower. "
                "Lower data.workers."
            )
        self.pinned = self.options.pin_memory and device.type == "cuda"
        self._non_blocking = self.options.non_blocking and device.type == "cuda"
        self._channels_last = layout == torch.channels_last and len(self.dataset.shape) == 3
        self._labels = torch.from_numpy(self.dataset.labels)
        self._floats = BufferPool()
        self._scale, self._offset = self._normalisation()

    def load(self, batches: Sequence[np.ndarray], epoch: int | None = None) -> Batches:
        """One micro-batch for each array of sample indices. With no epoch, no augmentation."""
        raise NotImplementedError

    def close(self) -> None:
        """End its threads and processes."""

    def finish(
        self,
        stacked: Tensor,
        samples: np.ndarray,
        failures: dict[int, str],
        epoch: int | None,
        done: Iterable[int] = (),
    ) -> MicroBatch:
        """From a row for each sample: height x width x channels in uint8, or features."""
        stacked, samples = self.without(failures, stacked, samples)
        stacked = stacked.to(self.device, non_blocking=self._non_blocking)
        inputs = self.empty_inputs(len(samples))
        if len(samples):
            self.convert(stacked, inputs, samples, epoch, done)
        return self.wrap(inputs, samples, epoch)

    def without(
        self, failures: dict[int, str], rows: Tensor, samples: np.ndarray
    ) -> tuple[Tensor, np.ndarray]:
        if not failures:
            return rows, samples
        self.bad |= failures
        sound = np.flatnonzero(~np.isin(samples, list(failures)))
        for place, kept in enumerate(sound.tolist()):  # In place, which keeps the layout.
            rows[place] = rows[kept]
        return rows[: len(sound)], samples[sound]

    def convert(
        self,
        stacked: Tensor,
        inputs: Tensor,
        samples: np.ndarray,
        epoch: int | None,
        done: Iterable[int] = (),
    ) -> None:
        """Augment `stacked` in place, and write it to `inputs` as normalised floats."""
        if self.dataset.store.tokens:
            inputs.copy_(stacked)
            return
        if stacked.ndim == 2:  # Subtract first: a feature may be large, and its spread small.
            assert self._scale is not None and self._offset is not None
            torch.div(stacked - self._offset, self._scale, out=inputs)
            return
        pixels = stacked.permute(0, 3, 1, 2)
        self.preprocessing.augment(pixels, samples, epoch, done)
        rows = max(_CHUNK // pixels.shape[1:].numel(), 1) if self.device.type == "cpu" else 2**31
        for source, target in zip(pixels.split(rows), inputs.split(rows), strict=True):
            target.copy_(source)
            if self._scale is None or self._offset is None:
                target.div_(255)
            else:
                torch.addcmul(self._offset, target, self._scale, out=target)

    def wrap(self, inputs: Tensor, samples: np.ndarray, epoch: int | None = None) -> MicroBatch:
        if self.dataset.targets is not None:
            return self._with_targets(self.dataset.targets, inputs, samples, epoch)
        targets = self._labels[torch.from_numpy(samples)]
        targets = targets.to(self.device, non_blocking=self._non_blocking)
        return MicroBatch({"inputs": inputs, "targets": targets}, len(samples))

    def _with_targets(
        self, targets: Targets, inputs: Tensor, samples: np.ndarray, epoch: int | None
    ) -> MicroBatch:
        failures = {}
        for index in samples.tolist() if targets.spatial else ():
            try:
                targets.classes_in(index)
            except BadSample as error:
                failures[index] = str(error)
        inputs, samples = self.without(failures, inputs, samples)
        if not len(samples):
            return MicroBatch({"inputs": inputs}, 0)
        moves = self.preprocessing.moves(samples, epoch) if targets.spatial else []
        batch = targets.batch(inputs, samples, moves) | {"samples": torch.tensor(samples)}
        if isinstance(batch["targets"], Tensor):
            batch["targets"] = batch["targets"].to(self.device, non_blocking=self._non_blocking)
        return MicroBatch(batch, len(samples))

    def _normalisation(self) -> tuple[Tensor | None, Tensor | None]:
        """As one row of pixels in the batch's layout: long enough to vectorise, and no longer."""
        if self.preprocessing.scaling is None:
            return None, None
        mean, std = self.preprocessing.scaling
        shape = self.dataset.shape
        pair = (1 / (255 * std), -mean / std) if len(shape) == 3 else (std, mean)
        made = []
        for values in pair:
            per_channel = torch.tensor(values).view(1, -1, *[1] * (len(shape) - 1))
            sample = self.empty_inputs(1)
            made.append((sample[:, :, :1] if len(shape) == 3 else sample).copy_(per_channel))
        return made[0], made[1]

    def empty_inputs(self, count: int) -> Tensor:
        shape = self.dataset.shape
        stored = (count, *shape[1:], shape[0]) if self._channels_last else (count, *shape)
        if self.device.type == "cpu":
            empty = self._floats.take(stored, torch.float32)
        else:
            empty = torch.empty(stored, device=self.device)
        return empty.permute(0, 3, 1, 2) if self._channels_last else empty
