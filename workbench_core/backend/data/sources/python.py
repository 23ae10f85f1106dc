"""Reads a user's own `Dataset` as the first release did, for its runs. See `datasets` for today.

Items are (sample, label), images become 8-bit pixels, and the labels that occur are the classes.
"""

from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from torch import Tensor

from workbench_core.backend.data import images
from workbench_core.backend.data.inputs.features import FeatureRows
from workbench_core.backend.data.inputs.images import Images
from workbench_core.backend.data.listing import Listing
from workbench_core.backend.data.order import evenly_spaced
from workbench_core.backend.data.problems import BadSample
from workbench_core.backend.data.splits import TRAIN
from workbench_core.backend.data.stores import Store
from workbench_core.backend.data.targets.labels import ClassLabels
from workbench_core.errors import InputError, TrickbenchError
from workbench_core.spec.experiment import user_code
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.base import Progress


class DatasetStore(Store):
    """The samples of a user's `Dataset`, which are images unless `holds_features` is set."""

    runs_user_code = True

    def __init__(self, file: Path, name: str) -> None:
        self.holds_features = False
        self._file = file
        self._name = name
        self._source = user_code.read_source(file)
        loaded = user_code.load(file, name)
        self.dataset = loaded() if callable(loaded) else loaded
        self._length = len(self.dataset)

    def __reduce__(self) -> tuple[Any, ...]:
        """A spawned worker cannot import the user's class by name, so it runs the file again."""
        return _reopen, (self._file, self._name, self.holds_features, set(user_code.trusted))

    def __len__(self) -> int:
        return self._length

    def name(self, index: int) -> str:
        return f"{self._file}:{self._name}[{index}]"

    def item(self, index: int) -> tuple[Any, Any]:
        """The sample and the label, as the user's code gives them."""
        try:
            sample, label = self.dataset[index]
        except Exception as error:
            raise BadSample(user_code.describe(error, self._file)) from None
        return sample, label

    def header(self, index: int) -> tuple[int, ...]:
        sample = self.read(index, 0)
        if self.holds_features:
            return sample.shape
        height, width, channels = sample.shape
        return 3 if channels == 4 else channels, height, width  # A fourth is transparency.

    def read(self, index: int, channels: int, at_least: int = 0) -> np.ndarray:
        sample, _ = self.item(index)
        if isinstance(sample, Image.Image):
            own_channels = 1 if sample.mode == "L" else 3
            return images.to_pixels(sample, channels or own_channels)
        array = _as_array(sample)
        if self.holds_features:
            if array.ndim != 1 or len(array) != (channels or len(array)):
                raise BadSample(f"has shape {array.shape}, unlike the other samples")
            return array.astype(np.float32)
        pixels = np.array(images.to_uint8(images.channels_last(array[None])[0]))
        return images.with_channels(pixels, channels) if channels else pixels

    @cached_property
    def digest(self) -> bytes:
        return bytes.fromhex(user_code.digest(self._source + self._name.encode()))


def _reopen(file: Path, name: str, holds_features: bool, trusted: set[str]) -> DatasetStore:
    user_code.trusted.update(trusted)
    store = DatasetStore(file, name)
    store.holds_features = holds_features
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
        store.holds_features = not isinstance(first, Image.Image) and _as_array(first).ndim == 1
        labels = _labels(store, progress)
        targets = ClassLabels.from_names([str(_as_array(label).item()) for label in labels])
        names = getattr(store.dataset, "classes", None)
        if names is not None and all(number.isdigit() for number in targets.classes):
            classes = [str(names[int(number)]) for number in targets.classes]
            targets = ClassLabels(classes, targets.labels)
    except TrickbenchError:
        raise
    except Exception as error:
        why = error if isinstance(error, BadSample) else user_code.describe(error, file)
        raise InputError(
            f"{path} failed with {why}. It must be made with no arguments, have a length, and "
            "give (sample, label) items."
        ) from None
    inputs = FeatureRows() if store.holds_features else Images()
    return Listing(store, inputs, targets, np.full(len(store), TRAIN, np.int8))


def _labels(store: DatasetStore, progress: Progress) -> list[Any]:
    """Every label. They come from the attribute `targets` if it agrees with some of the items."""
    listed = getattr(store.dataset, "targets", None)
    if listed is not None and len(listed) == len(store):
        checked = evenly_spaced(len(store), 8)
        with suppress(BadSample):
            if all(listed[index] == store.item(index)[1] for index in checked):
                return list(listed)
    labels = []
    for index in range(len(store)):
        if index % 100 == 0:
            progress("Reading labels", index, len(store))
        try:
            labels.append(store.item(index)[1])
        except BadSample:  # Any label will do, since the loader will leave the sample out.
            labels.append(labels[-1])
    return labels
