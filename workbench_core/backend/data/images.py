"""Reads the upright pixels of an image file of any common kind."""

import io
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import simplejpeg
import torch
from PIL import Image, ImageMode, ImageOps
from torch.nn.functional import interpolate

from workbench_core.backend.data.channels import channels_come_first, own_channels
from workbench_core.backend.data.formats.deep_colour import is_deep_colour, read_deep_colour
from workbench_core.backend.data.formats.tiff import TIFF_SIGNATURES, open_stack
from workbench_core.backend.data.problems import BadSample
from workbench_core.errors import first_line

SUFFIXES = (
    ".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff",
    ".webp", ".ppm", ".pgm", ".pbm", ".avif",
)  # fmt: skip
MAX_PIXELS = 120_000_000
_TOO_LARGE = f"over the limit of {MAX_PIXELS // 10**6} million pixels; scale it down"
BACKGROUND = (255, 255, 255)
"""The colour that shows through transparent pixels."""
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF")
_ORIENTATION = 0x0112
"""The EXIF tag. Its value is 1 for an upright image, and 5 to 8 for one on its side."""
_SIDEWAYS = (5, 6, 7, 8)
JPEG_SIGNATURE = b"\xff\xd8"
START_OF_SCAN = b"\xff\xda"
"""The marker that ends a JPEG's header."""
_JPEG_HEADER_BYTES = 2**17
_START_BYTES = 1024
"""This much of a file tells its format, and holds the header of a PNM file."""

# `MAX_PIXELS` replaces Pillow's limit, and damaged metadata does not harm the pixels.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", module="PIL.TiffImagePlugin")


class ImageFacts(NamedTuple):
    """What is known of an image without converting its pixels."""

    shape: tuple[int, int, int]
    """The channels, height and width of the upright image. An alpha channel does not count."""
    dtype: str
    """NumPy's name for the type of its values."""
    orientation: int = 1
    """The EXIF orientation that `decode` applies, from 1 to 8."""
    has_alpha: bool = False
    has_pages: bool = False
    other_pages: bool = False
    """Whether the file has smaller pages too, which are not used."""
    is_animated: bool = False
    needs_own_reader: bool = False
    """Whether Pillow alone may fail on the file, or give other values."""


def open_image(file: str | io.BytesIO) -> Image.Image:
    """Opens an image without decoding its pixels. Raises `BadSample`."""
    try:
        image = Image.open(file, formats=_FORMATS)
    except Image.DecompressionBombError:
        raise BadSample(_TOO_LARGE) from None
    except Image.UnidentifiedImageError:
        raise BadSample("not an image, or its header is damaged") from None
    except Exception as error:  # Pillow's plugins raise many kinds of error on damaged headers.
        raise BadSample(getattr(error, "strerror", None) or first_line(error)) from None
    if image.width * image.height > MAX_PIXELS:
        image.close()
        raise BadSample(f"{image.width}x{image.height} is {_TOO_LARGE}")
    return image


def header(path: str, first_rules: bool = False) -> tuple[int, int, int]:
    """The channels, height and width of the upright image. Raises `BadSample`."""
    if not first_rules:
        return facts_of(path).shape
    with open_image(path) as image:
        return _upright_shape(image, _orientation(image) if image.format == "JPEG" else 1)


def facts_of(path: str) -> ImageFacts:
    """Reads a file's header. Raises `BadSample`."""
    start = first_bytes(path, of_jpeg=_JPEG_HEADER_BYTES)
    if shape := _plain_jpeg_shape(start):
        return ImageFacts(shape, "uint8")
    is_tiff = start.startswith(TIFF_SIGNATURES)
    if is_tiff and (facts := _facts_of_stack(path)):
        return facts
    with open_image(path) as image:
        deep_colour = is_deep_colour(start)
        orientation = _orientation(image)
        # Pillow gives the size of a TIFF as it is upright.
        channels, height, width = _upright_shape(image, 1 if is_tiff else orientation)
        if (
            deep_colour and image.format == "PNG" and start[25:26] == b"\x04"
        ):  # Pillow opens grey with alpha as RGBA.
            channels = 1
        own_type = "uint8" if image.mode == "1" else ImageMode.getmode(image.mode).typestr
        try:
            is_animated = image.format not in ("MPO", "TIFF") and getattr(
                image, "is_animated", False
            )
        except Exception:  # Only a later frame is damaged.
            is_animated = True
        return ImageFacts(
            (channels, height, width),
            "uint16" if deep_colour else np.dtype(own_type).name,
            orientation if 1 <= orientation <= 8 else 1,
            has_alpha=image.mode in ("LA", "RGBA"),
            is_animated=bool(is_animated),
            needs_own_reader=deep_colour,
        )


