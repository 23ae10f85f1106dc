"""The mean and standard deviation that inputs are normalised by."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from workbench_core.errors import InputError
from workbench_core.spec.catalog.augmentations import KEY, Normalise

IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}


class Scaling(NamedTuple):
    """A mean and a standard deviation for each feature, or each channel of pixels in 0 to 1."""

    mean: np.ndarray
    std: np.ndarray

    def script_constants(self) -> dict[str, list[float]]:
        """The constants under which an exported script knows these numbers."""
        return {"MEAN": self.mean.tolist(), "STD": self.std.tolist()}


def measure(samples: Iterable[np.ndarray], channels: int) -> Scaling:
    """The statistics of training samples, whose last axis has the channels or features."""
    values = [sample.reshape(-1, channels) for sample in samples]
    if not values:
        raise InputError("None of the training samples can be read. Run check-data.", "data.source")
    pooled = np.concatenate(values, dtype=np.float64)
    std = pooled.std(axis=0)
    return Scaling(pooled.mean(axis=0), np.where(std > 1e-12, std, 1))


def resolve(options: Normalise, channels: int, measure_data: Callable[[], Scaling]) -> Scaling:
    """The numbers that the `normalise` operation stands for."""
    of_the_data = ("auto", "data")  # Pretrained weights have already replaced any `auto`.
    is_measured = options.mean in of_the_data or options.std in of_the_data
    measured = measure_data() if is_measured else None
    resolved = []
    for name in Scaling._fields:
        values = getattr(options, name)
        if values in of_the_data:
            values = getattr(measured, name)
        elif values == "imagenet":
            values = IMAGENET[name] if channels == 3 else [np.mean(IMAGENET[name])]
        if len(values) not in (1, channels):
            raise InputError(
                f"Normalise has {len(values)} values of {name}, but the images have {channels} "
                "channels. Give one, or one for each channel.",
                KEY,
            )
        resolved.append(np.broadcast_to(values, channels).astype(np.float64))
    return Scaling(*resolved)
