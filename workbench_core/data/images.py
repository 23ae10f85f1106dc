"""Turns an image file of any common kind into upright 8-bit pixels."""

import warnings
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from torch.nn.functional import interpolate

from workbench_core.errors import first_line

SUFFIXES = (
    *(".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff"),
    *(".webp", ".ppm", ".pgm", ".pbm", ".avif"),
)
MAX_PIXELS = 120_000_000
BACKGROUND = (255, 255, 255)
"""What transparent pixels are laid over."""

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # We have our own limit.


class BadSample(Exception):
    """One sample cannot be read; the message says why."""


def open_image(path: str | Path) -> Image.Image:
    """Reads the header only."""
    too_large = f"over the limit of {MAX_PIXELS // 10**6} million pixels; scale it down"
    try:
        image = Image.open(path)
    except Image.DecompressionBombError:
        raise BadSample(too_large) from None
    except Image.UnidentifiedImageError:
        raise BadSample("not an image, or its header is damaged") from None
    except Exception as error:  # Pillow's plugins raise all sorts on damaged headers.
        raise BadSample(getattr(error, "strerror", None) or first_line(error)) from None
    if image.width * image.height > MAX_PIXELS:
        image.close()
        raise BadSample(f"{image.width}x{image.height} is {too_large}")
    return image


def is_grey(image: Image.Image) -> bool:
    return image.mode in ("1", "L", "LA", "F") or image.mode.startswith("I")


def decode(path: str | Path, channels: int) -> np.ndarray:
    """Height x width x `channels`, uint8."""
    with open_image(path) as image:
        try:
            ImageOps.exif_transpose(image, in_place=True)
            return to_pixels(image, channels)
        except Exception as error:
            raise BadSample(f"cannot be decoded: {first_line(error)}") from None


def to_pixels(image: Image.Image, channels: int) -> np.ndarray:
    if image.mode.startswith("I"):  # Pillow would clip 16 bits at 255, not scale them.
        image = Image.fromarray((np.asarray(image).clip(0, 65535) / 257).round().astype(np.uint8))
    elif image.has_transparency_data:
        backdrop = Image.new("RGBA", image.size, BACKGROUND)
        image = Image.alpha_composite(backdrop, image.convert("RGBA"))
    mode = "L" if channels == 1 else "RGB"
    pixels = np.array(image if image.mode == mode else image.convert(mode))
    return pixels.reshape(image.height, image.width, channels)


def resize(pixels: np.ndarray, height: int, width: int) -> np.ndarray:
    """Bilinear and antialiased, as torchvision does it, without leaving uint8."""
    if pixels.shape[:2] == (height, width):
        return pixels
    batch = torch.from_numpy(pixels)[None].permute(0, 3, 1, 2)
    batch = interpolate(batch, (height, width), mode="bilinear", antialias=True)
    return batch.permute(0, 2, 3, 1)[0].numpy()