def _facts_of_stack(path: str) -> ImageFacts | None:
    """None if the TIFF file is one that Pillow reads."""
    with open_stack(path) as stack:
        if stack.needs_pillow:
            return None
        height, width, channels = stack.shape
        if height * width > MAX_PIXELS:
            raise BadSample(f"{width}x{height} is {_TOO_LARGE}")
        if stack.orientation in _SIDEWAYS:
            height, width = width, height
        own = own_channels(stack.values()) if stack.claims_alpha else channels
        return ImageFacts(
            (own, height, width),
            stack.dtype.name,
            stack.orientation if 1 <= stack.orientation <= 8 else 1,
            has_alpha=own < channels,
            has_pages=stack.has_pages,
            other_pages=stack.other_pages,
            needs_own_reader=True,
        )


def _upright_shape(image: Image.Image, orientation: int) -> tuple[int, int, int]:
    grey = image.mode in ("1", "L", "LA", "F") or image.mode.startswith("I")
    width, height = image.size[::-1] if orientation in _SIDEWAYS else image.size
    return 1 if grey else 3, height, width


def first_bytes(path: str, of_jpeg: int = _START_BYTES) -> bytes:
    """The start of a file. Of a JPEG it is `of_jpeg` bytes, or the whole file if that is -1."""
    try:
        with io.FileIO(path) as file:
            start = file.read(_START_BYTES)
            if start.startswith(JPEG_SIGNATURE):
                file.seek(0)
                return file.read(of_jpeg)
            return start
    except (OSError, ValueError) as error:
        raise BadSample(getattr(error, "strerror", None) or first_line(error)) from None


def plain_jpeg(path: str) -> tuple[bytes, int, int] | None:
    """The bytes, height and width of an upright JPEG in grey or YCbCr. None for any other file.

    Any JPEG decoder reads these correctly. Raises `BadSample` if the file does not open.
    """
    data = first_bytes(path, of_jpeg=-1)
    shape = _plain_jpeg_shape(data)
    return None if shape is None else (data, *shape[1:])


def _plain_jpeg_shape(data: bytes) -> tuple[int, int, int] | None:
    if not data.startswith(JPEG_SIGNATURE):
        return None
    with suppress(ValueError, KeyError, BadSample):
        height, width, colour_space, _ = simplejpeg.decode_jpeg_header(data)
        if colour_space not in ("YCbCr", "Gray") or height * width > MAX_PIXELS:
            return None
        has_exif = data.find(b"Exif\0\0", 0, _jpeg_header_size(data)) >= 0
        if has_exif and _orientation(open_image(io.BytesIO(data))) != 1:
            return None
        return 1 if colour_space == "Gray" else 3, height, width
    return None


def _jpeg_header_size(data: bytes) -> int:
    """The bytes before the compressed pixels, or `_JPEG_HEADER_BYTES` if they are not found.

    It steps from segment to segment, since a segment may hold a thumbnail with markers of its own.
    """
    position = len(JPEG_SIGNATURE)
    while position < _JPEG_HEADER_BYTES and data.startswith(b"\xff", position):
        if data.startswith(START_OF_SCAN, position):
            return position
        position += 2 + int.from_bytes(data[position + 2 : position + 4])
    return _JPEG_HEADER_BYTES


def is_image_name(name: str) -> bool:
    """Whether a file's name ends like that of an image that can be read."""
    return name.lower().endswith(SUFFIXES)


