"""Lays boxes out in rows from top to bottom.

An edge that skips rows gets a lane in each of them: a narrow slot of its own, so that it never
crosses a node.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from workbench_core.spec.experiment.boxes import Box
from workbench_core.spec.experiment.nodes import INPUT

HEADER_HEIGHT = 24
"""The height of the title bar of an open block."""

_NODE_WIDTH = 204
_NODE_HEIGHT = 36
_INPUT_SIZE = (84, 22)
_ROW_GAP = 24
_TREE_ROW_GAP = 8
_NODE_GAP = 14
_BLOCK_MARGIN = 14
_LANE_WIDTH = 8
_LANE_LABEL_WIDTH = 52

Point = tuple[float, float]
Edge = tuple[str, int]
"""The key of an edge's target, and which of that node's inputs it is."""


class Rect(NamedTuple):
    """A rectangle, given by its top left corner and its size."""

    x: float
    y: float
    width: float
    height: float

    def top_centre(self) -> Point:
        return self.x + self.width / 2, self.y

    def bottom_centre(self) -> Point:
        return self.x + self.width / 2, self.y + self.height


class Route(NamedTuple):
    """Where an edge comes from, and the points of its lanes between the two nodes."""

    source: str
    points: list[Point]


@dataclass
class Layout:
    """The place of every visible box, by its key, and the route of every visible edge."""

    rects: dict[str, Rect] = field(default_factory=dict)
    edges: dict[Edge, Route] = field(default_factory=dict)

    def include(self, other: "Layout", right: float, down: float) -> None:
        """Adds the boxes and edges of another layout, moved right and down."""
        for key, (x, y, width, height) in other.rects.items():
            self.rects[key] = Rect(x + right, y + down, width, height)
        for edge, (source, points) in other.edges.items():
            self.edges[edge] = Route(source, [(x + right, y + down) for x, y in points])

    def bounds(self) -> Rect:
        xs = [x for route in self.edges.values() for x, _ in route.points]
        ys = []
        for rect in self.rects.values():
            xs += [rect.x, rect.x + rect.width]
            ys += [rect.y, rect.y + rect.height]
        return Rect(min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys))

    def has_lanes(self) -> bool:
        return any(route.points for route in self.edges.values())


class _Slot(NamedTuple):
    """A node or a lane that needs room in a row. A lane has the key of its edge's source."""

    key: str
    is_lane: bool
    wanted_centre: float
    width: float


def lay_out(boxes: list[Box], opened: set[str]) -> Layout:
    """Places sibling boxes, and the insides of those blocks whose keys are in `opened`."""
    return _SiblingLayout(boxes, opened).run()


