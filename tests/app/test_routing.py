"""Where the graph editor puts nodes, edges and labels. The checks use the curves as painted."""

from itertools import combinations, pairwise

import numpy as np
import pytest
import torchvision
from hypothesis import given, settings
from hypothesis import strategies as st

from app.panels.editor import steadying
from app.panels.editor.items import rounded
from app.panels.editor.keyboard import ARROWS, neighbour
from app.panels.editor.layout import lay_out
from workbench_core.backend.models.tracing import boxes_of
from workbench_core.errors import InputError
from workbench_core.spec.experiment.boxes import by_key, drawn_boxes
from workbench_core.spec.experiment.graph_editor import GraphEditor
from workbench_core.spec.experiment.nodes import parse_nodes

NUDGES = st.lists(st.integers(-350, 350), min_size=2, max_size=2)


@st.composite
def graphs(draw, dragged, depth=0):
    """Node tables with branches, skip connections, loose nodes and blocks."""
    nodes = []
    for number in range(draw(st.integers(1, 5 if depth else 12))):
        earlier = ["input", *(node["id"] for node in nodes)]
        inputs = draw(st.lists(st.sampled_from(earlier), max_size=3, unique=True))
        if draw(st.integers(0, 3)) and earlier[-1] not in inputs:
            inputs.insert(0, earlier[-1])
        node = {"id": f"n{number}", "op": "concat", "inputs": inputs}
        if len(inputs) == 1 and depth < 2 and draw(st.integers(0, 3)) == 0:
            node |= {"op": "block", "nodes": draw(graphs(dragged, depth + 1))}
        if dragged and draw(st.booleans()):
            node["nudge"] = draw(NUDGES)
        nodes.append(node)
    return nodes


def opened_layout(tables):
    top = drawn_boxes(parse_nodes(tables, "nodes"))
    return lay_out(top, set(by_key(top)))


def painted(points):
    """Points along the painted curve, at most two pixels apart."""
    (outline,) = rounded(points).toSubpathPolygons()
    corners = [point.toTuple() for point in outline]
    steps = [
        np.linspace(a, b, int(np.hypot(a[0] - b[0], a[1] - b[1]) / 2) + 2)
        for a, b in pairwise(corners)
    ]
    return np.concatenate(steps)


def enters(points, rect):
    x, y = points.T
    return ((rect.x < x) & (x < rect.right) & (rect.y < y) & (y < rect.bottom)).any()


def is_inside(key, block):
    return key.startswith(f"{block}.")


def assert_clean(layout):
    rects = {key: place.rect for key, place in layout.places.items()}
    for (key, rect), (other, theirs) in combinations(sorted(rects.items()), 2):
        if is_inside(other, key):
            assert rect.x < theirs.x and theirs.right < rect.right and theirs.bottom < rect.bottom
        else:
            assert not rect.overlaps(theirs), (key, other)
    for first, second in combinations(layout.labels, 2):
        assert not first.rect.overlaps(second.rect)
    for label in layout.labels:
        for key, rect in rects.items():
            assert is_inside(label.source, key) or not label.rect.overlaps(rect), (label, key)
    for (target, _), (source, points) in layout.edges.items():
        assert points[0] == layout.places[source].bottom_port()
        x, y = points[-1]
        assert y == rects[target].y and rects[target].x < x < rects[target].right
        curve = painted(points)
        for key, rect in rects.items():
            assert is_inside(target, key) or not enters(curve, rect.grown(-0.01)), (target, key)
        assert not any(enters(curve, label.rect) for label in layout.labels)
        assert any(label.source == source for label in layout.labels)


def pieces_by_source(layout):
    return [
        (source, *piece) for source, points in layout.edges.values() for piece in pairwise(points)
    ]


def count_crossings(layout):
    def side(a, b, point):
        return np.sign((b[0] - a[0]) * (point[1] - a[1]) - (b[1] - a[1]) * (point[0] - a[0]))

    return sum(
        first != second and side(a, b, c) * side(a, b, d) < 0 and side(c, d, a) * side(c, d, b) < 0
        for (first, a, b), (second, c, d) in combinations(set(pieces_by_source(layout)), 2)
    )


