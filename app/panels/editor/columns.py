"""Decides the row of each box, and where boxes and lanes stand from left to right.

An edge that skips rows runs in a *lane*, which the edges of one source share. Chains of boxes and
lanes are joined into *columns*, each of which is straight. The columns are then put in an order in
which few edges cross, and packed on both sides of the main chain.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from workbench_core.spec.experiment.boxes import Box

LANE_SPACING = 10
_SIFTING_PASSES = 2


class Slot(NamedTuple):
    """A box in its row, or the lane of that box's edges where it passes a later row."""

    key: str
    row: int
    is_lane: bool = False


class Reach(NamedTuple):
    """How much room a slot needs to the left and to the right of its edges."""

    left: float
    right: float


@dataclass(eq=False)
class _Column:
    slots: list[Slot] = field(default_factory=list)
    parent: "_Column | None" = None
    """The column that it branches from."""
    width: float = 0
    """That of its widest box. A column of lanes has none."""

    @property
    def rows(self) -> range:
        return range(self.slots[0].row, self.slots[-1].row + 1)


def assign_rows(boxes: list[Box]) -> dict[str, int]:
    """Each box goes one row below its lowest input. A second input sinks to its first reader."""
    rows: dict[str, int] = {}
    first_read: dict[str, int] = {}
    for box in boxes:
        row = rows[box.key] = 1 + max((rows[key] for key in box.inputs), default=-1)
        for key in box.inputs:
            first_read[key] = min(first_read.get(key, row), row)
    for box in boxes[1:]:
        if not box.inputs and box.key in first_read:
            rows[box.key] = first_read[box.key] - 1
    return rows


