"""Points and rectangles for laying a graph out, and an index that finds them by height."""

from collections import defaultdict
from itertools import product
from math import hypot
from typing import Generic, NamedTuple, TypeVar

Point = tuple[float, float]
T = TypeVar("T")

_BAND_HEIGHT = 128


class Rect(NamedTuple):
    """A rectangle, given by its top left corner and its size."""

    x: float
    y: float
    width: float
    height: float

    @classmethod
    def around(cls, *points: Point) -> "Rect":
        xs, ys = zip(*points, strict=True)
        x, y = min(xs), min(ys)
        return cls(x, y, max(xs) - x, max(ys) - y)

    @property
    def right(self) -> float:
        return self.x + self.width

    @property
    def bottom(self) -> float:
        return self.y + self.height

    def moved(self, right: float, down: float) -> "Rect":
        return Rect(self.x + right, self.y + down, self.width, self.height)

    def grown(self, margin: float) -> "Rect":
        x, y, width, height = self
        return Rect(x - margin, y - margin, width + 2 * margin, height + 2 * margin)

    def overlaps(self, other: "Rect") -> bool:
        """Touching is not overlapping. A rectangle without width or height is a line or a point."""
        x, y, width, height = self
        their_x, their_y, their_width, their_height = other
        return (
            x < their_x + their_width
            and their_x < x + width
            and y < their_y + their_height
            and their_y < y + height
        )


class Index(Generic[T]):
    """Holds things with their rectangles. A graph is tall, so it files them in horizontal bands."""

    def __init__(self) -> None:
        self._bands: dict[int, list[tuple[Rect, T]]] = defaultdict(list)

    def add(self, rect: Rect, thing: T) -> None:
        for band in _bands_of(rect):
            self._bands[band].append((rect, thing))

    def overlapping(self, area: Rect) -> list[tuple[Rect, T]]:
        found = {
            id(entry): entry
            for band in _bands_of(area)
            for entry in self._bands.get(band, ())
            if area.overlaps(entry[0])
        }
        return list(found.values())

    def is_free(self, area: Rect) -> bool:
        for band in _bands_of(area):
            for rect, _ in self._bands.get(band, ()):
                if area.overlaps(rect):
                    return False
        return True

    def nearest_free_shift(self, rect: Rect) -> Point:
        """The shortest move, right and down, after which `rect` overlaps nothing here."""
        if self.is_free(rect):
            return 0, 0
        # Beyond the rightmost rectangle at its height there is always room.
        level = {other for band in _bands_of(rect) for other, _ in self._bands.get(band, ())}
        near = level | {other for other, _ in self.overlapping(rect.grown(2 * rect.height))}
        rights = {0.0, *(each.right - rect.x for each in near)}
        rights |= {each.x - rect.right for each in near}
        downs = {0.0, *(each.bottom - rect.y for each in near)}
        downs |= {each.y - rect.bottom for each in near}
        shifts = sorted(product(rights, downs), key=lambda way: (hypot(*way), -way[0], -way[1]))
        return next(shift for shift in shifts if self.is_free(rect.moved(*shift)))


def _bands_of(rect: Rect) -> range:
    return range(int(rect.y // _BAND_HEIGHT), int((rect.y + rect.height) // _BAND_HEIGHT) + 1)
