"""Reads a mask's file as one number for each pixel, its code, whatever the file stores.

A class number, a grey level and a grey colour are their own codes. Any other colour has the code
`COLOUR + 0xRRGGBB`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps
from scipy import ndimage

from workbench_core.backend.data import images
from workbench_core.backend.data.problems import BadSample
from workbench_core.errors import first_line

WHITE = 255
LARGEST_NUMBER = 65_535
COLOUR = 1 << 24
TRANSPARENT = 1 << 25
"""It has a code of its own only beside opaque black. Otherwise transparent pixels are black."""


class StoredMask(NamedTuple):
    """A mask as its file holds it."""

    values: np.ndarray
    """Each pixel's code, or its index if there is a palette."""
    palette: np.ndarray | None
    """The code of each index's colour."""
    is_jpeg: bool

    def codes(self, by_colour: bool) -> np.ndarray:
        if by_colour and self.palette is not None:
            return self.palette[self.values]
        return self.values


def read_mask(path: str) -> StoredMask:
    """The mask, turned as its own EXIF says. Raises `BadSample`."""
    try:
        facts = images.facts_of(path)
        if facts.has_pages or facts.is_animated:
            raise BadSample("it has several pages; save one, with a value for each class")
        if facts.needs_own_reader:
            return StoredMask(_codes_of_channels(images.decode(path, 0)), None, is_jpeg=False)
        with images.open_image(path) as image:
            ImageOps.exif_transpose(image, in_place=True)
            return StoredMask(*_values_and_palette(image), image.format in ("JPEG", "MPO"))
    except Exception as error:  # Pillow's decoders raise many kinds of error.
        raise BadSample(f"its mask cannot be read: {first_line(error)}") from None


def _values_and_palette(image: Image.Image) -> tuple[np.ndarray, np.ndarray | None]:
    if image.mode == "1":
        return np.asarray(image.convert("L")) // WHITE, np.array([0, WHITE], np.int32)
    if image.mode == "P":
        listed = image.getpalette() or []
        colours = np.array(listed + [0] * (768 - len(listed))).reshape(256, 3)
        return np.asarray(image), codes_of(colours)
    if image.mode in ("L", "F") or image.mode.startswith("I"):
        return _whole_numbers(np.asarray(image)), None
    if image.mode != "RGB":
        image = image.convert("RGBA")
    return _codes_of_channels(np.asarray(image)), None


def _codes_of_channels(pixels: np.ndarray) -> np.ndarray:
    channels = pixels.shape[2]
    if channels not in (1, 3, 4):
        raise BadSample(f"it has {channels} channels; save one, with a value for each class")
    pixels = _whole_numbers(pixels)
    if channels == 1:
        return pixels[..., 0]
    if pixels.dtype != np.uint8 and pixels[..., :3].max() > WHITE:
        pixels = pixels >> 8
    codes = codes_of(pixels[..., :3])
    return _with_transparency(codes, pixels[..., 3]) if channels == 4 else codes


def _whole_numbers(values: np.ndarray) -> np.ndarray:
    if values.dtype == np.uint8:
        return values
    low, high = values.min(), values.max()
    has_fractions = values.dtype.kind == "f" and (values % 1).any()
    if has_fractions and 0 <= low <= high <= 1:  # Blur has softened the edges between 0 and 1.
        return (values * WHITE).round().astype(np.uint8)
    if has_fractions or high > LARGEST_NUMBER or (low < 0 and high >= WHITE):
        raise BadSample(
            f"it runs from {low:.4g} to {high:.4g}, and must hold whole numbers from 0 to "
            f"{LARGEST_NUMBER}"
        )
    numbers = values.astype(np.int32)
    return np.where(numbers < 0, WHITE, numbers)  # -1 and -100 mark void pixels, as 255 does.


def _with_transparency(codes: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    if alpha.min() == alpha.max():
        is_blank = alpha.max() == 0 and codes.min() == codes.max()
        return np.zeros_like(codes) if is_blank else codes
    # An edge that fades out ends where it is half as opaque as its object.
    is_visible = alpha > ndimage.maximum_filter(alpha, 5) // 2
    if not codes[is_visible].any():  # It is drawn in the alpha channel alone.
        return np.where(is_visible, WHITE, 0).astype(np.int32)
    has_black = (codes[alpha == alpha.max()] == 0).any()
    return np.where(is_visible, codes, TRANSPARENT if has_black else 0).astype(np.int32)


def codes_of(colours: np.ndarray) -> np.ndarray:
    """The codes of colours, whose last axis is red, green and blue."""
    red, green, blue = (colours[..., channel].astype(np.int32) for channel in range(3))
    is_grey = (red == green) & (green == blue)
    return np.where(is_grey, red, COLOUR | red << 16 | green << 8 | blue)


def colours_of(codes: np.ndarray | Sequence[int]) -> np.ndarray:
    """Red, green and blue along a new last axis, in float32. Transparent is far from any colour."""
    array = np.asarray(codes, np.int32)[..., None]
    channels = array >> np.array([16, 8, 0], np.int32) & 255
    colours = np.where(array >= COLOUR, channels, array).astype(np.float32)
    return np.where(array == TRANSPARENT, np.float32(-WHITE), colours)


def distances(codes: np.ndarray | Sequence[int], code: int | np.ndarray) -> np.ndarray:
    """How many levels each of `codes` is from `code`, in the channel where they differ most."""
    return np.abs(colours_of(codes) - colours_of(np.asarray(code))).max(axis=-1)


def parse_code(value: int | str) -> int:
    """The code of a number, or of a colour such as "#ff0000"."""
    if isinstance(value, str) and value.startswith("#"):
        return int(codes_of(np.array(list(bytes.fromhex(value[1:])))))
    return int(value)


def spell_code(code: int, as_colour: bool = False) -> str:
    """A code as `data.mask_values` takes it."""
    if code == TRANSPARENT:
        return "transparent"
    if code >= COLOUR or (as_colour and code <= WHITE):
        return "#" + bytes(colours_of([code])[0].astype(np.uint8)).hex()
    return str(code)


def spell_codes(codes: Sequence[int], most: int = 8) -> str:
    """Some codes for a sentence, such as "0, 128 and 255"."""
    as_colour = max(codes) >= COLOUR
    words = [spell_code(code, as_colour) for code in codes[:most]]
    if len(codes) > most:
        words.append(f"{len(codes) - most:,} more")
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def as_option(codes: Sequence[int]) -> str:
    """The value of `data.mask_values` that lists these codes, if that is short enough to show."""
    if len(codes) > 20 or TRANSPARENT in codes:
        return "the whole list"
    if max(codes) < COLOUR:
        return str(list(codes))
    return "[" + ", ".join(f'"{spell_code(code, as_colour=True)}"' for code in codes) + "]"
