"""Measures the values of some images, and chooses the window that keeps their contrast."""

import math
from typing import NamedTuple

import numpy as np

from workbench_core.backend.data.conversion import Range, Window

_SAMPLED_SIDE = 64
"""Shares and percentiles are taken from a grid of about this many pixels each way."""
_THIN_SHARE = 0.02
"""Values that this share of an image reaches are content, even if they lie in thin lines."""
_ODD_IMAGES = 0.05
"""Up to this share of the images may be clipped, if they lie far from all the others."""
_FAR = 3
"""How far that is, in widths of the range of the others."""
_NEAR = 1
"""Lone pixels widen the window if they lie within so many of its widths, as speckle does."""
_TAIL_SHARE = 0.002
_NO_DATA = (-999, -9999, -32767, -32768, -99999, -(2**31))
_HUGE = 1e19
"""Values such as these, and any beyond this size, mark missing pixels in maps and scans."""
_SATURATED = (32767, 65535, 2**31 - 1, 2**32 - 1)
_USUAL_RANGES = ((0, 1), (-1, 1), (0, 255), (0, 1023), (0, 4095), (0, 16383), (0, 65535))
_LEAST_CHANNEL_SHARE = 1 / 8
"""Each channel gets its own range if any would fill less than this share of a common one."""
_LOST_LEVELS = 2
"""An image that spans fewer levels than this after the window has lost its content."""


class Measured(NamedTuple):
    """The values of one image. Each array has a row for each channel."""

    content: np.ndarray
    """The lowest and the highest value, without lone pixels. They are NaN if there is none."""
    extremes: np.ndarray
    """The same with lone pixels, which may be hot or dead, and then with all but the furthest."""
    grid: np.ndarray
    """The values of some evenly spaced pixels. Those that are missing are NaN."""


def measure_values(values: np.ndarray) -> Measured:
    """Measures height x width x channels. Missing and saturated pixels are not in the ranges."""
    planes = values.transpose(2, 0, 1).astype(np.result_type(values.dtype, np.float32), order="C")
    planes[np.isinf(planes)] = np.nan
    planes = _without_no_data(planes)
    down, across = (math.ceil(side / _SAMPLED_SIDE) for side in values.shape[:2])
    grid = planes[:, ::down, ::across].copy().reshape(len(planes), -1)
    if values.dtype.kind in "iu" and (top := int(values.max())) in _SATURATED:
        planes[planes == top] = np.nan

    ordered = np.sort(planes[:, ::down, ::across].reshape(len(planes), -1))
    thin_low, thin_high = _without_tails(ordered, _THIN_SHARE)
    low = np.fmin(thin_low, _lowest(_in_blocks(planes, np.maximum)))
    high = np.fmax(thin_high, _highest(_in_blocks(planes, np.minimum)))
    extremes = [_lowest(planes), _highest(planes), *_without_tails(ordered, _TAIL_SHARE)]
    return Measured(
        np.stack([low, high], axis=1, dtype=np.float64),
        np.stack(extremes, axis=1, dtype=np.float64),
        grid,
    )


