"""Works out the nudges that keep nodes where the user sees them, or has put them."""

from collections.abc import Iterable

from app.panels.editor.geometry import Point
from app.panels.editor.layout import Layout, place_only, zones_of
from workbench_core.spec.experiment.boxes import drawn_boxes
from workbench_core.spec.experiment.graph_editor import GraphEditor, join_key, split_key
from workbench_core.spec.experiment.nodes import INPUT, parse_nodes


def layout_of(editor: GraphEditor, opened: set[str]) -> Layout:
    """Where the nodes would be. It lacks the edges."""
    return place_only(drawn_boxes(parse_nodes(editor.to_tables(), "model.nodes")), opened)


def keep_in_place(editor: GraphEditor, before: Layout, opened: set[str]) -> None:
    """Nudges the nodes back to where they were `before` the edit changed the automatic layout."""
    keys = [key for key in before.places if split_key(key)[1] != INPUT]
    # A block's size follows from the nodes inside it, so those are settled first.
    for depth in sorted({key.count(".") for key in keys}, reverse=True):
        now = layout_of(editor, opened)
        for key in keys:
            if key.count(".") == depth and key in now.places:
                (old_x, old_y), (x, y) = _within_scope(before, key), _within_scope(now, key)
                _set_offset(editor, now, key, old_x - x, old_y - y)


def move(editor: GraphEditor, layout: Layout, keys: Iterable[str], shift: Point) -> None:
    """Moves nodes by `shift`. One that would land on another stops in the nearest free place."""
    by_scope: dict[str, list[str]] = {}
    for key in keys:
        by_scope.setdefault(split_key(key)[0], []).append(key)
    for scope, moving in by_scope.items():
        staying = layout.places.keys() - moving
        zones = zones_of({key: layout.places[key] for key in staying if split_key(key)[0] == scope})
        for key in moving:
            zone = layout.places[key].moved(round(shift[0]), round(shift[1])).zone()
            right, down = zones.nearest_free_shift(zone)
            zones.add(zone.moved(right, down), key)
            _set_offset(editor, layout, key, round(shift[0]) + right, round(shift[1]) + down)


def follow_neighbours(editor: GraphEditor, key: str) -> None:
    """Gives a node that was put into an edge the nudge of its input, so that it lands below it."""
    node = editor.node(key)
    if node.inputs and node.inputs[0] != INPUT:
        node.nudge = editor.node(join_key(split_key(key)[0], node.inputs[0])).nudge


def _set_offset(editor: GraphEditor, layout: Layout, key: str, right: float, down: float) -> None:
    """Makes the node's nudge such that it lies that far from its place in `layout`."""
    offset = layout.places[key].offset
    editor.node(key).nudge = (round(offset[0] + right), round(offset[1] + down))


def _within_scope(layout: Layout, key: str) -> Point:
    """Where a node is, seen from the input of its block. An open block is where its input is."""
    x, y = layout.places.get(f"{key}.{INPUT}", layout.places[key]).top_port()
    origin_x, origin_y = layout.places[join_key(split_key(key)[0], INPUT)].top_port()
    return x - origin_x, y - origin_y
