"""Parses a COCO JSON file, and checks each of its annotations."""

import json
from pathlib import Path
from typing import NamedTuple, TypedDict, TypeGuard, cast

from pydantic import JsonValue

from workbench_core.backend.data.formats.sheet import decode_text
from workbench_core.errors import InputError, first_line
from workbench_core.spec.protocol.base import Progress

MAX_BYTES = 2 * 2**30
Record = dict[str, JsonValue]
"""An image, an annotation or a category, whose values have not been checked yet."""


class RunLengths(TypedDict):
    """A mask in COCO's run-length encoding. `counts` is text if it is compressed."""

    size: list[int]
    counts: list[int] | str | bytes


class Document(NamedTuple):
    """The three lists of a COCO file."""

    images: list[Record]
    annotations: list[Record]
    categories: dict[str, str]
    """The name of each category by its id, in the order of the ids."""


def read_document(file: Path, progress: Progress) -> Document:
    """Raises `InputError` unless the file has COCO's three lists."""
    progress(f"Reading {file.name}", 0, 0)
    if file.stat().st_size > MAX_BYTES:
        raise InputError(f"{file} is over the limit of 2 GiB. Split it.")
    try:
        content = json.loads(decode_text(file.read_bytes(), file, "UTF-8"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file} is not JSON: {first_line(error)}. Name a COCO file.") from None
    images = _records(file, content, "images", {"id", "file_name"})
    annotations = _records(file, content, "annotations", set())
    categories = _records(file, content, "categories", {"id", "name"})
    categories.sort(key=lambda each: str(each["id"]).zfill(20))
    names = {str(each["id"]): str(each["name"]) for each in categories}
    return Document(images, annotations, names)


def _records(file: Path, content: object, part: str, keys: set[str]) -> list[Record]:
    records = content.get(part) if isinstance(content, dict) else None
    if not isinstance(records, list) or not all(
        isinstance(record, dict) and keys <= set(record) for record in records
    ):
        needed = f"a list of '{part}'"
        if keys:
            needed += f", each with {' and '.join(sorted(keys))}"
        raise InputError(f"{file} is not COCO JSON: it needs {needed}.")
    if "id" in keys and len({str(record["id"]) for record in records}) < len(records):
        raise InputError(f"{file} gives two of its {part} the same id. Give each its own.")
    return records


def is_number(value: object) -> TypeGuard[float]:
    """Whether a JSON value is a number that could be a count or a coordinate."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return False
    return abs(value) < 1e9  # NaN fails this test too.


def are_numbers(values: object) -> TypeGuard[list[float]]:
    return isinstance(values, list) and all(map(is_number, values))


def checked_segmentation(
    segmentation: object, height: int, width: int
) -> list[list[float]] | RunLengths | None:
    """The usable part of a segmentation. pycocotools could crash on one that is malformed."""
    if isinstance(segmentation, list):
        reach = 4 * max(height, width)
        return [polygon for polygon in segmentation if _is_polygon(polygon, reach)] or None
    if not isinstance(segmentation, dict) or segmentation.get("size") != [height, width]:
        return None
    counts = segmentation.get("counts")
    if isinstance(counts, str):
        usable = bool(counts) and counts.isascii()
    else:
        usable = are_numbers(counts) and sum(counts) == height * width and min(counts) >= 0
    return cast(RunLengths, segmentation) if usable else None


def _is_polygon(points: object, reach: int) -> bool:
    if not are_numbers(points):
        return False
    return len(points) >= 6 and len(points) % 2 == 0 and max(map(abs, points)) <= reach
