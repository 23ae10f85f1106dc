"""The colour scales of heat maps, which the window and saved figures share."""

from typing import NamedTuple

import numpy as np

from workbench_core.spec.protocol.explaining import HeatMap

DEFAULT_OPACITY = 0.6
_RISING = ((10, 10, 60), (95, 20, 130), (200, 50, 90), (250, 145, 20), (255, 250, 150))
"""It grows steadily lighter, so it can be read with any colour blindness, and in grey."""
_SIGNED = ((0, 70, 170), (90, 160, 225), (235, 235, 235), (245, 135, 70), (190, 20, 20))


class ColourScale(NamedTuple):
    """Evenly spaced colours for the values from `low` to `high`."""

    stops: tuple[tuple[int, int, int], ...]
    low: float
    high: float
    title: str

    def colours(self, values: np.ndarray) -> np.ndarray:
        """RGB in uint8, along a new last axis."""
        places = np.linspace(self.low, self.high, len(self.stops))
        channels = [np.interp(values, places, each) for each in zip(*self.stops, strict=True)]
        return np.stack(channels, axis=-1).round().astype(np.uint8)


def scale_of(heat_map: HeatMap) -> ColourScale:
    """A map that has a unit also has a sign, and its scale has 0 in the middle."""
    if not heat_map.unit:
        return ColourScale(_RISING, 0, 1, "Evidence, relative to the most")
    largest = float(np.abs(heat_map.heat.to_array()).max()) or 1
    return ColourScale(_SIGNED, -largest, largest, f"Support, in {heat_map.unit}")
