"""Lays boxes out from top to bottom. Edges that skip rows get lanes, so none crosses a node."""

from collections import defaultdict
from dataclasses import dataclass, field

from workbench_core.spec.experiment.boxes import Box
from workbench_core.spec.experiment.nodes import INPUT

WIDTH, HEIGHT, HEADER = 204, 36, 24
_ENTRANCE = (84, 22)
_DOWN, _ACROSS, _MARGIN, _LANE = 24, 14, 14, 8
Point = tuple[float, float]
Rect = tuple[float, float, float, float]
Edge = tuple[str, int]
"""The key of its target, and which of that node's inputs it is."""


@dataclass
class Layout:
    rects: dict[str, Rect] = field(default_factory=dict)
    edges: dict[Edge, tuple[str, list[Point]]] = field(default_factory=dict)
    """Each with its source, and the points that it passes between the two nodes."""

    def take(self, other: "Layout", right: float, down: float) -> None:
        self.rects |= {k: (x + right, y + down, w, h) for k, (x, y, w, h) in other.rects.items()}
        for edge, (source, points) in other.edges.items():
            self.edges[edge] = source, [(x + right, y + down) for x, y in points]

    def bounds(self) -> Rect:
        xs = [x for left, _, w, _ in self.rects.values() for x in (left, left + w)]
        xs += [x for _, points in self.edges.values() for x, _ in points]
        ys = [y for _, top, _, h in self.rects.values() for y in (top, top + h)]
        return min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)


def lay_out(boxes: list[Box], opened: set[str]) -> Layout:
    insides = {b.key: lay_out(b.children, opened) for b in boxes if b.children and b.key in opened}
    sizes = {box.key: _size(box, insides.get(box.key)) for box in boxes}
    wired = bool(boxes) and boxes[0].family == INPUT
    depths: dict[str, int] = {}
    for place, box in enumerate(boxes):
        above = (depths[key] for key in box.inputs if key in depths)
        depths[box.key] = 1 + max(above, default=-1) if wired else place
    rows: dict[int, list[Box]] = defaultdict(list)
    lanes: dict[int, dict[str, float]] = defaultdict(dict)
    for box in boxes:
        rows[depths[box.key]].append(box)
        for source in box.inputs:
            for depth in range(depths[source] + 1, depths[box.key]):
                lanes[depth][source] = 0.0
    centres: dict[str, float] = {}
    layout, top, spans = Layout(), 0.0, []
    for depth in range(len(rows)):
        slots = [
            (
                centres[max(box.inputs, key=depths.__getitem__)] if box.inputs else 0.0,
                sizes[box.key][0],
                box.key,
                False,
            )
            for box in rows[depth]
        ]
        slots += [
            (lanes[depth - 1].get(key, centres[key]), _LANE, key, True) for key in lanes[depth]
        ]
        for key, lane, centre in _packed(slots):
            (lanes[depth] if lane else centres)[key] = centre
        height = max(sizes[box.key][1] for box in rows[depth])
        for box in rows[depth]:
            w, h = sizes[box.key]
            x, y = centres[box.key] - w / 2 + box.nudge[0], top + box.nudge[1]
            layout.rects[box.key] = x, y, w, h
            if inside := insides.get(box.key):
                left, upper, width, _ = inside.bounds()
                layout.take(
                    inside,
                    x + _MARGIN + max(WIDTH - width, 0) / 2 - left,
                    y + HEADER + _MARGIN / 2 - upper,
                )
        spans.append((top, top + height))
        top += height + (_DOWN if wired else 8)
    for box in boxes:
        for place, source in enumerate(box.inputs):
            crossed = range(depths[source] + 1, depths[box.key])
            layout.edges[box.key, place] = (
                source,
                [(lanes[d][source], y) for d in crossed for y in spans[d]],
            )
    return layout


def _size(box: Box, inside: Layout | None) -> tuple[float, float]:
    if inside is None:
        return _ENTRANCE if box.family == INPUT else (WIDTH, HEIGHT)
    _, _, width, height = inside.bounds()
    lanes = any(points for _, points in inside.edges.values())  # Their labels need room.
    return max(width, WIDTH) + 2 * _MARGIN + 52 * lanes, height + HEADER + 1.5 * _MARGIN


def _packed(slots: list[tuple[float, float, str, bool]]) -> list[tuple[str, bool, float]]:
    """Each as near its wish as it can be. The first node gets its own, so chains stay straight."""
    ordered = sorted(slots, key=lambda slot: (slot[0], not slot[3]))
    anchor = ordered.index(slots[0])
    placed = [(slots[0][2], False, slots[0][0])]
    for side, others in ((1, ordered[anchor + 1 :]), (-1, ordered[:anchor][::-1])):
        edge = side * slots[0][0] + slots[0][1] / 2
        for wish, width, key, lane in others:
            centre = max(side * wish, edge + (_LANE if lane else _ACROSS) + width / 2)
            placed.append((key, lane, side * centre))
            edge = centre + width / 2
    return placed
