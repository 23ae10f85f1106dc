"""Reads a user's own `Dataset`, named as `file.py:Name`, whose items are (sample, label)."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from torch import Tensor

from workbench_core.backend.data import images
from workbench_core.backend.data.listing import Listing, Progress, index_classes
from workbench_core.backend.data.order import evenly_spaced
from workbench_core.backend.data.stores import Store
from workbench_core.errors import InputError, TrickbenchError
from workbench_core.spec.experiment import user_code
from workbench_core.spec.experiment.data_options import DataOptions


class DatasetStore(Store):
    runs_user_code = True

    def __init__(self, file: Path, name: str) -> None:
        self._file, self._name = file, name
        self._source = user_code.read_source(file)
        made = user_code.load(file, name)
        self.dataset = made() if callable(made) else made
        self._length = len(self.dataset)

    def __reduce__(self) -> tuple[Any, ...]:
        """A spawned worker cannot import the user's class by name, so it runs the file again."""
        return _reopen, (self._file, self._name, self.features, user_code.digest(self._source))

    def __len__(self) -> int:
        return self._length

    def name(self, index: int) -> str:
        return f"{self._file}:{self._name}[{index}]"

    def item(self, index: int) -> tuple[Any, Any]:
        try:
            sample, label = self.dataset[index]
        except Exception as error:
            raise images.BadSample(user_code.describe(error, self._file)) from None
        return sample, label

    def read(self, index: int, channels: int, at_least: int = 0) -> np.ndarray:
        sample, _ = self.item(index)
        if isinstance(sample, Image.Image):
            return images.to_pixels(sample, channels or (1 if sample.mode == "L" else 3))
        array = _as_array(sample)
        if self.features:
            if array.ndim != 1 or len(array) != (channels or len(array)):
                raise images.BadSample(f"has shape {array.shape}, unlike the other samples")
            return array.astype(np.float32)
        pixels = np.array(images.to_uint8(images.channels_last(array[None])[0]))
        return images.with_channels(pixels, channels) if channels else pixels

    @cached_property
    def digest(self) -> bytes:
        return bytes.fromhex(user_code.digest(self._source + self._name.encode()))


def _reopen(file: Path, name: str, features: bool, digest: str) -> DatasetStore:
    user_code.trusted.add(digest)
    store = DatasetStore(file, name)
    store.features = features
    return store


def _as_array(value: Any) -> np.ndarray:
    return value.detach().cpu().numpy() if isinstance(value, Tensor) else np.asarray(value)


def recognises(path: Path) -> bool:
    return user_code.split_reference(str(path)) is not None


def read(path: Path, options: DataOptions, progress: Progress) -> Listing:
    reference = user_code.split_reference(str(path))
    assert reference is not None
    file, name = reference
    try:
        store = DatasetStore(file, name)
        first, _ = store.item(0)
        store.features = not isinstance(first, Image.Image) and _as_array(first).ndim == 1
        labels = _labels(store, progress)
        classes, indices = index_classes([str(_as_array(label).item()) for label in labels])
        names = getattr(store.dataset, "classes", None)
        if names is not None and all(number.isdigit() for number in classes):
            classes = [str(names[int(number)]) for number in classes]
    except TrickbenchError:
        raise
    except Exception as error:
        why = error if isinstance(error, images.BadSample) else user_code.describe(error, file)
        raise InputError(
            f"{path} failed with {why}. It must be made with no arguments, have a length, and "
            "give (sample, label) items."
        ) from None
    return Listing(store, classes, indices, np.zeros(len(store), np.int8))


def _labels(store: DatasetStore, progress: Progress) -> list[Any]:
    """From `targets` where that agrees with the items, which saves reading every sample."""
    listed = getattr(store.dataset, "targets", None)
    if listed is not None and len(listed) == len(store):
        spots = evenly_spaced(len(store), 8)
        with suppress(images.BadSample):
            if all(listed[index] == store.item(index)[1] for index in spots):
                return list(listed)
    labels = []
    for index in range(len(store)):
        if index % 100 == 0:
            progress("Reading labels", index, len(store))
        try:
            labels.append(store.item(index)[1])
        except images.BadSample:  # Any label will do: it is left out when it fails again.
            labels.append(labels[-1])
    return labels
