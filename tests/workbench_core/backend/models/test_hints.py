"""The hints on a drawn graph, and their fixes."""

import json

import pytest
import torch
from typer.testing import CliRunner

from workbench_core import load_experiment
from workbench_core.backend.models.build import build_model
from workbench_core.backend.models.hints import find_hints
from workbench_core.backend.models.shapes import ShapeInference, infer_shapes
from workbench_core.cli import commands
from workbench_core.spec.experiment.graph_editor import GraphEditor
from workbench_core.spec.experiment.hints import follow_hints
from workbench_core.spec.experiment.nodes import parse_nodes

SHAPE = (3, 8, 8)
HEAD = [{"id": "flat", "op": "flatten"}, {"id": "head", "op": "linear", "out_features": 10}]


def node(name, op, *inputs, **arguments):
    return {"id": name, "op": op, **({"inputs": list(inputs)} if inputs else {}), **arguments}


def conv(name, channels=8, *inputs, **arguments):
    return node(name, "conv2d", *inputs, out_channels=channels, **arguments)


NORM = node("norm", "batch_norm")


def hints_of(nodes):
    inference = ShapeInference(10)
    placed = inference.place(nodes, SHAPE)
    assert not inference.faults
    return find_hints(nodes, inference.figures(placed), 10)


def fixed(nodes, hints):
    editor = GraphEditor(nodes)
    follow_hints(editor, hints)
    return parse_nodes(editor.to_tables(), "nodes")


@pytest.mark.parametrize(
    "body",
    [
        [conv("a"), NORM],
        [conv("a"), node("pool", "max_pool"), NORM],
        [conv("a"), node("pool", "avg_pool", padding=1), NORM],
        [conv("a"), node("relu", "relu"), NORM],
        [conv("a"), node("drop", "dropout"), NORM],
        [conv("a"), node("norm", "group_norm", groups=2)],
        [conv("a"), NORM, node("sum", "add", "a", "norm")],
        [conv("a"), node("block", "block", nodes=[NORM])],
        [node("block", "block", repeat=2, nodes=[NORM, conv("a")])],
        [node("block", "block", repeat=2, nodes=[conv("a")]), NORM],
        [node("flat0", "flatten"), node("a", "linear", out_features=8), NORM],
        [node("tokens", "tokens"), node("a", "linear", out_features=8), NORM],
    ],
)
def test_a_bias_gets_a_hint_exactly_if_it_has_no_effect(body):
    nodes = parse_nodes([*body, *HEAD], "nodes")
    model = build_model(nodes, SHAPE, 10, 0).double()
    model(torch.randn(4, *SHAPE).double()).square().sum().backward()
    biases = [each for name, each in model.named_parameters() if name.endswith("a.bias")]
    has_no_effect = all(bias.grad.abs().max() < 1e-9 for bias in biases)
    assert [hint.kind for hint in hints_of(nodes)] == ["bias_before_batch_norm"] * has_no_effect


SKIP = [conv("b", 20), conv("c", 12), node("sum", "add", "c", "input")]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ([conv("a", 6), conv("b", 6)], [{"a": 8}, {"b": 8}]),
        (
            [conv("a", 12), node("stage", "block", repeat=3, nodes=SKIP)],
            [{"a": 16, "stage.c": 16}, {"stage.b": 24}],
        ),
        ([conv("a", 12), conv("b", 12, groups="depthwise")], [{"a": 16, "b": 16}]),
        ([conv("a", 12), conv("b", 24, groups=3)], []),
        ([conv("a", 12), node("shuffle", "pixel_shuffle")], []),
        ([conv("a", 12), node("rows", "reshape", shape=[4, -1])], []),
        ([conv("a", 12), node("tokens", "tokens"), node("mix", "attention", heads=3)], []),
        ([conv("a", 2)], []),
    ],
)
def test_sizes_are_rounded_up_together_unless_something_fixes_them(body, expected):
    nodes = parse_nodes([*body, *HEAD], "nodes")
    hints = hints_of(nodes)
    sizes = [{key: new["out_channels"] for key, new in hint.changes.items()} for hint in hints]
    assert sizes == expected
    for hint in hints:
        assert infer_shapes(fixed(nodes, [hint]), SHAPE, 10)["head"].shape == (10,)
    assert hints_of(fixed(nodes, hints)) == []


def test_the_command_lists_the_hints_and_saves_the_fixed_experiment(small, tmp_path):
    file, out = tmp_path / "odd.toml", tmp_path / "fixed.toml"
    file.write_text(small.with_values({"model.nodes": [conv("a", 6), NORM, *HEAD]}).to_toml())
    result = CliRunner().invoke(commands, ["hints", str(file), "--json", "--out", str(out)])
    changes = [hint["changes"] for hint in json.loads(result.stdout)]
    assert changes == [{"a": {"bias": False}}, {"a": {"out_channels": 8}}]
    arguments = load_experiment(out).models["main"].nodes[0].arguments
    assert (arguments.bias, arguments.out_channels) == (False, 8)
    assert CliRunner().invoke(commands, ["hints", str(out)]).stdout == "model: No hints.\n"
