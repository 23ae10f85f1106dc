"""Refuses a small SVG file that would take a renderer minutes, or never end.

Such a file uses its own parts again and again, or in a circle. These counts err on the high side.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from xml.etree.ElementTree import Element

from workbench_core.errors import InputError

MOST_ELEMENTS = 20_000
"""An element counts each time that it is used."""
DEEPEST = 30
TOO_COMPLEX = (
    f"It draws over {MOST_ELEMENTS:,} elements, or nests them over {DEEPEST} deep. "
    "Save it as a PNG."
)
_MOST_SOURCE_CHARACTERS = 4 * 2**20
_MOST_LETTERS = 20_000
_MOST_DASHES = 50_000
_MOST_LAYERS = 500
_INHERITED = ("pattern", "marker")
"""What a group names of these, each shape inside it draws again."""
_GEOMETRY = ("d", "points", "x1", "x2", "y1", "y2", "width", "height", "r", "rx", "ry")
_REFERENCE = re.compile(r"""url\(\s*["']?#([^"')]{1,300})""", re.IGNORECASE)
_DASHES = re.compile(r"stroke-dasharray\s*:([^;}]*)", re.IGNORECASE)
_NUMBER = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")


@dataclass(frozen=True)
class _Style:
    """What an element inherits that adds to the work of drawing it."""

    paints: frozenset[Element] = frozenset()
    """Patterns and markers."""
    dash_period: float = math.inf


def check_work(root: Element) -> None:
    _Counter(root).draw(root, _Style(), times=1, depth=1)


class _Counter:
    """Walks through the picture as a renderer would, and stops as soon as it is over a limit."""

    def __init__(self, root: Element) -> None:
        self._by_id: dict[str, list[Element]] = {}
        for element in root.iter():
            self._by_id.setdefault(element.get("id", "").strip(), []).append(element)
        self._parents = {child: parent for parent in root.iter() for child in parent}
        sheet = " ".join(style.text or "" for style in root.iter("style"))
        if any(not used.tag.endswith("Gradient") for used in self._named_in(sheet)):
            raise InputError(
                "Its style sheet applies masks, clips, patterns or markers. Save it with its "
                "styles as attributes, or as a PNG."
            )
        self._sheet_dash_period = _dash_period(sheet)
        self._elements = self._characters = self._letters = self._layers = 0
        self._dashes = 0.0

    def draw(self, element: Element, inherited: _Style, times: int, depth: int) -> None:
        source = _source(element)
        style = self._styled(element, inherited)
        geometry = " ".join(element.get(name, "") for name in _GEOMETRY)
        self._count(element, source, times, depth)
        period = min(style.dash_period, self._sheet_dash_period)
        if period < math.inf:
            self._dashes += times * sum(map(float, _NUMBER.findall(geometry))) / period
            if not self._dashes <= _MOST_DASHES:
                raise InputError("Its dashed lines have too many dashes. Save it as a PNG.")
        for child in (*element, *self._target_of(element)):
            self.draw(child, style, times, depth + 1)
        for used in {*self._named_in(source), *style.paints}:
            points = len(_NUMBER.findall(geometry)) if used.tag == "marker" else 1
            self.draw(used, self._style_around(used), times * max(points, 1), depth + 1)

    def _count(self, element: Element, source: str, times: int, depth: int) -> None:
        self._elements += times
        self._characters += times * len(source)
        if element.tag != "style":
            self._letters += times * len(f"{element.text or ''}{element.tail or ''}".strip())
        if self._letters > _MOST_LETTERS:
            raise InputError(f"It has over {_MOST_LETTERS:,} letters. Save it as a PNG.")
        # Each of these is drawn on a sheet of its own first, which is as large as the picture.
        if element.tag == "mask":
            self._layers += 5 * times
        elif len(element) > 1 and "opacity" in source:
            self._layers += times
        if self._layers > _MOST_LAYERS:
            raise InputError("It has too many masks or translucent groups. Save it as a PNG.")
        is_too_long = self._characters > _MOST_SOURCE_CHARACTERS
        if self._elements > MOST_ELEMENTS or depth > DEEPEST or is_too_long:
            raise InputError(TOO_COMPLEX)

    def _styled(self, element: Element, inherited: _Style) -> _Style:
        source = _source(element)
        paints = {used for used in self._named_in(source) if used.tag in _INHERITED}
        period = min(inherited.dash_period, _dash_period(source))
        return replace(inherited, paints=inherited.paints | paints, dash_period=period)

    def _style_around(self, element: Element) -> _Style:
        """A pattern or a marker inherits from where it is defined, not from where it is used."""
        style = _Style()
        while element in self._parents:
            element = self._parents[element]
            self._characters += len(_source(element))
            style = self._styled(element, style)
        return style

    def _named_in(self, source: str) -> Iterator[Element]:
        for name in set(_REFERENCE.findall(source)):
            yield from self._by_id.get(name.strip(), ()) if name.strip() else ()

    def _target_of(self, element: Element) -> list[Element]:
        target = element.get("xlink:href", "")
        name = target[1:].strip() if target.startswith("#") else ""
        return self._by_id.get(name, []) if name else []


def _source(element: Element) -> str:
    """Its attributes in the form of a style, so that one search finds a setting in either."""
    return ";".join(f"{name}:{value}" for name, value in element.attrib.items())


def _dash_period(source: str) -> float:
    periods = [sum(map(float, _NUMBER.findall(each))) for each in _DASHES.findall(source)]
    return min(filter(None, periods), default=math.inf)
