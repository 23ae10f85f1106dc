"""Turns an image file of any common kind into upright 8-bit pixels."""

import io
import math
import warnings
from contextlib import suppress

import numpy as np
import simplejpeg
import torch
from PIL import Image, ImageOps
from torch.nn.functional import interpolate

from workbench_core.backend.data.problems import BadSample
from workbench_core.errors import first_line

SUFFIXES = (
    ".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff",
    ".webp", ".ppm", ".pgm", ".pbm", ".avif",
)  # fmt: skip
MAX_PIXELS = 120_000_000
BACKGROUND = (255, 255, 255)
"""The colour that shows through transparent pixels."""
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF")
_ORIENTATION = 0x0112
"""The EXIF tag. Its value is 1 for an upright image, and 5 to 8 for one on its side."""

# `MAX_PIXELS` replaces Pillow's limit, and damaged metadata does not harm the pixels.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", module="PIL.TiffImagePlugin")


def open_image(file: str | io.BytesIO) -> Image.Image:
    """Opens an image without decoding its pixels. Raises `BadSample`."""
    too_large = f"over the limit of {MAX_PIXELS // 10**6} million pixels; scale it down"
    try:
        image = Image.open(file, formats=_FORMATS)
    except Image.DecompressionBombError:
        raise BadSample(too_large) from None
    except Image.UnidentifiedImageError:
        raise BadSample("not an image, or its header is damaged") from None
    except Exception as error:  # Pillow's plugins raise many kinds of error on damaged headers.
        raise BadSample(getattr(error, "strerror", None) or first_line(error)) from None
    if image.width * image.height > MAX_PIXELS:
        image.close()
        raise BadSample(f"{image.width}x{image.height} is {too_large}")
    return image


def header(path: str) -> tuple[int, int, int]:
    """The channels, height and width of the upright image."""
    with open_image(path) as image:
        grey = image.mode in ("1", "L", "LA", "F") or image.mode.startswith("I")
        sideways = image.format == "JPEG" and _orientation(image) in (5, 6, 7, 8)
        channels = 1 if grey else 3
        if sideways:
            return channels, image.width, image.height
        return channels, image.height, image.width


def plain_jpeg(path: str) -> tuple[bytes, int, int] | None:
    """The bytes, height and width of an upright JPEG in grey or YCbCr. None for any other file.

    Any JPEG decoder reads these correctly. Every other file goes through Pillow.
    """
    with suppress(OSError, ValueError, KeyError), io.FileIO(path) as file:
        if file.read(2) != b"\xff\xd8":
            return None
        file.seek(0)
        data = file.read()
        height, width, colour_space, _ = simplejpeg.decode_jpeg_header(data)
        if colour_space not in ("YCbCr", "Gray") or height * width > MAX_PIXELS:
            return None
        has_exif = data.find(b"Exif\0\0", 0, 2**17) >= 0
        if has_exif and _orientation(open_image(io.BytesIO(data))) != 1:
            return None
        return data, height, width
    return None


def is_image_name(name: str) -> bool:
    """Whether a file's name ends like that of an image that can be read."""
    return name.lower().endswith(SUFFIXES)


def decode(path: str, channels: int, at_least: int = 0) -> np.ndarray:
    """Height x width x `channels`, uint8. A JPEG may come scaled down, to sides of `at_least`."""
    if jpeg := plain_jpeg(path):
        data, height, width = jpeg
        # libjpeg's other scales have no SIMD code, and are slower than the full size.
        factor = next((f for f in (8, 4, 2) if 0 < at_least * f <= min(height, width)), 1)
        with suppress(ValueError):  # Pillow then decides whether the damage matters.
            return simplejpeg.decode_jpeg(
                data,
                "GRAY" if channels == 1 else "RGB",
                min_height=math.ceil(height / factor),
                min_width=math.ceil(width / factor),
            )
    with open_image(path) as image:
        try:
            ImageOps.exif_transpose(image, in_place=True)
            return to_pixels(image, channels)
        except Exception as error:
            raise BadSample(f"cannot be decoded: {first_line(error)}") from None


