import pytest
import torch
from torch.nn import functional

from workbench_core import InputError
from workbench_core.backend.models.build import build_model
from workbench_core.spec.experiment.model import ModelSpec


def nodes_of(*tables):
    return ModelSpec.parse({"nodes": list(tables)}, "model").nodes


def test_a_skip_computes_what_it_says():
    nodes = nodes_of(
        {"id": "conv", "op": "conv2d", "out_channels": 2},
        {"id": "relu", "op": "relu"},
        {"id": "sum", "op": "add", "inputs": ["relu", "input"]},
        {"id": "both", "op": "concat", "inputs": ["sum", "conv"]},
    )
    model, x = build_model(nodes, (2, 5, 5), 2, 0), torch.rand(3, 2, 5, 5)
    convolved = functional.conv2d(x, model.conv.weight, model.conv.bias, padding=1)
    assert torch.equal(model(x), torch.cat([convolved.relu() + x, convolved], 1))


def test_initial_weights_depend_on_seed_and_id_alone():
    first, extra, head = ({"id": n, "op": "linear", "out_features": 4} for n in "abc")
    short = build_model(nodes_of(first, head), (4,), 2, 0)
    long = build_model(nodes_of(first, extra, head), (4,), 2, 0)
    assert torch.equal(short.c.weight, long.c.weight)
    assert not torch.equal(long.b.weight, long.c.weight)
    assert not torch.equal(short.c.weight, build_model(nodes_of(first, head), (4,), 2, 1).c.weight)


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ([{"id": "f", "op": "flatten"}, {"id": "c", "op": "conv2d"}], "'c' .* before the flatten"),
        ([{"id": "p", "op": "max_pool", "kernel_size": 30}], "'p' .* cannot take 1x28x28"),
        ([{"id": n, "op": "linear", "out_features": 10**6} for n in "ab"], "too many .* 'b'"),
        ([{"id": "train", "op": "linear"}], "Rename the node"),
        ([{"id": "r", "op": "relu"}], "no weights"),
    ],
)
def test_a_graph_that_cannot_work_names_its_node(tables, message):
    with pytest.raises(InputError, match=message):
        build_model(nodes_of(*tables), (1, 28, 28), 10, 0)


@pytest.mark.parametrize("name", ["forward", "code", "graph", "last_with_weights"])
def test_a_node_may_not_take_a_name_that_the_module_or_its_export_needs(fit, name):
    with pytest.raises(InputError, match=name):
        fit({"model.nodes": [{"id": name, "op": "flatten"}, {"id": "head", "op": "linear"}]})
