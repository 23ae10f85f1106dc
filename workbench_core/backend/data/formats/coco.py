"""Parses a COCO JSON file record by record, and keeps its objects in columns."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, cast

from pydantic import JsonValue

from workbench_core.backend.data.formats.annotation_text import (
    NO_BOX,
    as_numbers,
    codec_of,
    parse_numbers,
)
from workbench_core.backend.data.formats.json_stream import JsonStream
from workbench_core.backend.data.formats.object_rows import ObjectRows
from workbench_core.backend.data.formats.outlines import Outline, RunLengths, extent_of, is_polygon
from workbench_core.errors import InputError, first_line
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.base import Progress

MAX_BYTES = 2 * 2**30
Record = dict[str, JsonValue]
"""An image, an annotation or a category, whose values have not been checked yet."""


class CocoImage(NamedTuple):
    """One record of the list `images`."""

    file_name: str
    size: list[float] | None
    """The height and the width, if both are stated."""


class Category(NamedTuple):
    """One record of the list `categories`. A name that the file lacks is empty."""

    name: str
    supercategory: str


class Document:
    """The three lists of a COCO file. Raises `InputError` if the file is damaged."""

    def __init__(
        self, file: Path, options: DataOptions, with_outlines: bool, progress: Progress
    ) -> None:
        self.file = file
        self.lists: set[str] = set()
        """Which of COCO's three lists the file has."""
        self.images: dict[str, CocoImage] = {}
        self.categories: dict[str, Category] = {}
        self.objects = ObjectRows(with_outlines)
        """Their images are numbered by `image_ids`, and their labels by `category_ids`."""
        self.image_ids: dict[str, int] = {}
        self.category_ids: dict[str, int] = {}
        self.dropped: Counter[str] = Counter()
        self.boxes_from_polygons = 0
        self._first_rules = options.first_rules
        if file.stat().st_size > MAX_BYTES:
            raise InputError(f"{file} is over the limit of 2 GiB. Split it into several files.")
        try:
            self._read(options.encoding, progress)
        except UnicodeError:
            raise InputError(
                f"{file} is not in the expected encoding, and encodings are never guessed. Set "
                "data.encoding to the one it was saved in, such as cp1252 or gb18030.",
                "data.encoding",
            ) from None
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"{file} is not COCO JSON: {first_line(error)}. Export it again, or name a COCO "
                "file, a YOLO data.yaml, or the folder that holds the images and their annotations."
            ) from None

    def _read(self, encoding: str, progress: Progress) -> None:
        with self.file.open("rb") as raw:
            codec = codec_of(raw.read(4), encoding)
        readers = {
            "images": self._add_image,
            "annotations": self._add_annotation,
            "categories": self._add_category,
        }
        with self.file.open(encoding=codec) as text:
            for key, items in JsonStream(text).lists():
                if key not in readers:
                    continue
                if key in self.lists:
                    raise ValueError(f"it has two lists of '{key}'")
                self.lists.add(key)
                for record in self._records(key, items, progress):
                    readers[key](record)

    def _records(
        self, key: str, items: Iterator[JsonValue], progress: Progress
    ) -> Iterator[Record]:
        for count, item in enumerate(items):
            if count % 20_000 == 0:
                progress(f"Reading the {key} of {self.file.name}", count, 0)
            if not isinstance(item, dict):
                raise ValueError(f"item {count + 1} of '{key}' is not a record with keys")
            yield item

    def _add_image(self, record: Record) -> None:
        if "id" not in record or "file_name" not in record:
            raise ValueError("each of its 'images' needs an id and a file_name")
        size = self._numbers([record.get("height"), record.get("width")])
        image = CocoImage(str(record["file_name"]), size)
        key = self._id(record["id"])
        if self.images.setdefault(key, image).file_name != image.file_name:
            raise self._shared_id("images", key, self.images[key].file_name, image.file_name)

    def _add_category(self, record: Record) -> None:
        if "id" not in record:
            raise ValueError("each of its 'categories' needs an id")
        name = str(record.get("name"))
        if not self._first_rules:
            name = "" if record.get("name") is None else name.strip()
        category = Category(name, str(record.get("supercategory")).strip())
        key = self._id(record["id"])
        if self.categories.setdefault(key, category).name != name:
            raise self._shared_id("categories", key, self.categories[key].name, name)

    def _shared_id(self, part: str, key: str, first: str, second: str) -> InputError:
        return InputError(
            f"{self.file} gives two of its {part} the id {key:.40}: '{first:.100}' and "
            f"'{second:.100}'. Its annotations could mean either. Give each its own id, in the "
            "annotations too; if files were merged, put the original files in one folder instead."
        )

    def _add_annotation(self, record: Record) -> None:
        box = self._numbers(record.get("bbox"))
        outline = None
        if self.objects.wants_outline or not box:
            outline = self._outline(record.get("segmentation"))
        if not record.get("bbox") and isinstance(outline, list) and not self._first_rules:
            self.boxes_from_polygons += 1
            left, top, right, bottom = extent_of(outline)
            box = [left, top, right - left, bottom - top]
        if not box or len(box) != 4:
            self.dropped[NO_BOX] += 1
            return
        image = self.image_ids.setdefault(self._id(record.get("image_id")), len(self.image_ids))
        category = self._id(record.get("category_id"))
        label = self.category_ids.setdefault(category, len(self.category_ids))
        (area,) = self._numbers([record.get("area")]) or [math.nan]
        crowd = record.get("iscrowd")
        is_crowd = crowd in (1, "1") or (crowd in ("true", "True", "1.0") and not self._first_rules)
        self.objects.add(image, label, box, outline, area, is_crowd)

    def _outline(self, segmentation: JsonValue) -> Outline | None:
        if isinstance(segmentation, dict):
            size = self._numbers(segmentation.get("size"))
            counts = segmentation.get("counts")
            checked = counts if isinstance(counts, str) else self._numbers(counts)
            if size and checked:
                return cast(RunLengths, segmentation | {"size": size, "counts": checked})
        if not isinstance(segmentation, list) or not segmentation:
            return None
        if not self._first_rules and (points := self._numbers(segmentation)):
            return [points] if is_polygon(points) else None  # Some tools leave out the outer list.
        polygons = map(self._numbers, segmentation)
        return [polygon for polygon in polygons if polygon and is_polygon(polygon)] or None

    def _numbers(self, values: object) -> list[float] | None:
        """A list of numbers. The first release's rules do not take numbers written as text."""
        numbers = as_numbers(values)
        if numbers is not None or self._first_rules:
            return numbers
        if isinstance(values, str):
            return parse_numbers(re.findall(r"[^\s,;\[\]()]+", values))
        if isinstance(values, list) and any(isinstance(each, str) for each in values):
            return parse_numbers([str(each) for each in values])
        return None

    def _id(self, value: JsonValue) -> str:
        """The same text for 7, "7" and 7.0, which pandas makes of a column with a gap."""
        if type(value) is int or self._first_rules:
            return str(value)
        text = str(value).strip()
        return text.removesuffix(".0") if text.removesuffix(".0").isdigit() else text
