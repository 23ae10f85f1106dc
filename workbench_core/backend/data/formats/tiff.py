"""Reads the values of a TIFF file as they are stored, with its pages and samples as channels.

Exported scripts hold copies of these definitions.
"""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from workbench_core.backend.data.channels import channels_come_first
from workbench_core.backend.data.problems import BadSample
from workbench_core.errors import first_line

TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
MAX_VALUES = 480_000_000
"""The most values that one file may hold, in all its channels together."""

# A file that cannot be read is reported as a bad sample, and odd metadata does no harm.
logging.getLogger("tifffile").setLevel(logging.CRITICAL)


class TiffStack(NamedTuple):
    """The full-sized pages of an open TIFF file. Their values have not been read yet."""

    parts: list[tuple[Any, str]]
    """tifffile's pages or series, each with a letter for each of its axes."""
    shape: tuple[int, int, int]
    """The height, width and channels, as they are stored."""
    orientation: int
    claims_alpha: bool
    """Whether it says that it is RGBA. Many programs say so of any four channels."""
    has_pages: bool
    needs_pillow: bool
    """Whether it is one picture whose values are not brightness, such as indices of a palette."""
    other_pages: bool
    """Whether pages of another size are left out that are not marked as reduced copies."""

    @property
    def dtype(self) -> np.dtype:
        return np.result_type(*(part.dtype for part, _ in self.parts))

    def values(self) -> np.ndarray:
        """Height x width x channels, in the order in which the file stores the channels."""
        planes = []
        for part, axes in self.parts:
            array = part.asarray(maxworkers=1).reshape(part.shape)
            array = np.moveaxis(array, (axes.index("Y"), axes.index("X")), (0, 1))
            planes.append(array.reshape(*self.shape[:2], -1))
        return planes[0] if len(planes) == 1 else np.dstack(planes)


@contextmanager
def open_stack(path: str) -> Iterator[TiffStack]:
    """Opens a TIFF file. Any failure to read it, in the `with` block too, raises `BadSample`."""
    import tifffile

    try:
        with tifffile.TiffFile(path) as file:
            if not file.pages:
                raise BadSample("not an image, or its header is damaged")
            yield _stack_in(file)
    except BadSample:
        raise
    except Exception as error:  # tifffile and its codecs raise many kinds of error.
        raise BadSample(f"cannot be decoded: {first_line(error)}") from None


def _stack_in(file: Any) -> TiffStack:
    # An OME file's series may take in the planes of other files, so its pages are used.
    if not file.is_ome and len(file.series) == 1:
        series = file.series[0]
        first = series.keyframe
        parts = [(series, _axes_of(series))]
        other_pages = False
    else:
        pages = [page.aspage() for page in file.pages]
        pages = [page for page in pages if not (page.is_reduced or page.is_mask)] or pages
        first = max(pages, key=lambda page: page.imagelength * page.imagewidth)
        size = (first.imagelength, first.imagewidth)
        parts = [(page, page.axes) for page in pages if (page.imagelength, page.imagewidth) == size]
        other_pages = len(parts) < len(pages)
    part, axes = parts[0]
    height, width = (part.shape[axes.index(axis)] for axis in "YX")
    count = sum(math.prod(part.shape) for part, _ in parts)
    if count > MAX_VALUES:
        raise BadSample(
            f"its {count:,} values are over the limit of {MAX_VALUES // 10**6} million; scale it "
            "down, or keep fewer pages"
        )
    if first.dtype is None or first.dtype.kind not in "biuf":
        raise BadSample("its pixels are not real numbers; save their magnitudes")
    channels = count // (height * width)
    is_one_page = channels == first.samplesperpixel and first.index == 0
    return TiffStack(
        parts,
        (height, width, channels),
        orientation=int(first.tags.valueof("Orientation", 1)),
        claims_alpha=is_one_page and channels == 4 and any(first.extrasamples),
        has_pages=len(parts) > 1 or (channels > first.samplesperpixel and axes != "YXS"),
        needs_pillow=is_one_page and _needs_pillow(first),
        other_pages=other_pages,
    )


def _axes_of(series: Any) -> str:
    """Given height x width x 5, `tifffile.imwrite` stores each row of pixels as a page."""
    if series.kind == "shaped" and series.axes == "QYX" and not channels_come_first(series.shape):
        return "YXS"
    return str(series.axes)


def _needs_pillow(page: Any) -> bool:
    from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

    if page.photometric in (PHOTOMETRIC.SEPARATED, PHOTOMETRIC.CIELAB, PHOTOMETRIC.YCBCR):
        return True
    if page.bitspersample > 8:
        return False
    if page.samplesperpixel == 1:
        return bool(
            page.bitspersample < 8
            or page.photometric != PHOTOMETRIC.MINISBLACK
            or page.compression == COMPRESSION.JPEG
        )
    if page.samplesperpixel == 2:
        return page.extrasamples == (EXTRASAMPLE.UNASSALPHA,)
    return page.samplesperpixel == 4 and page.extrasamples == (EXTRASAMPLE.ASSOCALPHA,)
