"""Keeps the samples in memory as uint8, and batches them without per-sample Python."""

from collections.abc import Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import psutil
import torch

from workbench_core.data.corpus import Corpus
from workbench_core.data.images import BadSample, resize
from workbench_core.data.listing import ArrayStore, Progress
from workbench_core.errors import InputError

Batch = dict[str, Any]
"""A tree of tensors, perhaps ragged. The task knows its keys."""


@dataclass(frozen=True)
class MicroBatch:
    data: Batch
    size: int


class Loader:
    def __init__(
        self, corpus: Corpus, device: torch.device, layout: torch.memory_format, progress: Progress
    ) -> None:
        self.bad: dict[int, str] = {}
        """Why each sample that was left out could not be read."""
        self._device, self._layout = device, layout
        self._pixels = torch.from_numpy(self._decode_all(corpus, progress))
        self._labels = torch.from_numpy(corpus.labels)

    def load(self, batches: Iterable[np.ndarray]) -> Generator[MicroBatch, None, None]:
        for samples in batches:
            if self.bad:
                samples = samples[~np.isin(samples, list(self.bad))]
            index = torch.from_numpy(samples)
            pixels = self._pixels.index_select(0, index).to(self._device, non_blocking=True)
            inputs = pixels.permute(0, 3, 1, 2).to(torch.float32, memory_format=self._layout)
            targets = self._labels[index].to(self._device, non_blocking=True)
            yield MicroBatch({"inputs": inputs.div_(255), "targets": targets}, len(samples))

    def _decode_all(self, corpus: Corpus, progress: Progress) -> np.ndarray:
        store, (channels, height, width) = corpus.store, corpus.shape
        if isinstance(store, ArrayStore) and store.header(0) == corpus.shape:
            return store.array
        size = len(store) * channels * height * width
        if size > psutil.virtual_memory().available:
            raise InputError(
                f"The images need {size / 2**30:.1f} GiB of memory. Lower data.image_size.",
                "data.image_size",
            )
        pixels = np.zeros((len(store), height, width, channels), np.uint8)

        def fill(index: int) -> None:
            try:
                pixels[index] = resize(store.read(index, channels), height, width)
            except BadSample as error:
                self.bad[index] = str(error)

        with ThreadPoolExecutor() as pool:
            for start in range(0, len(store), 256):
                progress("Decoding images", start, len(store))
                list(pool.map(fill, range(start, min(start + 256, len(store)))))
        return pixels
