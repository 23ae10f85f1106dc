"""Turns an image's raw values, of any type and any number of channels, into 8-bit pixels.

Exported scripts hold copies of these definitions.
"""

from typing import NamedTuple

import numpy as np

from workbench_core.backend.data.channels import opaque_value
from workbench_core.backend.data.images import to_uint8, with_channels
from workbench_core.backend.data.problems import BadSample

Range = tuple[float, float]
Window = tuple[Range, ...]
"""The values that become 0 and 255: one range for all the channels, or one for each."""
_FEWEST_LEVELS = 32
"""An image that would be darker than this, out of 255, has lost most of its contrast."""


class Conversion(NamedTuple):
    """How all the images of one dataset are converted. It is kept with the trained model."""

    window: Window = ()
    """It is empty if the data has only 8-bit images, and those are taken as they are."""
    windows_eight_bit: bool = False
    """Whether the window applies to 8-bit images too."""
    clipped: float = 0.0
    """The share of the training images' values that lies outside the window."""
    is_colour: bool = True
    """Whether one, three and four channels are grey, RGB and RGBA, rather than separate bands."""
    drops_channels: bool = False
    """Whether an image with too many channels gives its first ones, rather than being refused."""
    first_rules: bool = False
    """Whether files are read as the first release read them: by Pillow, and with no window."""

    def apply(self, raw: np.ndarray, channels: int) -> np.ndarray:
        """Height x width x `channels` in uint8. Raises `BadSample`."""
        values, opacity = self.select(raw, channels)
        pixels = self.to_levels(values)
        if opacity is not None:
            levels = opacity * (255 / opaque_value(opacity))
            pixels = np.dstack([pixels, levels.clip(0, 255).round().astype(np.uint8)])
        return with_channels(pixels, channels)

    def select(self, raw: np.ndarray, channels: int) -> tuple[np.ndarray, np.ndarray | None]:
        """The channels that the model's are made from, and the alpha channel if there is one."""
        count = raw.shape[2]
        if count == channels:
            return raw, None
        if self.is_colour and count in (1, 3, 4) and channels in (1, 3):
            return raw[..., :3], raw[..., 3] if count == 4 else None
        if count > channels and self.drops_channels:
            return raw[..., :channels], None
        raise BadSample(
            f"its number of channels or pages is {count}, not {channels}; to train on the first "
            f"{min(count, channels)} of every image, set data.channels to that"
        )

    def keeps(self, dtype: np.dtype) -> bool:
        """Whether values of this type are taken as they are."""
        return dtype == np.uint8 and not self.windows_eight_bit

    def to_levels(self, values: np.ndarray) -> np.ndarray:
        """The values in uint8, by the window."""
        if self.keeps(values.dtype):
            return values
        if self.window:
            return through_window(values, self.window)
        pixels = to_uint8(values)
        if pixels.max() < _FEWEST_LEVELS and values.max() > values.min():
            raise BadSample(
                f"its pixels are {values.dtype.name} and reach only {values.max():.4g}, among "
                "8-bit images; save it in 8 bits, or train with data.pixel_range set to its range"
            )
        return pixels


def through_window(values: np.ndarray, window: Window) -> np.ndarray:
    """Maps each range linearly onto 0 to 255. Values beyond it are clipped, and NaN becomes 0."""
    precision = np.result_type(values.dtype, np.float32)
    low, high = np.array(window, np.float64).T
    with np.errstate(over="ignore", invalid="ignore"):
        levels = values - low.astype(precision)
        levels *= (255 / (high - low)).astype(precision)
    np.fmax(levels, 0, out=levels)  # Unlike `clip`, this replaces NaN.
    np.minimum(levels, 255, out=levels)
    return levels.round(out=levels).astype(np.uint8)