class _SiblingLayout:
    """The working state of `lay_out` for one list of siblings."""

    def __init__(self, boxes: list[Box], opened: set[str]) -> None:
        self._boxes = boxes
        self._insides = {
            box.key: lay_out(box.children, opened)
            for box in boxes
            if box.children and box.key in opened
        }
        self._sizes = {box.key: _size(box, self._insides.get(box.key)) for box in boxes}
        # The module tree of a model that cannot be traced has no input and no edges.
        self._is_graph = bool(boxes) and boxes[0].family == INPUT
        self._row_of: dict[str, int] = {}
        self._rows: dict[int, list[Box]] = defaultdict(list)
        self._centres: dict[str, float] = {}
        self._lane_centres: dict[int, dict[str, float]] = defaultdict(dict)
        """For each row, the lanes that cross it, by the key of their source."""
        self._layout = Layout()

    def run(self) -> Layout:
        self._assign_rows()
        row_spans = []
        top = 0.0
        for row in range(len(self._rows)):
            self._assign_centres(row)
            for box in self._rows[row]:
                self._place(box, top)
            height = max(self._sizes[box.key][1] for box in self._rows[row])
            row_spans.append((top, top + height))
            top += height + (_ROW_GAP if self._is_graph else _TREE_ROW_GAP)
        for box in self._boxes:
            for place, source in enumerate(box.inputs):
                points = []
                for row in self._rows_between(source, box.key):
                    points += [(self._lane_centres[row][source], y) for y in row_spans[row]]
                self._layout.edges[box.key, place] = Route(source, points)
        return self._layout

    def _assign_rows(self) -> None:
        """Puts each box one row below its lowest input, and reserves the lanes."""
        for index, box in enumerate(self._boxes):
            above = [self._row_of[key] for key in box.inputs if key in self._row_of]
            row = 1 + max(above, default=-1) if self._is_graph else index
            self._row_of[box.key] = row
            self._rows[row].append(box)
        for box in self._boxes:
            for source in box.inputs:
                for row in self._rows_between(source, box.key):
                    self._lane_centres[row][source] = 0.0

    def _rows_between(self, source: str, target: str) -> range:
        return range(self._row_of[source] + 1, self._row_of[target])

    def _assign_centres(self, row: int) -> None:
        """A node wants to be below its lowest input, and a lane wants to go straight down."""
        slots = []
        for box in self._rows[row]:
            wanted = 0.0
            if box.inputs:
                wanted = self._centres[max(box.inputs, key=self._row_of.__getitem__)]
            slots.append(_Slot(box.key, False, wanted, self._sizes[box.key][0]))
        for source in self._lane_centres[row]:
            wanted = self._lane_centres[row - 1].get(source, self._centres[source])
            slots.append(_Slot(source, True, wanted, _LANE_WIDTH))
        for slot, centre in _pack(slots):
            if slot.is_lane:
                self._lane_centres[row][slot.key] = centre
            else:
                self._centres[slot.key] = centre

    def _place(self, box: Box, top: float) -> None:
        width, height = self._sizes[box.key]
        x = self._centres[box.key] - width / 2 + box.nudge[0]
        y = top + box.nudge[1]
        self._layout.rects[box.key] = Rect(x, y, width, height)
        inside = self._insides.get(box.key)
        if inside is not None:
            bounds = inside.bounds()
            self._layout.include(
                inside,
                right=x + _BLOCK_MARGIN + max(_NODE_WIDTH - bounds.width, 0) / 2 - bounds.x,
                down=y + HEADER_HEIGHT + _BLOCK_MARGIN / 2 - bounds.y,
            )


def _size(box: Box, inside: Layout | None) -> tuple[float, float]:
    if inside is None:
        return _INPUT_SIZE if box.family == INPUT else (_NODE_WIDTH, _NODE_HEIGHT)
    bounds = inside.bounds()
    width = max(bounds.width, _NODE_WIDTH) + 2 * _BLOCK_MARGIN
    if inside.has_lanes():
        width += _LANE_LABEL_WIDTH
    return width, bounds.height + HEADER_HEIGHT + 1.5 * _BLOCK_MARGIN


def _pack(slots: list[_Slot]) -> list[tuple[_Slot, float]]:
    """Gives each slot the centre nearest to the one that it wants, so that none overlap.

    The first slot gets exactly what it wants, which keeps a chain of nodes straight.
    """
    anchor = slots[0]
    ordered = sorted(slots, key=lambda slot: (slot.wanted_centre, not slot.is_lane))
    index = ordered.index(anchor)
    centres = [(anchor, anchor.wanted_centre)]
    # The slots on the left are packed as those on the right are, but mirrored.
    for direction, outwards in ((1, ordered[index + 1 :]), (-1, ordered[:index][::-1])):
        border = direction * anchor.wanted_centre + anchor.width / 2
        for slot in outwards:
            gap = _LANE_WIDTH if slot.is_lane else _NODE_GAP
            centre = max(direction * slot.wanted_centre, border + gap + slot.width / 2)
            centres.append((slot, direction * centre))
            border = centre + slot.width / 2
    return centres
