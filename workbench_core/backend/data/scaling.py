"""The mean and standard deviation that inputs are normalised by."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from workbench_core.backend.data.dataset import SplitDataset
from workbench_core.backend.data.images import BadSample, resize
from workbench_core.backend.data.order import evenly_spaced
from workbench_core.errors import InputError
from workbench_core.spec.catalog.augmentations import KEY, Normalise

IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
_MOST_IMAGES, _MOST_ROWS = 256, 100_000


class Scaling(NamedTuple):
    """For each channel of pixels in 0 to 1, or for each feature."""

    mean: np.ndarray
    std: np.ndarray


def measure(dataset: SplitDataset) -> Scaling:
    """From evenly spaced training samples, so that validation has no say."""
    count = min(len(dataset.train), _MOST_ROWS if dataset.store.features else _MOST_IMAGES)
    values = []
    for index in dataset.train[evenly_spaced(len(dataset.train), count)]:
        with suppress(BadSample):
            sample = dataset.read(index)
            if not dataset.store.features:
                sample = resize(sample, *(min(side, 64) for side in dataset.shape[1:])) / 255
            values.append(sample.reshape(-1, dataset.shape[0]))
    if not values:
        raise InputError("None of the training samples can be read. Run check-data.", "data.source")
    pooled = np.concatenate(values, dtype=np.float64)
    std = pooled.std(axis=0)
    return Scaling(pooled.mean(axis=0), np.where(std > 1e-12, std, 1))


def resolve(options: Normalise, dataset: SplitDataset) -> Scaling:
    channels = dataset.shape[0]
    measured = measure(dataset) if "data" in (options.mean, options.std) else None
    found = []
    for name in Scaling._fields:
        given = getattr(options, name)
        if given == "imagenet":
            given = IMAGENET[name] if channels == 3 else [np.mean(IMAGENET[name])]
        values = getattr(measured, name) if given == "data" else np.array(given)
        if len(values) not in (1, channels):
            raise InputError(
                f"Normalise has {len(values)} values of {name}, but the images have {channels} "
                "channels. Give one, or one for each channel.",
                KEY,
            )
        found.append(np.broadcast_to(values, channels).astype(np.float64))
    return Scaling(*found)
