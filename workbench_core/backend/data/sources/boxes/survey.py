"""Tells from a few kilobytes of a file, or a few files of a folder, whether they annotate boxes."""

import os
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Literal

from workbench_core.backend.data.formats.annotation_text import codec_of
from workbench_core.backend.data.images import is_image_name

Geometry = Literal["boxes", "outlines"]

YAML_SUFFIXES = (".yaml", ".yml")
_GLIMPSE = 2**15
"""How many bytes are read at one place in a file."""
_MOST_FOLDERS = 100
_MOST_ENTRIES = 200
"""How many entries of each folder are looked at."""
_MOST_FILES = 3
"""How many files of each kind are opened in one folder."""
_COUNTED_LINES = 30
_YOLO_LINE = re.compile(r"\s*\d+(\.0*)?([ \t,]+-?[\d.][\d.eE+-]*){4}")
_OUTLINE = re.compile(r'"segmentation"\s*:\s*(\[\s*\[\s*[-\d]|\{\s*")')


def annotations_in(path: Path) -> Geometry | None:
    """What a file or a folder seems to annotate. None if it does not look like images with boxes.

    It opens a bounded number of files, so it may miss annotations in a large tree.
    """
    if not path.is_dir():
        return None if path.suffix.lower() == ".txt" else geometry_of(path)
    found: set[Geometry | None] = set()
    has_images = False
    for files in _some_files(path):
        has_images = has_images or any(is_image_name(file.name) for file in files)
        for suffix in (".json", ".xml", ".txt"):
            of_kind = [file for file in files if file.suffix.lower() == suffix]
            found.update(map(geometry_of, of_kind[:_MOST_FILES]))
    if not has_images:
        return None
    if "outlines" in found:
        return "outlines"
    return "boxes" if "boxes" in found else None


def looks_like_coco(file: Path) -> bool:
    """Whether a file begins as a JSON object with one of COCO's lists near either end."""
    start = _glimpse(file)
    text = start + _glimpse(file, 1)
    has_list = re.search(r'"(images|annotations|categories)"\s*:\s*\[', text)
    return start.lstrip().startswith("{") and has_list is not None


def looks_like_voc(file: Path) -> bool:
    """Whether a file is XML with Pascal VOC's outermost element."""
    return re.search(r"<annotation[\s>/]", _glimpse(file)) is not None


def looks_like_yolo(file: Path) -> bool:
    """Whether a file begins with the number of a class and at least four more numbers."""
    return _YOLO_LINE.match(_glimpse(file)) is not None


def looks_like_yolo_config(file: Path) -> bool:
    """Whether a file is like Ultralytics's data.yaml or Darknet's obj.data."""
    text = _glimpse(file) + "\n" + _glimpse(file, 1)
    keys = set(re.findall(r"""(?:^|[{,\r]) *["']?(names|nc|train)["']?\s*[:=]""", text, re.M))
    return "names" in keys or keys == {"nc", "train"}


def geometry_of(file: Path) -> Geometry | None:
    """What one file seems to annotate, if anything."""
    suffix = file.suffix.lower()
    if suffix == ".json" and looks_like_coco(file):
        text = "".join(_glimpse(file, place) for place in (0, 0.5, 0.8, 1))
        if _OUTLINE.search(text):
            return "outlines"
        return "boxes" if '"bbox"' in text else None
    if suffix == ".xml" and looks_like_voc(file):
        return "boxes" if "<bndbox" in _glimpse(file) else None
    if suffix == ".txt" and looks_like_yolo(file) and not _numbers_its_lines(file):
        cells = len(_glimpse(file).strip().partition("\n")[0].split())
        return "outlines" if cells >= 7 and cells % 2 == 1 else "boxes"
    if suffix in YAML_SUFFIXES and looks_like_yolo_config(file):
        return annotations_in(file.parent) or "boxes"
    return None


def _numbers_its_lines(file: Path) -> bool:
    """Whether the first numbers count from 1, as in a file with a line for each of many images."""
    firsts = [line.partition(" ")[0] for line in _glimpse(file).splitlines()[:_COUNTED_LINES]]
    return firsts == [str(number + 1) for number in range(_COUNTED_LINES)]


def _glimpse(file: Path, place: float = 0) -> str:
    """Some text from the start (0) or up to the end (1) of a file. Empty if it cannot be read."""
    if not file.is_file():
        return ""
    with suppress(OSError), file.open("rb") as stream:
        encoding = codec_of(stream.read(4), "auto")
        beyond_first = max(file.stat().st_size - _GLIMPSE, 0)
        stream.seek(int(place * beyond_first) // 4 * 4)
        return stream.read(_GLIMPSE + 4).decode(encoding, "ignore")
    return ""


def _some_files(root: Path) -> Iterator[list[Path]]:
    """Some files of each folder, from the top down."""
    waiting = deque([root])
    for _ in range(_MOST_FOLDERS):
        if not waiting:
            return
        with suppress(OSError), os.scandir(waiting.popleft()) as listed:
            entries = [each for each in islice(listed, _MOST_ENTRIES) if each.name[0] != "."]
            waiting += sorted(Path(each) for each in entries if each.is_dir())
            yield sorted(Path(each) for each in entries if each.is_file())