def decode(
    path: str,
    channels: int,
    at_least: int = 0,
    first_rules: bool = False,
    buffer: np.ndarray | None = None,
) -> np.ndarray:
    """Height x width x channels. A JPEG may come scaled down, to sides of `at_least`.

    An ordinary 8-bit file is made grey or RGB if `channels` is 1 or 3. Any other keeps its own
    values and channels, for a `Conversion`. With `first_rules`, every file is taken as ordinary.

    A plain JPEG is decoded into the first bytes of `buffer`, if it fits there.
    """
    data = first_bytes(path, of_jpeg=-1)
    if shape := _plain_jpeg_shape(data):
        _, height, width = shape
        # libjpeg's other scales have no SIMD code, and are slower than the full size.
        factor = next((f for f in (8, 4, 2) if 0 < at_least * f <= min(height, width)), 1)
        height, width = math.ceil(height / factor), math.ceil(width / factor)
        fits = (
            buffer is not None and channels in (1, 3) and height * width * channels <= len(buffer)
        )
        with suppress(ValueError):  # Pillow then decides whether the damage matters.
            return simplejpeg.decode_jpeg(
                data,
                "GRAY" if channels == 1 else "RGB",
                min_height=height,
                min_width=width,
                buffer=buffer if fits else None,
            )
    if not first_rules:
        return read_values(path, data, channels)
    with open_image(path) as image, _decoding():
        ImageOps.exif_transpose(image, in_place=True)
        return to_pixels(image, channels)


def read_values(path: str, start: bytes, channels: int) -> np.ndarray:
    """Like `decode`, for a file whose first bytes are `start`, and always at its full size."""
    file: str | io.BytesIO = path
    if start.startswith(TIFF_SIGNATURES):
        with open_stack(path) as stack:
            if stack.shape[0] * stack.shape[1] > MAX_PIXELS:
                raise BadSample(f"{stack.shape[1]}x{stack.shape[0]} is {_TOO_LARGE}")
            if not stack.needs_pillow:
                return turned(stack.values(), stack.orientation)
        # Given a path, Pillow maps the file into memory, and then scrambles one on its side.
        file = io.BytesIO(Path(path).read_bytes())
    with open_image(file) as image, _decoding():
        if is_deep_colour(start):
            values = turned(read_deep_colour(path), _orientation(image))
            is_grey_with_alpha = values.shape[2] == 2 and channels != 2
            return values[..., [0, 0, 0, 1]] if is_grey_with_alpha else values
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode == "F" or image.mode.startswith("I"):
            return np.array(image)[..., None]
        if channels in (1, 3):
            return to_pixels(image, channels)
        if image.mode in ("L", "LA", "RGB", "RGBA"):
            return np.atleast_3d(np.array(image))
        return np.array(image.convert("RGBA" if image.has_transparency_data else "RGB"))


@contextmanager
def _decoding() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise BadSample(f"cannot be decoded: {first_line(error)}") from None


def turned(values: np.ndarray, orientation: int) -> np.ndarray:
    """The values upright, given the file's EXIF orientation."""
    if orientation in _SIDEWAYS:
        values = values.transpose(1, 0, 2)
    if orientation in (3, 4, 7, 8):
        values = values[::-1]
    if orientation in (2, 3, 6, 7):
        values = values[:, ::-1]
    return np.ascontiguousarray(values)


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

    `channels` is the value of `data.channels`, which helps to tell their axis.
    """
    if images.ndim == 3:
        return images[..., None]
    if images.ndim != 4:
        raise BadSample(f"a sample of shape {images.shape[1:]} is not an image")
    return (
        images.transpose(0, 2, 3, 1) if channels_come_first(images.shape[1:], channels) else images
    )


def resize(pixels: np.ndarray, height: int, width: int, mode: str = "bilinear") -> np.ndarray:
    """Resizes in uint8 and with antialiasing, as torchvision does."""
    if pixels.shape[:2] == (height, width):
        return pixels
    # NumPy makes the views, because each torch call would give up the GIL to another thread.
    # Indexing by `[None]` would give a stride of 0, which torch does not see as channels_last.
    batch = torch.from_numpy(
        np.ascontiguousarray(pixels).reshape(1, *pixels.shape).transpose(0, 3, 1, 2)
    )
    batch = interpolate(batch, (height, width), mode=mode, antialias=True)
    return batch.numpy()[0].transpose(1, 2, 0)


def _orientation(image: Image.Image) -> int:
    try:
        # A PNG's own `getexif` would decode all its pixels, to look for EXIF data after them.
        return int(Image.Image.getexif(image).get(_ORIENTATION, 1))
    except Exception:
        return 1
