"""The modules that are built from drawn graphs."""

import torch
from torch.nn import functional

from tests.support.runs import SGD
from workbench_core.backend.models.build import build_model
from workbench_core.backend.probes.tensor_memory import peak_bytes
from workbench_core.backend.tricks.recompute import with_checkpoints
from workbench_core.spec.experiment.nodes import parse_nodes


def test_add_and_concat_follow_the_edges(build):
    nodes = [
        {"id": "conv", "op": "conv2d", "out_channels": 2},
        {"id": "relu", "op": "relu"},
        {"id": "sum", "op": "add", "inputs": ["relu", "input"]},
        {"id": "both", "op": "concat", "inputs": ["sum", "conv"]},
    ]
    model = build({"nodes": nodes}, (2, 5, 5)).model
    x = torch.rand(3, 2, 5, 5)
    convolved = functional.conv2d(x, model.conv.weight, model.conv.bias, padding=1)
    assert torch.equal(model(x), torch.cat([convolved.relu() + x, convolved], 1))


def test_initial_weights_depend_only_on_the_seed_and_the_nodes_id():
    def linear_layers(ids, seed):
        tables = [{"id": name, "op": "linear", "out_features": 4} for name in ids]
        return build_model(parse_nodes(tables, "nodes"), (4,), 2, seed)

    short = linear_layers("ac", seed=0)
    long = linear_layers("abc", seed=0)
    assert torch.equal(short.c.weight, long.c.weight)
    assert not torch.equal(long.b.weight, long.c.weight)
    assert not torch.equal(short.c.weight, linear_layers("ac", seed=1).c.weight)


def test_checkpointing_halves_the_peak_memory_of_the_resnet(fit, build):
    run = fit({"model.source": "resnet", "tricks.checkpointing": True, "train.steps": 1})
    assert run.tricks["checkpointing"]["evidence"]["blocks"] == 10
    model = build({"source": "resnet"}, (1, 28, 28)).model
    blocks = ["stem", "down2", "down3"]
    for stage, repeats in (("stage1", 3), ("stage2", 2), ("stage3", 2)):
        blocks += [f"{stage}.{repeat}" for repeat in range(repeats)]
    checkpointed = with_checkpoints(model, [[name] for name in blocks])
    images = torch.rand(64, 1, 28, 28)

    def peak_of(module):
        return peak_bytes(lambda: module(images).sum().backward(), images.device)

    plain_peak = peak_of(model)
    assert peak_of(checkpointed) < plain_peak / 2


def test_a_graph_with_two_inputs_and_two_outputs_trains_both_heads(fit):
    product_of_halves = [
        {"id": "top", "op": "input", "first": 1, "count": 392},
        {"id": "bottom", "op": "input", "first": 393, "count": 392},
        {"id": "product", "op": "multiply", "inputs": ["top", "bottom"]},
    ]
    nodes = [
        {"id": "flat", "op": "flatten"},
        {"id": "halves", "op": "block", "nodes": product_of_halves},
        {"id": "one", "op": "linear", "inputs": ["halves"]},
        {"id": "one_out", "op": "output"},
        {"id": "two", "op": "linear", "inputs": ["flat"]},
        {"id": "two_out", "op": "output"},
    ]
    trained = fit(SGD | {"model.nodes": nodes, "train.lr": 0.05}).weights()
    untrained = fit(SGD | {"model.nodes": nodes, "train.lr": 0.0}).weights()
    for key in ("one.weight", "two.weight"):
        assert (trained[key] != untrained[key]).any()
