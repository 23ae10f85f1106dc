"""Finds a way round the nodes, for an edge whose planned route a drag has spoiled."""

import heapq
from functools import lru_cache
from itertools import count, pairwise
from typing import NamedTuple

from app.panels.editor.columns import LANE_SPACING
from app.panels.editor.geometry import Index, Point, Rect

_BEND_COST = 24
_CROSSING_COST = 60
_SHARING_COST = 6
"""For each pixel that it runs on top of another source's edge."""
_NEAR = 3
"""Two lines that are closer than this look like one."""
_TALLEST_SLANT = 40
_WINDOWS = (150, 1_000, 100_000)
"""How far around an edge's ends the search looks, in each of its attempts."""
_DOWN = (0, 1)
_DIRECTIONS = (_DOWN, (1, 0), (-1, 0), (0, -1))

_State = tuple[int, int, tuple[int, int]]
"""A column and a row of the grid, and the direction in which the search got there."""


class _Grid(NamedTuple):
    """All that one search can see."""

    xs: tuple[float, ...]
    ys: tuple[float, ...]
    zones: tuple[Rect, ...]
    lines: tuple[Rect, ...]
    """The pieces of other sources' routes."""


class Router:
    """Routes edges among zones that they must keep out of. They may run along a zone's border."""

    def __init__(self, zones: Index[str]) -> None:
        self._zones = zones
        self._lines: Index[str] = Index()
        """The straight pieces of the routes so far, with the key of each one's source."""

    def is_clear(self, points: list[Point]) -> bool:
        return all(self._zones.is_free(Rect.around(*piece)) for piece in pairwise(points))

    def is_unused(self, area: Rect) -> bool:
        """Whether no zone and no route is there."""
        return self._zones.is_free(area) and self._lines.is_free(area)

    def reserve(self, source: str, points: list[Point]) -> None:
        """Later routes avoid running along this one, unless they have the same source."""
        for piece in pairwise(points):
            self._lines.add(Rect.around(*piece).grown(_NEAR), source)

    def route(self, source: str, start: Point, goal: Point) -> list[Point]:
        """The corners from `start` to `goal`. If nodes overlap, there may be only a direct way."""
        ends = Rect.around(start, goal)
        if not all(self._zones.is_free(Rect.around(point)) for point in (start, goal)):
            return [start, goal]
        if direct := self._direct(source, start, goal):
            return direct
        for margin in _WINDOWS:
            if found := self._search(source, start, goal, ends.grown(margin)):
                return found
        return [start, goal]

    def _direct(self, source: str, start: Point, goal: Point) -> list[Point] | None:
        """Straight down with one slant, at the end or at the start, if nothing is in the way."""
        (x1, y1), (x2, y2) = start, goal
        if y2 < y1:
            return None
        slant = min(y2 - y1, _TALLEST_SLANT)
        for bend in ((x1, y2 - slant), (x2, y1 + slant)):
            points = [start, bend, goal]
            upright = Rect.around(start, bend) if bend[0] == x1 else Rect.around(bend, goal)
            if self.is_clear(points) and not self._shared_length(source, upright):
                return points
        return None

    def _shared_length(self, source: str, piece: Rect) -> float:
        """How far an upright piece runs on top of the upright pieces of other sources."""
        return sum(
            max(min(piece.bottom, line.bottom) - max(piece.y, line.y) - 4 * _NEAR, 0)
            for line, owner in self._lines.overlapping(piece)
            if owner != source and line.width == 2 * _NEAR
        )

    def _search(self, source: str, start: Point, goal: Point, window: Rect) -> list[Point] | None:
        """Looks on the grid of the zones' borders, with further lines beside the lanes in use."""
        xs, ys = self._grid(start, goal, window)
        area = Rect.around((xs[0], ys[0]), (xs[-1], ys[-1])).grown(1)
        zones = [zone for zone, _ in self._zones.overlapping(area)]
        lines = [line for line, owner in self._lines.overlapping(area) if owner != source]
        grid = _Grid(tuple(xs), tuple(ys), tuple(sorted(zones)), tuple(sorted(lines)))
        return list(_cheapest_way(grid, start, goal)) or None

    def _grid(self, start: Point, goal: Point, window: Rect) -> tuple[list[float], list[float]]:
        xs, ys = {start[0], goal[0]}, {start[1], goal[1]}
        for zone, _ in self._zones.overlapping(window):
            xs |= {zone.x, zone.right}
            ys |= {zone.y, zone.bottom}
        for line, _ in self._lines.overlapping(window):
            if line.width == 2 * _NEAR:
                xs |= {line.x + _NEAR + side * LANE_SPACING for side in (-1, 0, 1)}
            elif line.height == 2 * _NEAR:
                ys |= {line.y + _NEAR + side * LANE_SPACING for side in (-1, 1)}
        return sorted(xs), sorted(ys)


