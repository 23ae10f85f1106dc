"""Warns of images to predict that are not on the scale of a model's training images."""

from collections.abc import Iterator

import numpy as np

from workbench_core.backend.data.conversion import Conversion
from workbench_core.backend.data.image_sample import ImageSample
from workbench_core.backend.data.pixel_range import (
    Measured,
    clipped_shares,
    format_span,
    format_window,
    without_contrast,
)
from workbench_core.backend.data.stores import Store

_LIKE_EIGHT_BIT = (((0, 1),), ((0, 255),), ((0, 65535),))
"""The windows that any program uses when it saves an image in 8 bits."""


def warnings_about_new(store: Store, channels: int, conversion: Conversion) -> Iterator[str]:
    """Says where images that are to be predicted do not suit the model's window."""
    new = ImageSample(store, np.arange(len(store)), channels, conversion)
    if animated := [index for index, each in new.facts.items() if each.is_animated]:
        yield f"Only the first frame of {store.name(animated[0])} and other animations is used."
    window = conversion.window
    if not window:
        if new.deep:
            yield (
                f"The model was trained on 8-bit images, but {store.name(new.deep[0])} is "
                f"{new.facts[new.deep[0]].dtype}. It is scaled without a pixel range."
            )
        return
    if new.eight_bit and not conversion.windows_eight_bit and window not in _LIKE_EIGHT_BIT:
        yield (
            f"The model's pixel range is {format_window(window)}, but "
            f"{store.name(new.eight_bit[0])} has 8 bits. It is taken as it is, as if it had been "
            "saved through that range."
        )
    measured = new.measure(new.deep + new.eight_bit if conversion.windows_eight_bit else new.deep)
    lost = set(without_contrast(measured, window))
    far = [
        index for index, image in measured.items() if index in lost or _is_far(image, conversion)
    ]
    if far:
        yield (
            f"{len(far):,} of {len(measured):,} images lie far outside the model's pixel range, "
            f"{format_window(window)}, or fill almost none of it. {store.name(far[0])} runs from "
            f"{format_span([measured[far[0]]])}. Save them on the scale of the training images."
        )


def _is_far(image: Measured, conversion: Conversion) -> bool:
    """Whether much more of the image is clipped than was of the training images."""
    limit = min(0.25 + 2 * conversion.clipped, 0.98)
    return sum(clipped_shares([image], conversion.window)) > limit
