"""Lays boxes out in rows from top to bottom, and routes the edges between them.

Around each node is a *zone* that no other node or edge enters. It holds the node's label, which is
the shape of its output, so a label can cover nothing, wherever the user has dragged the nodes.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from app.panels.editor.columns import Columns, Reach, Slot, assign_rows
from app.panels.editor.detours import Router, corners_of
from app.panels.editor.geometry import Index, Point, Rect
from workbench_core.spec.experiment.boxes import Box
from workbench_core.spec.experiment.graph_editor import split_key
from workbench_core.spec.experiment.nodes import INPUT

HEADER_HEIGHT = 24
"""The height of the title bar of an open block."""

_NODE_SIZE = (204, 36)
_INPUT_SIZE = (84, 22)
_BLOCK_MARGIN = 12
_TREE_ROW_GAP = 8

_LABEL_SIZE = (94, 12)
_LANE_LABEL_WIDTH = 76
_LABEL_INDENT = 8
_SHORTEST_LABELLED_LANE = 100

_ZONE_BESIDE = 16
_ZONE_ABOVE = 10
_ZONE_BELOW = 18
_LEAST_SLANT = 4
_MOST_SLANT = 48
"""The height in which edges cross from the zones of one row to those of the next."""
_ENTRY_SPACING = 14

Edge = tuple[str, int]
"""The key of an edge's target, and which of that node's inputs it is."""


class Route(NamedTuple):
    """Where an edge comes from, and its corners from the source's port to the target."""

    source: str
    points: list[Point]


class Label(NamedTuple):
    """The room for the shape that a node puts out, below that node or beside its lane."""

    source: str
    rect: Rect
    is_beside_lane: bool = False
    aligns_right: bool = False


class Place(NamedTuple):
    """Where a node is."""

    rect: Rect
    port: float
    """How far from its left side the edges arrive and leave."""
    offset: Point = (0, 0)
    """How far it is from where the automatic layout would put it."""

    def moved(self, right: float, down: float) -> "Place":
        return Place(self.rect.moved(right, down), self.port, self.offset)

    def top_port(self) -> Point:
        return self.rect.x + self.port, self.rect.y

    def bottom_port(self) -> Point:
        return self.rect.x + self.port, self.rect.bottom

    def label(self) -> Rect:
        x, y = self.bottom_port()
        return Rect(x + _LABEL_INDENT, y + 2, *_LABEL_SIZE)

    def zone(self) -> Rect:
        x, y, width, height = self.rect
        width = max(width, self.port + _LABEL_INDENT + _LABEL_SIZE[0]) + 2 * _ZONE_BESIDE
        return Rect(x - _ZONE_BESIDE, y - _ZONE_ABOVE, width, height + _ZONE_ABOVE + _ZONE_BELOW)


@dataclass
class Layout:
    """The place of every visible box, by its key, and the route of every visible edge."""

    places: dict[str, Place] = field(default_factory=dict)
    edges: dict[Edge, Route] = field(default_factory=dict)
    labels: list[Label] = field(default_factory=list)

    def include(self, other: "Layout", right: float, down: float) -> None:
        """Adds all that is in another layout, moved right and down."""
        for key, place in other.places.items():
            self.places[key] = place.moved(right, down)
        for edge, (source, points) in other.edges.items():
            self.edges[edge] = Route(source, _shifted(points, right, down))
        for label in other.labels:
            self.labels.append(label._replace(rect=label.rect.moved(right, down)))

    def bounds(self) -> Rect:
        points = [point for route in self.edges.values() for point in route.points]
        for rect in (*(each.rect for each in self.places.values()), *(e.rect for e in self.labels)):
            points += [(rect.x, rect.y), (rect.right, rect.bottom)]
        return Rect.around(*points)


def lay_out(boxes: list[Box], opened: set[str]) -> Layout:
    """Places sibling boxes, and the insides of those blocks whose keys are in `opened`."""
    return _SiblingLayout(boxes, opened).run()


def place_only(boxes: list[Box], opened: set[str]) -> Layout:
    """Has the places of `lay_out`, but saves routing the edges between these boxes."""
    return _SiblingLayout(boxes, opened).run(routes_edges=False)


def routes_while_dragging(layout: Layout, keys: set[str], shift: Point) -> dict[Edge, list[Point]]:
    """The routes of the edges that end at those nodes, once the nodes have moved by `shift`."""
    places = layout.places | {key: layout.places[key].moved(*shift) for key in keys}
    routers: dict[str, Router] = {}
    routes = {}
    for edge, (source, points) in layout.edges.items():
        if source in keys and edge[0] in keys:
            routes[edge] = _shifted(points, *shift)
        elif source in keys or edge[0] in keys:
            scope, _ = split_key(source)
            if scope not in routers:
                siblings = {key: each for key, each in places.items() if split_key(key)[0] == scope}
                routers[scope] = Router(zones_of(siblings))
            routes[edge] = _detour(routers[scope], source, places[source], places[edge[0]])
    return routes


