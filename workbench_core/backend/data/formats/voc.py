"""Parses the Pascal VOC XML file of one image."""

from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from workbench_core.backend.data.formats.annotation_text import decode, parse_numbers, read_bytes
from workbench_core.backend.data.formats.outlines import extent_of, is_polygon
from workbench_core.backend.data.problems import BadSample

MAX_BYTES = 8 * 2**20


class VocObject(NamedTuple):
    """One `<object>`."""

    name: str
    corners: list[float] | None
    """xmin, ymin, xmax and ymax, or None if they are not all numbers."""
    polygon: list[float] | None
    is_difficult: bool
    parts: int
    """How many parts it has, such as a person's head and hands."""


class VocFile(NamedTuple):
    """What one XML file says of its image."""

    file_name: str
    size: list[float] | None
    """The height and the width, if both are stated."""
    objects: list[VocObject]


def read_voc(file: Path, encoding: str) -> VocFile:
    """Raises `BadSample` if the file is damaged, too large, or declares entities."""
    root = _parse(read_bytes(file, MAX_BYTES), encoding)
    if root.tag != "annotation":
        raise BadSample(f"not Pascal VOC: it begins with <{root.tag:.40}>, not <annotation>")
    objects = [*root.findall("object"), *root.findall("objects/object")]
    return VocFile(
        _text(root, "filename"),
        _numbers(root, "size/height", "size/width"),
        [_object(each) for each in objects],
    )


def _parse(raw: bytes, encoding: str) -> Element:
    builder = TreeBuilder()
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler = lambda tag, attributes: builder.start(tag.lower(), {})
    parser.EndElementHandler = builder.end
    parser.CharacterDataHandler = builder.data
    parser.EntityDeclHandler = _refuse_entities
    declares_encoding = b"encoding=" in raw[:100] and encoding == "auto"
    try:
        parser.Parse(raw.lstrip() if declares_encoding else decode(raw, encoding).lstrip(), True)
    except expat.ExpatError as error:
        raise BadSample(f"not XML: {error}") from None
    except (ValueError, LookupError):  # expat itself decodes only a few encodings.
        raise BadSample("set data.encoding to the encoding that its first line names") from None
    return builder.close()


def _refuse_entities(*declaration: object) -> None:
    raise BadSample("it declares XML entities, which could fill the memory; remove its DOCTYPE")


def _object(element: Element) -> VocObject:
    corners = _numbers(element, "bndbox/xmin", "bndbox/ymin", "bndbox/xmax", "bndbox/ymax")
    # Roboflow writes <x1>, <y1> and so on, and LabelMe writes <x> and <y> inside each <pt>.
    cells = [each.text or "" for each in element.iterfind("polygon//*") if each.tag[0] in "xy"]
    polygon = parse_numbers(cells)
    if not (polygon and is_polygon(polygon)):
        polygon = None
    elif corners is None:
        corners = extent_of([polygon])
    is_difficult = _text(element, "difficult").lower() in ("1", "true")
    parts = len(element.findall("part"))
    return VocObject(_text(element, "name"), corners, polygon, is_difficult, parts)


def _numbers(element: Element, *paths: str) -> list[float] | None:
    return parse_numbers([_text(element, path).replace(",", ".") for path in paths])


def _text(element: Element, path: str) -> str:
    return element.findtext(path, "").strip()