@lru_cache(maxsize=1024)
def _cheapest_way(grid: _Grid, start: Point, goal: Point) -> tuple[Point, ...]:
    """A* search. Each edit routes all detours again, and nearly all are then in the cache."""
    xs, ys = grid.xs, grid.ys
    zones, lines = _index_of(grid.zones), _index_of(grid.lines)
    end = xs.index(goal[0]), ys.index(goal[1])
    first: _State = (xs.index(start[0]), ys.index(start[1]), _DOWN)
    ticket = count()
    waiting: list[tuple[float, int, float, _State, _State | None]] = [(0, 0, 0, first, None)]
    came_from: dict[_State, _State | None] = {}
    step_costs: dict[Rect, float | None] = {}
    while waiting:
        _, _, cost, state, previous = heapq.heappop(waiting)
        if state in came_from:
            continue
        came_from[state] = previous
        column, row, heading = state
        if (column, row) == end:
            return tuple((xs[each[0]], ys[each[1]]) for each in _path_to(state, came_from))
        for direction in _DIRECTIONS:
            i, j = column + direction[0], row + direction[1]
            turns_back = direction == (-heading[0], -heading[1])
            if turns_back or not (0 <= i < len(xs) and 0 <= j < len(ys)):
                continue
            step = Rect.around((xs[column], ys[row]), (xs[i], ys[j]))
            if step not in step_costs:
                step_costs[step] = _cost_of(step, lines) if zones.is_free(step) else None
            if (step_cost := step_costs[step]) is not None:
                total = cost + step_cost + _BEND_COST * (direction != heading)
                estimate = total + abs(xs[i] - goal[0]) + abs(ys[j] - goal[1])
                entry = (estimate, -next(ticket), total, (i, j, direction), state)
                heapq.heappush(waiting, entry)
    return ()


def _index_of(rects: tuple[Rect, ...]) -> Index[None]:
    index: Index[None] = Index()
    for rect in rects:
        index.add(rect, None)
    return index


def _cost_of(step: Rect, lines: Index[None]) -> float:
    cost = step.width + step.height
    for line, _ in lines.overlapping(step):
        if (line.height > line.width) != (step.height > 0):
            cost += _CROSSING_COST
        elif step.height:
            cost += _SHARING_COST * (min(step.bottom, line.bottom) - max(step.y, line.y))
        else:
            cost += _SHARING_COST * (min(step.right, line.right) - max(step.x, line.x))
    return cost


def _path_to(state: _State, came_from: dict[_State, _State | None]) -> list[_State]:
    path = [state]
    while (previous := came_from[path[-1]]) is not None:
        path.append(previous)
    return path[::-1]


def corners_of(points: list[Point]) -> list[Point]:
    """Leaves out the points at which the line does not turn."""
    corners = points[:1]
    for x, y in points[1:]:
        if (x, y) == corners[-1]:
            continue
        if len(corners) > 1:
            (x0, y0), (x1, y1) = corners[-2:]
            if x0 == x1 == x or y0 == y1 == y:
                corners.pop()
        corners.append((x, y))
    return corners
