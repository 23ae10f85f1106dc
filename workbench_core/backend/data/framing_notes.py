"""Tells the user how images are fitted to the model's frame, and what that costs them."""

import math
from collections import Counter
from collections.abc import Iterator

from workbench_core.backend.data.framing import Frame

Sizes = Counter[tuple[int, ...]]
"""How many images have each height and width."""

_STRONG_STRETCH = 1.55
"""A photograph of 3:2 in a square stays below this, and one of 16:9 does not."""
_SHARE_WORTH_TELLING = 0.1


def framing_notes(frame: Frame, sizes: Sizes) -> Iterator[str]:
    """Sentences on what happens to images of those sizes."""
    size = f"{frame.height} pixels high and {frame.width} wide"
    if frame.crop_share != 1:
        yield f"Only the central {frame.crop_share:.1%} of each side is kept (data.crop_share)."
    elif set(sizes) == {(frame.height, frame.width)}:
        yield f"Images keep their size, {size}."
        return
    overlap = sum(count / _stretch(frame, each) for each, count in sizes.items()) / sizes.total()
    if overlap > 0.99:
        yield f"Images are resized to {size}, which keeps their proportions."
    elif frame.resize == "crop":
        yield (
            f"Images are resized and cropped about their centre to {size}, which cuts away "
            f"{1 - overlap:.0%} of an image on average."
        )
    elif frame.resize == "pad":
        yield (
            f"Images are resized and padded with black to {size}. The padding is "
            f"{1 - overlap:.0%} of the model's input on average."
        )
    else:
        yield f"Images are squashed to {size}."
        yield from _distortion(frame, sizes)
    yield from _swapped_sides(frame, sizes)


def _stretch(frame: Frame, size: tuple[int, ...]) -> float:
    """How many times more one axis is scaled than the other, if the image fills the frame."""
    height, width = size
    ratio = (width * frame.height) / (height * frame.width)
    return max(ratio, 1 / ratio)


def _distortion(frame: Frame, sizes: Sizes) -> Iterator[str]:
    distorted = Counter({s: n for s, n in sizes.items() if _stretch(frame, s) >= _STRONG_STRETCH})
    share = distorted.total() / sizes.total()
    if share < _SHARE_WORTH_TELLING:
        return
    most = max(_stretch(frame, size) for size in distorted)
    advice = "set data.resize to 'crop' or 'pad'"
    (height, width), count = distorted.most_common(1)[0]
    if count > sizes.total() / 2:
        scale = min(math.sqrt(frame.height * frame.width / (height * width)), 1)
        suited = [max(round(side * scale / 8) * 8, 8) for side in (height, width)]
        advice += f", or data.image_size to a height and a width such as {suited}"
    yield (
        f"Squashing distorts {share:.0%} of the images a lot: it stretches them up to {most:.1f} "
        f"times. To keep their proportions, {advice}."
    )


def _swapped_sides(frame: Frame, sizes: Sizes) -> Iterator[str]:
    turned = Frame(frame.width, frame.height)
    suited = sum(n for s, n in sizes.items() if _stretch(turned, s) < 1.1 < _stretch(frame, s))
    if suited > sizes.total() / 2:
        yield (
            f"data.image_size has the height first. [{frame.width}, {frame.height}] would suit "
            "these images better."
        )