def to_pixels(image: Image.Image, channels: int) -> np.ndarray:
    """An image of any mode as height x width x `channels`, in uint8."""
    if image.mode.startswith("I"):  # Pillow would clip 16 bits at 255, not scale them.
        image = Image.fromarray(to_uint8(np.asarray(image).clip(0, 65535).astype(np.uint16)))
    elif image.mode == "F":
        image = Image.fromarray(to_uint8(np.asarray(image)))
    elif image.has_transparency_data:
        backdrop = Image.new("RGBA", image.size, BACKGROUND)
        image = Image.alpha_composite(backdrop, image.convert("RGBA"))
    mode = "L" if channels == 1 else "RGB"
    pixels = np.array(image if image.mode == mode else image.convert(mode))
    return pixels.reshape(image.height, image.width, channels)


def with_channels(pixels: np.ndarray, channels: int) -> np.ndarray:
    """Converts grey, RGB or RGBA pixels to 1 or 3 channels."""
    if pixels.shape[2] == channels:
        return pixels
    if pixels.shape[2] not in (1, 3, 4) or channels not in (1, 3):
        raise BadSample(f"its number of channels is {pixels.shape[2]}, not {channels}")
    return to_pixels(Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels), channels)


def to_uint8(array: np.ndarray) -> np.ndarray:
    """Converts pixels from uint16, from floats in 0 to 1, or from any numbers in 0 to 255."""
    if array.dtype == np.uint8:
        return array
    low, high = array.min(), array.max()
    if array.dtype.kind == "u" and array.dtype.itemsize == 2:
        return (array / np.float32(257)).round().astype(np.uint8)
    if array.dtype.kind in "fb" and low >= 0 and high <= 1:
        return (array * np.float32(255)).round().astype(np.uint8)
    if low >= 0 and high <= 255:
        return array.round().astype(np.uint8)
    raise BadSample(
        f"pixels run from {low:.4g} to {high:.4g}; give 0 to 1 or 0 to 255, and leave "
        "normalising to data.augment"
    )


def channels_last(images: np.ndarray, channels: int | str = "auto") -> np.ndarray:
    """A view of count x height x width x channels. Channels may come first, last or never.

    `channels` is the value of `data.channels`. If only one of the two axes has that length, and
    neither has that of grey or colour, it is taken for the channels.
    """
    if images.ndim == 3:
        return images[..., None]
    if images.ndim != 4:
        raise BadSample(f"a sample of shape {images.shape[1:]} is not an image")
    return (
        images.transpose(0, 2, 3, 1) if channels_come_first(images.shape[1:], channels) else images
    )


def channels_come_first(shape: tuple[int, ...], channels: int | str = "auto") -> bool:
    """Whether a sample of three axes is channels x height x width. See `channels_last`."""
    first, middle, last = shape
    for usual in ((1, 3), (channels,), (4,)):
        if last in usual or first in usual:
            return last not in usual
    if first == middle or middle == last:  # Images are often square, even with many channels.
        return first != middle
    return first < last


def resize(pixels: np.ndarray, height: int, width: int) -> np.ndarray:
    """Resizes in uint8, bilinearly and with antialiasing, as torchvision does."""
    if pixels.shape[:2] == (height, width):
        return pixels
    # NumPy makes the views, because each torch call would give up the GIL to another thread.
    # Indexing by `[None]` would give a stride of 0, which torch does not see as channels_last.
    batch = torch.from_numpy(
        np.ascontiguousarray(pixels).reshape(1, *pixels.shape).transpose(0, 3, 1, 2)
    )
    batch = interpolate(batch, (height, width), mode="bilinear", antialias=True)
    return batch.numpy()[0].transpose(1, 2, 0)


def _orientation(image: Image.Image) -> int:
    try:
        return int(image.getexif().get(_ORIENTATION, 1))
    except Exception:
        return 1