def zones_of(places: Mapping[str, Place]) -> Index[str]:
    zones: Index[str] = Index()
    for key, place in places.items():
        zones.add(place.zone(), key)
    return zones


class _SiblingLayout:
    """The working state of `lay_out` for one list of siblings."""

    def __init__(self, boxes: list[Box], opened: set[str]) -> None:
        self._boxes = boxes
        self._layout = Layout()
        self._places = self._layout.places
        self._insides: dict[str, tuple[Layout, Point]] = {}
        """The layout of each open block, and where its origin lies within the block."""
        for box in boxes:
            if box.children and box.key in opened:
                self._size_block(box, lay_out(box.children, opened))
            else:
                width, height = _INPUT_SIZE if box.family == INPUT else _NODE_SIZE
                self._places[box.key] = Place(Rect(0, 0, width, height), width // 2)

    def _size_block(self, box: Box, inside: Layout) -> None:
        """Its ports are in line with the main chain inside it."""
        bounds = inside.bounds()
        left = max(-bounds.x, _NODE_SIZE[0] // 2) + _BLOCK_MARGIN
        right = max(bounds.right, _NODE_SIZE[0] // 2) + _BLOCK_MARGIN
        top = HEADER_HEIGHT + _BLOCK_MARGIN // 2
        rect = Rect(0, 0, left + right, top + bounds.height + _BLOCK_MARGIN)
        self._places[box.key] = Place(rect, left)
        self._insides[box.key] = inside, (left, top - bounds.y)

    def run(self, routes_edges: bool = True) -> Layout:
        # The module tree of a model that cannot be traced has no input and no edges.
        if any(box.inputs or box.family == INPUT for box in self._boxes):
            self._plan()
            zones = self._follow_nudges()
            if routes_edges:
                router = self._mend_routes(zones)
                self._spread_entries()
                self._add_labels(router)
            else:
                self._layout.edges.clear()
        else:
            self._stack()
        for key, (inside, (right, down)) in self._insides.items():
            rect = self._places[key].rect
            self._layout.include(inside, rect.x + right, rect.y + down)
        return self._layout

    def _stack(self) -> None:
        top = 0.0
        for key, place in self._places.items():
            self._places[key] = place.moved(-place.port, top)
            top += place.rect.height + _TREE_ROW_GAP

    def _plan(self) -> None:
        """The automatic layout, as if nothing had been dragged."""
        rows = assign_rows(self._boxes)
        reach = {
            key: Reach(place.port + _ZONE_BESIDE, place.zone().right - place.port)
            for key, place in self._places.items()
        }
        columns = Columns(self._boxes, rows, reach)
        tops, bottoms = self._row_spans(rows, columns)
        for key, place in self._places.items():
            x = columns.x[Slot(key, rows[key])]
            self._places[key] = place.moved(x - place.port, tops[rows[key]] + _ZONE_ABOVE)
        for box in self._boxes:
            x, y = end = self._places[box.key].top_port()
            for index, source in enumerate(box.inputs):
                start = self._places[source].bottom_port()
                first, last = rows[source], rows[box.key] - 1
                points = [start, (start[0], bottoms[first])]
                if last > first:
                    lane = columns.x[Slot(source, last, is_lane=True)]
                    points += [(lane, tops[first + 1]), (lane, bottoms[last])]
                points += [(x, y - _ZONE_ABOVE), end]
                self._layout.edges[box.key, index] = Route(source, corners_of(points))

    def _row_spans(
        self, rows: Mapping[str, int], columns: Columns
    ) -> tuple[list[float], list[float]]:
        """The top and the bottom of each row's zones. A wide fan of edges gets more height."""
        heights: dict[int, float] = defaultdict(float)
        for key, row in rows.items():
            heights[row] = max(heights[row], self._places[key].zone().height)
        tops, bottoms = [], []
        y: float = -_ZONE_ABOVE
        for row in range(max(heights) + 1):
            tops.append(y)
            y += heights[row]
            bottoms.append(y)
            aside = [abs(columns.x[a] - columns.x[b]) for a, b in columns.links.get(row, ())]
            for_width = (max(aside, default=0) - 0.75 * _NODE_SIZE[0]) / 8
            for_number = 6 * (len(aside) - aside.count(0) - 2)
            y += round(min(max(for_width, for_number, 0) + _LEAST_SLANT, _MOST_SLANT))
        return tops, bottoms

    def _follow_nudges(self) -> Index[str]:
        """Moves the dragged nodes as far as there is room. Returns the zones of all nodes."""
        dragged = [box for box in self._boxes if any(box.nudge)]
        zones = zones_of(
            {box.key: self._places[box.key] for box in self._boxes if not any(box.nudge)}
        )
        for box in dragged:
            wanted = self._places[box.key].moved(*box.nudge)
            right, down = zones.nearest_free_shift(wanted.zone())
            offset = (box.nudge[0] + right, box.nudge[1] + down)
            place = self._places[box.key] = wanted.moved(right, down)._replace(offset=offset)
            zones.add(place.zone(), box.key)
        return zones

    def _mend_routes(self, zones: Index[str]) -> Router:
        """Routes anew the edges that dragged nodes have spoiled."""
        has_dragged = any(any(box.nudge) for box in self._boxes)
        router = Router(zones)
        edges = self._layout.edges
        spoiled = []
        for edge, (source, points) in edges.items():
            if has_dragged:
                start, end = self._places[source], self._places[edge[0]]
                points = _shifted(points, *start.offset)
                between_zones = [_exit_of(start), *points[1:-1], _entry_of(end)]
                if start.offset != end.offset or not router.is_clear(between_zones):
                    spoiled.append(edge)
                    continue
                edges[edge] = Route(source, points)
            router.reserve(source, points)
        # Short edges go first, so that they get the inner lanes.
        spoiled.sort(key=lambda edge: self._length_of(edges[edge].source, edge[0]))
        for edge in spoiled:
            source = edges[edge].source
            points = _detour(router, source, self._places[source], self._places[edge[0]])
            edges[edge] = Route(source, points)
            router.reserve(source, points)
        return router

    def _length_of(self, source: str, target: str) -> float:
        (x1, y1), (x2, y2) = self._places[source].bottom_port(), self._places[target].top_port()
        return abs(x2 - x1) + abs(y2 - y1)

    def _spread_entries(self) -> None:
        """Gives each of a node's several inputs its own arrow, on the side that it comes from."""
        for box in self._boxes:
            if len(box.inputs) < 2:
                continue
            place = self._places[box.key]
            x, y = _entry_of(place)
            routes = [self._layout.edges[box.key, index].points for index in range(len(box.inputs))]
            turning_in = [points for points in routes if len(points) > 2 and points[-2][1] <= y]
            has_middle = len(turning_in) < len(routes)
            for sign, room in ((-1, place.port), (1, place.rect.width - place.port)):
                side = [points for points in turning_in if sign * (points[-3][0] - x) > 0]
                side.sort(key=lambda points: (abs(points[-3][0] - x), points[-2][1]))
                spacing = min(_ENTRY_SPACING, (room - _ENTRY_SPACING) / max(len(side), 1))
                for rank, points in enumerate(side, has_middle or sign > 0):
                    if points[-2][1] < y:  # It comes down from further up, past other zones.
                        continue
                    shift = sign * min(rank * spacing, abs(points[-3][0] - x))
                    points[-2:] = _shifted(points[-2:], shift, 0)
                    points[:] = corners_of(points)
                has_middle = has_middle or bool(side)

    def _add_labels(self, router: Router) -> None:
        """A label goes below each node that is read, and beside its longest lane if it fits."""
        lanes: dict[str, Rect] = {}
        for source, points in self._layout.edges.values():
            lane = lanes.setdefault(source, Rect(0, 0, 0, 0))
            for upper, lower in pairwise(points[1:]):
                if upper[0] == lower[0] and abs(lower[1] - upper[1]) > lane.height:
                    lane = lanes[source] = Rect.around(upper, lower)
        taken: Index[str] = Index()
        for source, lane in lanes.items():
            self._layout.labels.append(Label(source, self._places[source].label()))
            if lane.height < _SHORTEST_LABELLED_LANE:
                continue
            for label in _labels_beside(source, lane):
                room = label.rect.grown(1)
                if router.is_unused(room) and taken.is_free(room):
                    taken.add(room, source)
                    self._layout.labels.append(label)
                    break


def _labels_beside(source: str, lane: Rect) -> list[Label]:
    """The places to try, on the side away from the main chain first."""
    labels = []
    for is_left in (lane.x < 0, lane.x >= 0):
        x = lane.x - 5 - _LANE_LABEL_WIDTH if is_left else lane.x + 5
        for share in (0.5, 0.3, 0.7):
            rect = Rect(
                x, round(lane.y + share * lane.height) - 6, _LANE_LABEL_WIDTH, _LABEL_SIZE[1]
            )
            labels.append(Label(source, rect, is_beside_lane=True, aligns_right=is_left))
    return labels


def _exit_of(place: Place) -> Point:
    x, y = place.bottom_port()
    return x, y + _ZONE_BELOW


def _entry_of(place: Place) -> Point:
    x, y = place.top_port()
    return x, y - _ZONE_ABOVE


def _detour(router: Router, source: str, start: Place, end: Place) -> list[Point]:
    between = router.route(source, _exit_of(start), _entry_of(end))
    return corners_of([start.bottom_port(), *between, end.top_port()])


def _shifted(points: list[Point], right: float, down: float) -> list[Point]:
    return [(x + right, y + down) for x, y in points]
