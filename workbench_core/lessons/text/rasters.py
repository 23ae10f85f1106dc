"""Checks a PNG or JPEG picture, and writes it afresh without its metadata."""

import io
from typing import Literal

from workbench_core.errors import InputError

MOST_PIXELS = 25_000_000
_LONGEST_SIDE = 2400
_MOST_SCANS = 100
_START_OF_SCAN = b"\xff\xda"


def clean_raster(data: bytes) -> tuple[Literal["png", "jpeg"], bytes, int, int]:
    """The kind, bytes, width and height of the picture, upright and no larger than is useful."""
    from PIL import Image, ImageOps, JpegImagePlugin, PngImagePlugin

    is_png = data.startswith(b"\x89PNG")
    reader = PngImagePlugin.PngImageFile if is_png else JpegImagePlugin.JpegImageFile
    try:
        image: Image.Image = reader(io.BytesIO(data))  # This reads only the header.
        if image.width * image.height > MOST_PIXELS:
            raise InputError(f"It has over {MOST_PIXELS:,} pixels. Save a smaller copy.")
        # Each scan of a progressive JPEG is a pass over all its pixels.
        if not is_png and data.count(_START_OF_SCAN) > _MOST_SCANS:
            raise InputError(f"It has over {_MOST_SCANS} scans. Save it again as a plain JPEG.")
        image.draft(None, (_LONGEST_SIDE // 2, _LONGEST_SIDE // 2))
        image = ImageOps.exif_transpose(image)
        if image.mode.startswith("I"):  # Converting would clip 16 bits, and not scale them.
            image = image.convert("I").point(lambda value: value / 257).convert("L")
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
        image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    except InputError:
        raise
    except Exception:  # Pillow's readers raise many kinds of error on a damaged file.
        raise InputError("It is damaged, or is not a PNG or JPEG file. Save it again.") from None
    image.info.clear()
    written = io.BytesIO()
    if is_png:
        image.save(written, "PNG", compress_level=3)
    else:
        image.save(written, "JPEG", quality=92)
    return "png" if is_png else "jpeg", written.getvalue(), image.width, image.height
