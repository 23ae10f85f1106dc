"""A linear layer that lacks a flatten before it is named, and its fix inserts the flatten."""

import pytest

from workbench_core import load_experiment
from workbench_core.backend.models.missing_flatten import linears_over_images, unflattened_head
from workbench_core.backend.models.shapes import ShapeInference
from workbench_core.backend.service.dataset_cache import task_for
from workbench_core.backend.training.builders import make_models
from workbench_core.cli.backend_calls import handle_here
from workbench_core.errors import InputError
from workbench_core.spec.experiment.graph_editor import GraphEditor
from workbench_core.spec.experiment.nodes import parse_nodes
from workbench_core.spec.protocol.models import ShapesRequest


def chain(*ops):
    tables = [op if isinstance(op, dict) else {"op": op} for op in ops]
    return [{"id": f"n{number}", **table} for number, table in enumerate(tables)]


def inferred(tables, shape):
    nodes = parse_nodes(tables, "nodes")
    inference = ShapeInference(10)
    figures = inference.figures(inference.place(nodes, shape))
    assert not inference.faults
    return nodes, figures, 10


def report_on(experiment):
    return handle_here(ShapesRequest(experiment))["main"]


def fixed(experiment, fault):
    editor = GraphEditor(experiment.models["main"].nodes)
    fault.fix.apply(editor, fault.key)
    return experiment.with_values({"model.nodes": editor.to_tables()})


def ops_of(experiment):
    return [node.op for node in experiment.models["main"].nodes]


def test_the_fix_for_the_starters_deleted_flatten_puts_it_back(small):
    nodes = load_experiment("starter").models["main"].nodes
    editor = GraphEditor(nodes)
    editor.remove(["flatten"])
    broken = small.with_values({"model.nodes": editor.to_tables()})
    (fault,) = report_on(broken).faults
    assert fault.key == "hidden" and "16x7x7" in fault.message
    with pytest.raises(InputError, match="Node 'hidden' gets an image"):
        make_models(task_for(broken, lambda *_: None))
    mended = fixed(broken, fault)
    assert ops_of(mended) == [node.op for node in nodes]
    report = report_on(mended)
    assert not report.faults and not report.suspect


def test_a_stored_graph_with_a_linear_layer_over_rows_is_flagged_and_still_trains(small, fit):
    tables = chain("conv2d", "max_pool", {"op": "linear", "out_features": 4}, "flatten", "linear")
    stored = small.with_values({"model.nodes": tables})
    report = report_on(stored)
    assert not report.faults and [fault.key for fault in report.suspect] == ["n2"]
    run = fit({"model.nodes": tables, "train.steps": 2})
    assert run.status == "finished" and report.suspect[0].message in run.warnings


@pytest.mark.parametrize(
    ("ops", "shape", "flagged"),
    [
        (["linear", "linear"], (1, 8, 8), ["n0"]),
        (["conv2d", "global_avg_pool", "linear"], (1, 8, 8), ["n2"]),
        (
            ["conv2d", {"op": "block", "repeat": 2, "nodes": chain("relu", "linear")}],
            (1, 8, 8),
            ["n1.n1"],
        ),
        (["conv2d", "tokens", "linear"], (1, 8, 8), []),
        (["conv2d", {"op": "permute", "order": [2, 3, 1]}, "layer_norm", "linear"], (1, 8, 8), []),
        (["conv1d", "max_pool", "linear"], (2, 16), []),
    ],
)
def test_only_a_linear_layer_over_an_image_is_flagged(ops, shape, flagged):
    assert [fault.key for fault in linears_over_images(*inferred(chain(*ops), shape))] == flagged


def test_a_signals_head_gets_a_flatten_and_not_a_second_head():
    tables = chain("conv1d", "max_pool", {"op": "linear", "out_features": 8}, "relu", "linear")
    fault = unflattened_head(*inferred(tables, (2, 16)), fits=lambda shape: shape == (10,))
    assert fault.key == "n2" and fault.fix.insert == [{"op": "flatten"}]
    assert unflattened_head(*inferred(tables, (2, 16)), fits=lambda shape: False) is None