@settings(max_examples=25)
@given(graphs(dragged=False))
def test_edges_and_labels_cover_nothing_and_each_source_has_a_lane_of_its_own(tables):
    layout = opened_layout(tables)
    assert_clean(layout)
    upright = [(source, a, b) for source, a, b in pieces_by_source(layout) if a[0] == b[0]]
    for (first, a, b), (second, c, d) in combinations(upright, 2):
        if first != second and abs(a[0] - c[0]) < 8:
            assert min(b[1], d[1]) - max(a[1], c[1]) <= 10  # Two arrows may lie close.


@settings(max_examples=25)
@given(graphs(dragged=True))
def test_they_cover_nothing_wherever_the_nodes_are_dragged(tables):
    assert_clean(opened_layout(tables))


@pytest.mark.slow
@settings(max_examples=25)
@given(graphs(dragged=True), st.data())
def test_no_node_moves_when_two_are_connected(tables, data):
    editor = GraphEditor(parse_nodes(tables, "nodes"))
    before = opened_layout(tables)
    keys = st.sampled_from([node["id"] for node in tables])
    editor.connect(data.draw(keys), data.draw(keys))
    try:
        steadying.keep_in_place(editor, before, set(before.places))
    except InputError as error:
        assert "cycle" in str(error)
        return
    after = opened_layout(editor.to_tables())
    for key, place in before.places.items():
        assert after.places[key].rect == place.rect


@settings(max_examples=10)
@given(graphs(dragged=True))
def test_the_arrow_keys_reach_every_node(tables):
    layout = opened_layout(tables)
    reached = ["input"]
    for key in reached:
        for direction in ARROWS.values():
            other = neighbour(layout, key, direction)
            if other is not None and other not in reached:
                reached.append(other)
    assert set(reached) == set(layout.places)


def chain_with_skips(length, skips):
    nodes = [{"id": f"n{row}", "op": "relu"} for row in range(length)]
    for source, target in skips:
        nodes[target] |= {"op": "add", "inputs": [f"n{target - 1}", f"n{source}"]}
    return nodes


@pytest.mark.parametrize(
    "skips",
    [[(0, 9), (1, 8), (2, 7)], [(0, 3), (2, 5), (4, 7), (6, 9)], [(0, 3), (3, 6), (6, 9)]],
    ids=["nested", "overlapping", "in a row"],
)
def test_skips_that_need_not_cross_do_not_and_the_main_chain_stays_straight(skips):
    layout = opened_layout(chain_with_skips(10, skips))
    assert count_crossings(layout) == 0
    assert {place.top_port()[0] for place in layout.places.values()} == {0}


def test_three_skips_that_all_overlap_cross_once():
    assert count_crossings(opened_layout(chain_with_skips(8, [(0, 5), (1, 6), (2, 7)]))) == 1


@pytest.mark.parametrize("name", ["resnet", "u-net", "small-vit", "speedrun"])
def test_a_template_is_clean_and_has_no_crossing(small, name):
    spec = small.with_values({"model.source": name}).models["main"]
    layout = opened_layout(GraphEditor(spec.nodes).to_tables())
    assert_clean(layout)
    assert count_crossings(layout) == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "block", "crossings"),
    [
        ("resnet18", "layer2", 0),
        ("inception_v3", "Mixed_7b", 0),
        ("densenet121", "features.denseblock1", 17),
    ],
)
def test_an_imported_model_is_clean_and_has_few_crossings(name, block, crossings):
    options = {"aux_logits": False, "init_weights": False} if name == "inception_v3" else {}
    top = boxes_of(torchvision.models.get_model(name, **options).eval(), (3, 96, 96))[0].children
    layout = lay_out(
        top, {key for key in by_key(top) if is_inside(block, key) or key.startswith(block)}
    )
    assert_clean(layout)
    assert count_crossings(layout) <= crossings


def test_a_node_that_is_dropped_on_another_stops_beside_it_and_the_other_stays():
    tables = chain_with_skips(4, [])
    before = opened_layout(tables)
    editor = GraphEditor(parse_nodes(tables, "nodes"))
    steadying.move(
        editor, before, ["n3"], (190, before.places["n1"].rect.y - before.places["n3"].rect.y)
    )
    after = opened_layout(editor.to_tables())
    assert after.places["n1"] == before.places["n1"]
    assert after.places["n3"].rect.y == after.places["n1"].rect.y
    assert 0 < after.places["n3"].rect.x - after.places["n1"].rect.right < 40