class Columns:
    """Gives every slot its `x`. The first box is at 0."""

    def __init__(
        self, boxes: list[Box], rows: Mapping[str, int], reach: Mapping[str, Reach]
    ) -> None:
        self._reach = reach
        self.links: dict[int, list[tuple[Slot, Slot]]] = defaultdict(list)
        """The pieces of the edges between each row and the next."""
        self._link(boxes, rows)
        self._column_of: dict[Slot, _Column] = {}
        self._columns: list[_Column] = []
        self._join_into_columns(boxes, rows)
        self._spine = self._columns[0]
        self._gaps = {
            row: [(self._column_of[upper], self._column_of[lower]) for upper, lower in links]
            for row, links in self.links.items()
        }
        self._in_row: dict[int, list[_Column]] = defaultdict(list)
        for slot, column in self._column_of.items():
            self._in_row[slot.row].append(column)
        self.x: dict[Slot, float] = {}
        self._pack(self._order())

    def _link(self, boxes: list[Box], rows: Mapping[str, int]) -> None:
        lane_ends: dict[str, int] = {}
        for box in boxes:
            for source in dict.fromkeys(box.inputs):
                first, last = rows[source], rows[box.key] - 1
                for row in range(lane_ends.get(source, first), last):
                    upper = Slot(source, row, row > first)
                    self.links[row].append((upper, Slot(source, row + 1, True)))
                    lane_ends[source] = row + 1
                self.links[last].append((Slot(source, last, last > first), Slot(box.key, last + 1)))

    def _join_into_columns(self, boxes: list[Box], rows: Mapping[str, int]) -> None:
        """A lane goes straight on. A box is followed by its reader with the longest way to go."""
        way_to_go = dict.fromkeys(rows, 0)
        for box in reversed(boxes):
            for source in box.inputs:
                way_to_go[source] = max(way_to_go[source], way_to_go[box.key] + 1)
        for box in boxes:
            if not box.inputs:
                self._start_column(Slot(box.key, rows[box.key]), None)

        def priority(link: tuple[Slot, Slot]) -> tuple[bool, int, int, int]:
            upper, lower = link
            lanes = upper.is_lane + lower.is_lane
            return lanes < 2, lanes, -way_to_go[lower.key], self._column_of[upper].rows.start

        for row in sorted(self.links):
            links = sorted(self.links[row], key=priority)
            for upper, lower in links:
                column = self._column_of[upper]
                if column.slots[-1] == upper and lower not in self._column_of:
                    self._extend(column, lower)
            for upper, lower in links:
                if lower not in self._column_of:
                    self._start_column(lower, self._column_of[upper])

    def _start_column(self, slot: Slot, parent: _Column | None) -> None:
        self._columns.append(_Column(parent=parent))
        self._extend(self._columns[-1], slot)

    def _extend(self, column: _Column, slot: Slot) -> None:
        column.slots.append(slot)
        self._column_of[slot] = column
        if not slot.is_lane:
            column.width = max(column.width, sum(self._reach[slot.key]))

    def _order(self) -> list[_Column]:
        """Inserts the columns one by one, longest first, and then moves those that cross others."""
        others = sorted(self._columns[1:], key=lambda column: -len(column.slots))
        order = [self._spine]
        tangled = False
        for column in others:
            crossings = self._crossings_by_place(column, order)
            place = self._best_place(column, order, crossings)
            order.insert(place, column)
            tangled = tangled or crossings[place] > 0
        for _ in range(_SIFTING_PASSES):
            if not tangled:
                break
            tangled = False
            for column in others:
                place = order.index(column)
                del order[place]
                crossings = self._crossings_by_place(column, order)
                if min(crossings) < crossings[place]:
                    place = self._best_place(column, order, crossings)
                    tangled = True
                order.insert(place, column)
        return order

    def _crossings_by_place(self, column: _Column, order: list[_Column]) -> list[int]:
        """How many crossings the column's links would have, at each place in the order."""
        places = {other: place for place, other in enumerate(order)}
        end = len(order) + 1
        changes = [0] * (end + 1)

        def count(start: int, stop: int) -> None:
            changes[start] += 1
            changes[stop] -= 1

        for row in range(column.rows.start - 1, column.rows.stop):
            sources, targets, others = [], [], []
            passes = False
            for upper, lower in self._gaps.get(row, ()):
                if upper is column and lower is column:
                    passes = True
                elif upper is column and lower in places:
                    targets.append(places[lower])
                elif lower is column and upper in places:
                    sources.append(places[upper])
                elif upper in places and lower in places:
                    others.append((places[upper], places[lower]))
            for top, bottom in others:
                if passes and top != bottom:
                    count(min(top, bottom) + 1, max(top, bottom) + 1)
                for ends, near, far in ((targets, top, bottom), (sources, bottom, top)):
                    for own in ends:
                        if own < far:
                            count(near + 1, end)
                        elif own > far:
                            count(0, near + 1)
            for source in sources:
                for target in targets:
                    count(0, min(source, target) + 1)
                    count(max(source, target) + 1, end)
        return list(accumulate(changes[:end]))

    def _best_place(self, column: _Column, order: list[_Column], crossings: list[int]) -> int:
        """Among the places with fewest crossings: on the emptier side, and beside its parent."""
        places = {other: place for place, other in enumerate(order)}
        middle = places[self._spine]
        beside = {other for row in column.rows for other in self._in_row[row] if other in places}
        left_load = sum(other.width for other in beside if places[other] < middle)
        right_load = sum(other.width for other in beside if places[other] > middle)
        parent = places.get(column.parent or self._spine, middle)

        def cost(place: int) -> tuple[float, bool, float]:
            is_left = place <= middle
            return left_load if is_left else right_load, is_left, abs(place - parent - 0.5)

        fewest = min(crossings)
        return min((place for place, each in enumerate(crossings) if each == fewest), key=cost)

    def _pack(self, order: list[_Column]) -> None:
        middle = order.index(self._spine)
        # The left side is packed as the right side is, but mirrored.
        for sign, outwards in ((1, order[middle:]), (-1, order[middle::-1])):
            border: dict[int, float] = {}
            for column in outwards:
                reaches = [self._reach_of(slot, sign) for slot in column.slots]
                x = 0.0
                if column is not self._spine:
                    for slot, (inner, _) in zip(column.slots, reaches, strict=True):
                        x = max(x, border.get(slot.row, LANE_SPACING) + inner)
                for slot, (_, outer) in zip(column.slots, reaches, strict=True):
                    self.x[slot] = sign * x
                    border[slot.row] = x + outer

    def _reach_of(self, slot: Slot, sign: int) -> tuple[float, float]:
        """Its reach towards the main chain, and away from it."""
        if slot.is_lane:
            return 0, LANE_SPACING
        left, right = self._reach[slot.key]
        return (left, right) if sign > 0 else (right, left)
