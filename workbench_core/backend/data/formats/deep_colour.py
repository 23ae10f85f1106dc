"""Reads the PNG and PNM files whose 16-bit values Pillow would reduce to 8 bits, or rescale.

Exported scripts hold copies of these definitions.
"""

import re
from pathlib import Path

import numpy as np

_PNM_GAP = rb"(?:\s|#[^\r\n]*[\r\n])+"
_PNM_HEADER = re.compile(rb"P([2356])" + (_PNM_GAP + rb"(\d+)") * 3 + rb"\s")
"""The kind, the width, the height and the largest value, with any comments between them."""


def is_deep_colour(start: bytes) -> bool:
    """Whether a file that starts with these bytes is one for `read_deep_colour`."""
    if start.startswith(b"\x89PNG"):
        bits_and_colour_type = start[24:26]
        return bits_and_colour_type in (b"\x10\x02", b"\x10\x04", b"\x10\x06")
    header = _PNM_HEADER.match(start)
    return header is not None and int(header[4]) > 255


def read_deep_colour(path: str) -> np.ndarray:
    """Height x width x channels in uint16, as the file holds them."""
    data = Path(path).read_bytes()
    header = _PNM_HEADER.match(data)
    if header is None:
        from imagecodecs import png_decode

        return np.asarray(png_decode(data))
    kind, width, height = map(int, header.groups()[:3])
    count = height * width * (1 if kind in (2, 5) else 3)
    if kind in (2, 3):
        values = np.array(data[header.end() :].split()[:count], np.uint16)
    else:
        values = np.frombuffer(data, ">u2", count, header.end()).astype(np.uint16)
    return values.reshape(height, width, count // (height * width))
