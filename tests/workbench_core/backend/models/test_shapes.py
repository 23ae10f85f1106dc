"""The shapes, costs and faults of drawn graphs."""

import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from workbench_core import InputError
from workbench_core.backend.models.build import build_model
from workbench_core.backend.models.shapes import ShapeInference, infer_shapes
from workbench_core.backend.probes.tensor_memory import peak_bytes
from workbench_core.spec.experiment.graph_editor import GraphEditor
from workbench_core.spec.experiment.model import ModelSpec
from workbench_core.spec.experiment.nodes import parse_nodes


def test_a_skip_connection_across_a_stride_is_offered_a_projection():
    tables = [
        {"id": "conv", "op": "conv2d", "stride": 2},
        {"id": "sum", "op": "add", "inputs": ["conv", "input"]},
    ]
    nodes = parse_nodes(tables, "nodes")
    inference = ShapeInference(3)
    assert inference.place(nodes, (3, 7, 7))["conv"].shape == (16, 4, 4)
    fault = inference.faults["sum"]
    assert "cannot take 16x4x4 and 3x7x7: its inputs must have the same shape" in fault.message
    editor = GraphEditor(nodes)
    fault.fix.apply(editor, "sum")
    fixed = parse_nodes(editor.to_tables(), "nodes")
    assert infer_shapes(fixed, (3, 7, 7), 3)["sum"].shape == (16, 4, 4)


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ([], "is empty"),
        (
            [{"id": "a", "op": "linear"}, {"id": "b", "op": "relu", "inputs": ["input"]}],
            "loose end",
        ),
        ([{"id": "a", "op": "add"}], "two or more"),
        ([{"id": "a", "op": "linear", "inputs": []}], "takes an input"),
        ([{"id": "w", "op": "windows", "count": 27}], "only 26 windows fit"),
        ([{"id": "e", "op": "einsum", "equation": "bchw->cbhw"}], "batch's letter first"),
        (
            [
                {"id": "c", "op": "conv2d"},
                *({"id": name, "op": "upsample", "factor": 64} for name in "uvw"),
            ],
            "GiB for each sample",
        ),
        (
            [{"id": "b", "op": "block", "repeat": 99, "nodes": [{"id": "u", "op": "upsample"}]}],
            "cannot take",
        ),
        (
            [
                {"id": "r", "op": "relu", "inplace": True},
                {"id": "s", "op": "add", "inputs": ["r", "input"]},
            ],
            "overwrite",
        ),
        ([{"id": "f", "op": "flatten"}, {"id": "c", "op": "conv2d"}], "'c' .* before the flatten"),
        ([{"id": "p", "op": "max_pool", "kernel_size": 30}], "'p' .* cannot take 1x28x28"),
        (
            [{"id": name, "op": "linear", "out_features": 10**6} for name in "ab"],
            "too many .* 'b'",
        ),
        ([{"id": "train", "op": "linear"}], "Rename the node"),
        ([{"id": "r", "op": "relu"}], "no weights"),
    ],
)
def test_a_graph_that_cannot_work_is_refused_before_memory_is_spent(tables, message):
    def attempt():
        with pytest.raises(InputError, match=message):
            build_model(parse_nodes(tables, "model.nodes"), (1, 28, 28), 10, 0)

    assert peak_bytes(attempt, torch.device("cpu")) < 10_000


@pytest.mark.parametrize("name", ["forward", "code", "graph", "last_with_weights"])
def test_a_node_may_not_take_a_name_that_the_module_or_its_export_needs(fit, name):
    with pytest.raises(InputError, match=name):
        fit({"model.nodes": [{"id": name, "op": "flatten"}, {"id": "head", "op": "linear"}]})


def test_repeats_within_repeats_are_capped():
    inner = {"id": "b", "op": "block", "repeat": 1000, "nodes": [{"id": "r", "op": "relu"}]}
    with pytest.raises(InputError, match="Keep it under"):
        parse_nodes([inner | {"nodes": [inner]}], "model.nodes")


@pytest.mark.parametrize("template", ["resnet", "u-net", "depthwise-cnn"])
def test_flops_equal_torchs_own_count(template):
    nodes = ModelSpec.parse({"source": template}, "model").nodes
    model = build_model(nodes, (1, 28, 28), 10, 0).eval()
    with FlopCounterMode(display=False) as counter:
        model(torch.zeros(1, 1, 28, 28))
    placed = infer_shapes(nodes, (1, 28, 28), 10)
    assert sum(node.flops for node in placed.values()) == counter.get_total_flops()
