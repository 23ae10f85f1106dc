"""Decides whether an array's samples are features, signals or images, and lays them out so."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from workbench_core.backend.data import images
from workbench_core.backend.data.formats.array_files import StoredArray
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions

_KEY = "data.array_kind"
_SMALLEST_IMAGE = 8
"""A sample with a shorter side than this is unlikely to be an image."""


@dataclass(frozen=True)
class ArrayKind:
    """What the samples of an array are, and how a block of them is turned into stored samples."""

    name: Literal["features", "signals", "images"]
    transposed: bool = False
    """Whether the axes of a sample change places, so that the channels are where they belong."""
    doubt: str | None = None

    def arranged(self, block: np.ndarray) -> np.ndarray:
        """Images get their channels last, and keep their type. Other samples become float32."""
        if self.name == "images":
            if block.ndim == 3:
                return block[..., None]
            return block.transpose(0, 2, 3, 1) if self.transposed else block
        with np.errstate(over="ignore"):  # Values that are not finite are reported later.
            values = block.astype(np.float32, copy=False)
        if self.name == "features":
            return values.reshape(len(values), -1)
        if values.ndim == 2:
            return values[:, None]
        return values.transpose(0, 2, 1) if self.transposed else values


def kind_of(array: StoredArray, options: DataOptions) -> ArrayKind:
    """Raises `InputError` if the samples cannot be of the kind that `data.array_kind` names."""
    shape, wanted = array.shape[1:], options.array_kind
    if array.dtype.kind not in "biuf" and (len(shape) > 1 or array.dtype.kind not in "SU"):
        raise ValueError(f"its samples are of the type {array.dtype}")
    if wanted in ("features", "ids") or (wanted == "auto" and len(shape) < 2):
        return ArrayKind("features")
    if wanted == "auto" and len(shape) == 2 and not options.first_rules:
        return _signals_or_images(shape, array.dtype)
    if wanted in ("auto", "images"):
        if len(shape) not in (2, 3):
            raise InputError(
                f"A sample of shape {shape} is not an image. Reshape the array, or set {_KEY} to "
                "features.",
                _KEY,
            )
        first = len(shape) == 3 and images.channels_come_first(shape, options.channels)
        return ArrayKind("images", transposed=first)
    if len(shape) not in (1, 2):
        raise InputError(
            f"A sample of shape {shape} is not a signal, which has steps and channels. Change "
            f"{_KEY}.",
            _KEY,
        )
    if wanted == "signals":
        return ArrayKind("signals", transposed=shape[0] > shape[-1])
    return ArrayKind("signals", transposed=wanted == "steps_by_channels")


def _signals_or_images(shape: tuple[int, ...], dtype: np.dtype) -> ArrayKind:
    """Samples of two axes may be grey images. Signals are far longer than they have channels."""
    short, long = sorted(shape)
    size = f"Samples of {shape[0]}x{shape[1]}"
    could_be_pixels = dtype == np.uint8
    if short < _SMALLEST_IMAGE:
        are_signals = long >= 2 * short and long > _SMALLEST_IMAGE
    else:
        are_signals = long >= 4 * short and not could_be_pixels
    if are_signals:
        doubt = None
        if short > 2 * _SMALLEST_IMAGE or could_be_pixels:
            doubt = (
                f"{size} are taken as signals of {short} channels. Set {_KEY} to signals to "
                "confirm that, or to images."
            )
        return ArrayKind("signals", transposed=shape[0] > shape[1], doubt=doubt)
    if could_be_pixels or long < 1.5 * short:
        return ArrayKind("images")
    doubt = f"{size} are taken as grey images. Set {_KEY} to images to confirm that, or to signals."
    return ArrayKind("images", doubt=doubt)