def _without_tails(ordered: np.ndarray, share: float) -> tuple[np.ndarray, np.ndarray]:
    """The ends of each sorted row, once that share has been cut from both. NaN is sorted last."""
    last = np.maximum(np.isfinite(ordered).sum(axis=1) - 1, 0)
    cut = np.minimum(np.ceil(last * share).astype(int), last // 2)
    rows = np.arange(len(ordered))
    return ordered[rows, cut], ordered[rows, last - cut]


def _without_no_data(planes: np.ndarray) -> np.ndarray:
    """Replaces a value such as -9999 by NaN, if it lies far from all the others."""
    for pick in (np.fmin, np.fmax):
        extreme = float(pick.reduce(planes, axis=None))
        if extreme in _NO_DATA or abs(extreme) >= _HUGE:
            rest = np.where(planes == extreme, np.nan, planes)
            low, high = (float(end.reduce(rest, axis=None)) for end in (np.fmin, np.fmax))
            if not low - (high - low) <= extreme <= high + (high - low):
                planes = rest
    return planes


def _in_blocks(planes: np.ndarray, pick: np.ufunc) -> np.ndarray:
    """One value from each block of 2x2 pixels, so that a lone pixel cannot stand out."""
    if planes.shape[1] > 1:
        planes = pick(planes[:, 1:], planes[:, :-1])
    if planes.shape[2] > 1:
        planes = pick(planes[:, :, 1:], planes[:, :, :-1])
    return planes


def _lowest(planes: np.ndarray) -> np.ndarray:
    return np.fmin.reduce(planes, axis=(1, 2))


def _highest(planes: np.ndarray) -> np.ndarray:
    return np.fmax.reduce(planes, axis=(1, 2))


def choose_window(measured: list[Measured], channels: int) -> Window:
    """One range for all channels, or one for each if their brightness differs much."""
    # Grey images may be mixed with colour ones, and then count for each channel.
    content = np.stack(np.broadcast_arrays(*(image.content for image in measured)), axis=1)
    extremes = np.stack(np.broadcast_arrays(*(image.extremes for image in measured)), axis=1)
    found = [_channel_range(*channel) for channel in zip(content, extremes, strict=True)]
    varying = [each for each in found if each is not None]
    if not varying:
        return (_range_of_flat(measured),)
    low, high = min(each[0] for each in varying), max(each[1] for each in varying)
    common = _tidy(low, high)
    if len(found) != channels:  # Colour is to become grey.
        return (common,)
    if all(each[1] - each[0] >= (high - low) * _LEAST_CHANNEL_SHARE for each in varying):
        return (common,)
    return tuple(common if each is None else _tidy(*each) for each in found)


def _channel_range(content: np.ndarray, extremes: np.ndarray) -> Range | None:
    """The range of one channel, given a row for each image. It is None if it never varies."""
    content, extremes = content[np.isfinite(content).all(axis=1)], extremes[np.isfinite(extremes)]
    if not len(content) or extremes.min() == extremes.max():
        return None
    odd = int(len(content) * _ODD_IMAGES)
    low, high = np.sort(content[:, 0])[odd], np.sort(content[:, 1])[-1 - odd]
    if low >= high:  # The images are blank, apart from a few of them or a few pixels.
        return float(extremes.min()), float(extremes.max())
    for candidates, widths in ((content, _FAR), (extremes, _NEAR)):
        reach = (high - low) * widths
        near = candidates[(candidates >= low - reach) & (candidates <= high + reach)]
        low, high = near.min(initial=low), near.max(initial=high)
    return float(low), float(high)


def _range_of_flat(measured: list[Measured]) -> Range:
    """The range for images whose channels each have one value, apart from saturated pixels."""
    values = np.concatenate([image.grid.ravel() for image in measured])
    values = values[np.isfinite(values)]
    low, high = float(values.min(initial=0)), float(values.max(initial=0))
    for usual_low, usual_high in _USUAL_RANGES:
        if usual_low <= low and high <= usual_high:
            return float(usual_low), float(usual_high)
    return _tidy(low, high)


def _tidy(low: float, high: float) -> Range:
    """A usual range if the values fill half of it, and otherwise theirs in round numbers."""
    for usual_low, usual_high in _USUAL_RANGES:
        if usual_low <= low and high <= usual_high and high - low >= (usual_high - usual_low) / 2:
            return float(usual_low), float(usual_high)
    decimals = 1 - math.floor(math.log10(high - low))
    if low.is_integer() and high.is_integer():
        decimals = min(decimals, 0)
    step = 10.0**-decimals
    low, high = math.floor(low / step) * step, math.ceil(high / step) * step
    return round(low, decimals), round(high, decimals)


def clipped_shares(measured: list[Measured], window: Window) -> tuple[float, float]:
    """The shares of the values that lie below the window, and above it."""
    if not measured:
        return 0.0, 0.0
    ranges = np.array(window)
    below = np.mean([np.mean(image.grid < ranges[:, :1]) for image in measured])
    above = np.mean([np.mean(image.grid > ranges[:, 1:]) for image in measured])
    return float(below), float(above)


def _levels_kept(image: Measured, window: Window) -> float | None:
    """How many of the 256 levels the image's best channel spans. None if the image is flat."""
    if not (image.content[:, 1] > image.content[:, 0]).any():
        return None
    low, high = np.array(window).T
    inside = image.content.clip(low[:, None], high[:, None])
    return float(np.fmax.reduce((inside[:, 1] - inside[:, 0]) / (high - low)) * 255)


def crowded_range(measured: list[Measured], window: Window) -> Range | None:
    """The range of four fifths of the values, if they differ but fall within one level."""
    values = np.concatenate([image.grid.ravel() for image in measured])
    values = values[np.isfinite(values)]
    if len(window) > 1 or not len(values):
        return None
    low, high = np.quantile(values, (0.1, 0.9)).tolist()
    return (low, high) if 0 < high - low < (window[0][1] - window[0][0]) / 255 else None


def format_span(measured: list[Measured]) -> str:
    """The lowest and the highest value of the images, in words."""
    values = np.concatenate([image.grid.ravel() for image in measured])
    return f"{np.fmin.reduce(values):.6g} to {np.fmax.reduce(values):.6g}"


def without_contrast(measured: dict[int, Measured], window: Window) -> list[int]:
    """The images that have content, but are nearly of one colour after the window."""
    kept = {index: _levels_kept(image, window) for index, image in measured.items()}
    return [index for index, levels in kept.items() if levels is not None and levels < _LOST_LEVELS]


def format_window(window: Window) -> str:
    """The window as `data.pixel_range` takes it."""
    pairs = [f"[{low:.10g}, {high:.10g}]" for low, high in window]
    return pairs[0] if len(pairs) == 1 else f"[{', '.join(pairs)}]"
