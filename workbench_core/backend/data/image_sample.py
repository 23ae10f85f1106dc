"""A few of a store's images, which stand for all of them when their pixels are surveyed."""

import math
from contextlib import suppress

import numpy as np

from workbench_core.backend.data.conversion import Conversion
from workbench_core.backend.data.images import ImageFacts
from workbench_core.backend.data.order import evenly_spaced
from workbench_core.backend.data.pixel_range import (
    Measured,
    measure_values,
)
from workbench_core.backend.data.problems import BadSample
from workbench_core.backend.data.stores import Store

_MOST_IMAGES = 256
_FEWEST_IMAGES = 16
_MOST_VALUES = 2**25
"""Fewer than `_MOST_IMAGES` are measured if they would hold more values than this."""


class ImageSample:
    """Some evenly spaced images of a store. Those that cannot be read are left out."""

    def __init__(self, store: Store, indices: np.ndarray, channels: int, by: Conversion) -> None:
        self.store, self.channels, self.conversion = store, channels, by
        self.facts: dict[int, ImageFacts] = {}
        for index in indices[evenly_spaced(len(indices), min(len(indices), _MOST_IMAGES))].tolist():
            with suppress(BadSample):
                if (facts := store.facts(index)) is not None:
                    self.facts[index] = facts
        self.eight_bit = [index for index, each in self.facts.items() if each.dtype == "uint8"]
        self.deep = [index for index, each in self.facts.items() if each.dtype != "uint8"]

    def measure(self, indices: list[int]) -> dict[int, Measured]:
        """Measures as many of the images as is quick."""
        if not indices:
            return {}
        largest = max(math.prod(self.facts[index].shape) for index in indices)
        count = max(_MOST_VALUES // largest, _FEWEST_IMAGES)
        measured = {}
        for place in evenly_spaced(len(indices), min(count, len(indices))):
            with suppress(BadSample):
                raw = self.store.unconverted(indices[place], self.channels)
                values, _ = self.conversion.select(raw, self.channels)
                measured[indices[place]] = measure_values(values)
        return measured
