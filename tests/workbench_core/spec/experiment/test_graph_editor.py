"""Edits of a drawn graph, and the fixes that make such edits."""

import json

import pytest
import torch
from pydantic import TypeAdapter

from workbench_core import InputError, load_experiment
from workbench_core.backend.models.build import build_model
from workbench_core.spec.experiment.faults import Fault
from workbench_core.spec.experiment.graph_editor import GraphEditor
from workbench_core.spec.experiment.nodes import parse_nodes


def editor_of(template):
    return GraphEditor(load_experiment(template).models["main"].nodes)


def wiring(editor):
    """For each node in order, a tuple of its id and its inputs."""
    return [(node.id, *node.inputs) for node in parse_nodes(editor.to_tables(), "nodes")]


def test_inserting_and_removing_undo_each_other():
    editor = editor_of("mlp")
    before = wiring(editor)
    key = editor.insert("relu1", 0, {"op": "batch_norm"})
    assert wiring(editor)[2:4] == [("batch_norm1", "hidden1"), ("relu1", "batch_norm1")]
    editor.remove([key])
    assert wiring(editor) == before


def test_pasting_after_a_node_splices_the_copies_in():
    editor = editor_of("mlp")
    assert editor.paste("", editor.copy(["hidden2", "relu2"]), "relu2") == ["hidden3", "relu3"]
    assert wiring(editor)[-3:] == [("hidden3", "relu2"), ("relu3", "hidden3"), ("head", "relu3")]


def test_grouping_and_ungrouping_keep_what_the_model_computes():
    def output(editor):
        model = build_model(parse_nodes(editor.to_tables(), "nodes"), (1, 8, 8), 3, 0).eval()
        for number, parameter in enumerate(model.parameters()):
            parameter.data = torch.randn(parameter.shape, generator=torch.manual_seed(number)) / 8
        return model(torch.ones(1, 1, 8, 8))

    editor = editor_of("resnet")
    expected = output(editor)
    keys = editor.ungroup("stage1")
    assert len(keys) == 21
    assert torch.equal(output(editor), expected)
    editor.group(keys[:7])
    assert torch.equal(output(editor), expected)
    with pytest.raises(InputError, match="one way in"):
        editor.group(keys[11:13])


def test_a_cycle_and_an_edge_into_a_block_are_refused():
    editor = editor_of("resnet")
    with pytest.raises(InputError, match="border of a block"):
        editor.connect("stem", "stage1.skip")
    editor.connect("pool", "stage1")
    with pytest.raises(InputError, match="cycle"):
        wiring(editor)


def test_changing_a_layer_keeps_the_arguments_that_both_layers_have():
    editor = GraphEditor(
        parse_nodes([{"id": "it", "op": "conv2d", "kernel_size": 5, "dilation": 2}], "nodes")
    )
    editor.change_op("it", "max_pool")
    (node,) = parse_nodes(editor.to_tables(), "nodes")
    assert (node.op, node.arguments.kernel_size) == ("max_pool", 5)


@pytest.mark.parametrize(
    ("fix", "expected"),
    [
        ({"insert": [{"op": "tanh"}], "place": 0}, [("tanh1", "a"), ("b", "tanh1")]),
        ({"append": [{"op": "tanh"}]}, [("b", "a"), ("tanh1", "b")]),
        ({"set": {"inplace": True}}, [("b", "a")]),
        ({"connect": "input"}, [("b", "input")]),
        ({"rename": "c"}, [("c", "a")]),
        ({}, []),
    ],
    ids=["insert", "append", "set", "connect", "rename", "remove"],
)
def test_each_kind_of_fix_keeps_its_json_form_and_makes_its_edit(fix, expected):
    sent = {"key": "b", "message": "It is wrong.", "fix": {"title": "Fix it", **fix}}
    adapter = TypeAdapter(Fault)
    fault = adapter.validate_python(sent)
    assert json.dumps(adapter.dump_python(fault)) == json.dumps(sent)
    editor = GraphEditor(parse_nodes([{"id": name, "op": "relu"} for name in "ab"], "nodes"))
    fault.fix.apply(editor, fault.key)
    assert wiring(editor) == [("a", "input"), *expected]
    for name, value in fix.get("set", {}).items():
        assert editor.node("b").arguments[name] == value
