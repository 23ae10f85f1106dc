"""Which node an arrow key leads to."""

from PySide6.QtCore import Qt

from app.panels.editor.layout import Layout
from workbench_core.spec.experiment.graph_editor import join_key, split_key
from workbench_core.spec.experiment.nodes import INPUT

ARROWS = {
    Qt.Key.Key_Left: (-1, 0),
    Qt.Key.Key_Right: (1, 0),
    Qt.Key.Key_Up: (0, -1),
    Qt.Key.Key_Down: (0, 1),
}
"""How far right and down each arrow key points."""


def in_reading_order(layout: Layout) -> list[str]:
    """From top to bottom, and from left to right within a row."""
    return sorted(layout.places, key=lambda key: layout.places[key].top_port()[::-1])


def neighbour(layout: Layout, key: str, direction: tuple[int, int]) -> str | None:
    """Up and down follow the edges, into open blocks and out. Left and right go across them."""
    right, down = direction
    if down and (connected := _below(layout, key) if down > 0 else _above(layout, key)):
        return min(connected, key=lambda other: sum(map(abs, _way(layout, key, other))))
    candidates = []
    for other in layout.places:
        across, along = _way(layout, key, other)
        ahead, aside = (along * down, across) if down else (across * right, along)
        if ahead > 0:
            candidates.append((ahead + 8 * abs(aside), other))
    return min(candidates)[1] if candidates else None


def _way(layout: Layout, key: str, other: str) -> tuple[float, float]:
    (x1, y1), (x2, y2) = layout.places[key].top_port(), layout.places[other].top_port()
    return x2 - x1, y2 - y1


def _below(layout: Layout, key: str) -> list[str]:
    if (inner := join_key(key, INPUT)) in layout.places:
        return [inner]
    while key:
        if readers := [edge[0] for edge, route in layout.edges.items() if route.source == key]:
            return readers
        key, _ = split_key(key)
    return []


def _above(layout: Layout, key: str) -> list[str]:
    sources = [route.source for edge, route in layout.edges.items() if edge[0] == key]
    scope, name = split_key(key)
    if not sources and scope and name == INPUT:
        return [scope]
    return [_last_inside(layout, source) for source in sources]


def _last_inside(layout: Layout, key: str) -> str:
    """The lowest node of an open block. For any other node, it is that node."""
    inside = [other for other in layout.places if other.startswith(f"{key}.")]
    return max(inside, key=lambda other: layout.places[other].rect.y, default=key)
