"""Holds annotated objects in columns, which take about as much memory as the file's text."""

import marshal
import math
from array import array
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from workbench_core.backend.data.formats.outlines import Outline, extent_of

_MOST_EXTENTS = 200


class ObjectColumns(NamedTuple):
    """One row for each object, in the order of the annotation files."""

    images: np.ndarray
    """The index of the image that the object is on."""
    labels: np.ndarray
    """The index of its class, from 0."""
    boxes: np.ndarray
    """Four numbers, whose meaning depends on the format."""
    areas: np.ndarray
    """The area that the file states, or NaN."""
    is_crowd: np.ndarray
    """Whether it is neither trained on nor scored, as COCO's crowds are."""
    integers: np.ndarray
    """A bit for each number of the box, and one for the area: whether it was written as 5, not 5.0.

    A run's fingerprint tells the two apart.
    """
    outlines: np.ndarray
    """Its outline as `pack` returns it, or None."""

    def take(self, rows: np.ndarray) -> "ObjectColumns":
        return ObjectColumns(*(column[rows] for column in self))

    @staticmethod
    def join(parts: Sequence["ObjectColumns"]) -> "ObjectColumns":
        if len(parts) == 1:
            return parts[0]
        return ObjectColumns(*map(np.concatenate, zip(*parts, strict=True)))


class ObjectRows:
    """Collects objects one by one. Their outlines are kept only `with_outlines`."""

    def __init__(self, with_outlines: bool) -> None:
        self.with_outlines = with_outlines
        self._images = array("i")
        self._labels = array("i")
        self._boxes = array("d")
        self._areas = array("d")
        self._is_crowd = array("b")
        self._integers = array("b")
        self._outlines: list[bytes | None] = []
        self.extents: list[tuple[Sequence[float], list[float]]] = []
        """For the first objects with polygons, the box as written and the polygons' corners."""

    @property
    def wants_outline(self) -> bool:
        """Whether `add` has any use for the next object's outline."""
        return self.with_outlines or len(self.extents) < _MOST_EXTENTS

    def add(
        self,
        image: int,
        label: int,
        box: Sequence[float],
        outline: Outline | None = None,
        area: float = math.nan,
        is_crowd: bool = False,
    ) -> None:
        self._images.append(image)
        self._labels.append(label)
        self._boxes.extend(box)
        self._areas.append(area)
        self._is_crowd.append(is_crowd)
        numbers = enumerate((*box, area))
        self._integers.append(sum(1 << bit for bit, number in numbers if type(number) is int))
        self._outlines.append(pack(outline) if outline and self.with_outlines else None)
        if isinstance(outline, list) and len(self.extents) < _MOST_EXTENTS:
            self.extents.append((box, extent_of(outline)))

    def columns(self) -> ObjectColumns:
        return ObjectColumns(
            np.asarray(self._images),
            np.asarray(self._labels),
            np.asarray(self._boxes).reshape(-1, 4),
            np.asarray(self._areas),
            np.asarray(self._is_crowd, bool),
            np.asarray(self._integers),
            np.array(self._outlines, object),
        )


def pack(outline: Outline) -> bytes:
    """A quarter of the size of Python's lists, with every number kept exactly."""
    # Later versions of the format may pack equal values differently.
    return marshal.dumps(outline if isinstance(outline, list) else {**outline}, 2)


def unpack(packed: bytes) -> Outline:
    outline: Outline = marshal.loads(packed)
    return outline
