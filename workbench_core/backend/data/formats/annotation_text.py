"""What the parsers of COCO, Pascal VOC and YOLO files share: their text and their numbers."""

import json
import math
from collections.abc import Sequence
from pathlib import Path

from workbench_core.backend.data.problems import BadSample

MAX_BYTES = 64 * 2**20
"""The limit of a file that is read whole: one image's objects, a list of images, or class names."""
NO_BOX = "have no box of positive size"
"""A reason to leave an object out. Such reasons complete "Annotations that ..."."""


def read_bytes(file: Path, limit: int = MAX_BYTES) -> bytes:
    """Raises `BadSample` if the file cannot be read, or is too large."""
    try:
        if not file.is_file():
            raise BadSample("not an ordinary file")
        if file.stat().st_size > limit:
            raise BadSample(f"over the limit of {limit // 2**20} MiB")
        return file.read_bytes()
    except OSError as error:
        raise BadSample(error.strerror) from None


def codec_of(start: bytes, encoding: str) -> str:
    """The codec that a file's first bytes mark, or else `data.encoding`, or else UTF-8."""
    marked = json.detect_encoding(start)
    return marked if encoding == "auto" or marked != "utf-8" else encoding


def decode(raw: bytes, encoding: str) -> str:
    """Raises `BadSample`."""
    try:
        return raw.decode(codec_of(raw, encoding))
    except UnicodeError:
        raise BadSample(
            "not in the expected encoding; set data.encoding to the one it was saved in, such as "
            "cp1252 or gb18030"
        ) from None


def as_numbers(values: object) -> list[float] | None:
    """The list itself, if it holds only numbers that could be counts or coordinates."""
    if not isinstance(values, list) or not set(map(type, values)) <= {int, float}:
        return None
    if values and not (max(map(abs, values)) < 1e9 and math.isfinite(sum(values))):
        return None
    return values


def parse_numbers(cells: Sequence[str]) -> list[float] | None:
    """Numbers that are written as text, or None if any is not one. Whole numbers stay integers."""
    try:
        return as_numbers([int(each) if each.strip().isdigit() else float(each) for each in cells])
    except ValueError:
        return None
