"""For any graph, the inferred shapes, the module, the script and the saved file must agree."""

from functools import partial

import pytest
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from tests.support.graphs import mended, tables
from workbench_core import Experiment
from workbench_core.backend.export.model_code import model_script
from workbench_core.backend.models.factory import make_model
from workbench_core.backend.models.shapes import infer_shapes
from workbench_core.spec.catalog.layers import LAYERS
from workbench_core.spec.experiment.files import parse_experiment
from workbench_core.spec.experiment.nodes import walk

SHAPES = st.sampled_from([(1, 6, 6), (4, 5, 7), (4, 6), (8,)])
CLASSES = 3
SEED = 5


def assert_all_forms_agree(nodes, shape):
    model_table = {"nodes": [node.to_table() for node in nodes]}
    experiment = Experiment.from_table({"seed": SEED, "model": model_table})
    reloaded = parse_experiment(experiment.to_toml())
    assert reloaded == experiment

    spec = experiment.models["main"]
    built = make_model(spec, shape, CLASSES, SEED)
    real_shapes = {}

    def record_shape(name, module, inputs, output):
        real_shapes[name] = output.shape[1:]

    for name, module in built.model.named_children():
        module.register_forward_hook(partial(record_shape, name))
    x = torch.rand(3, *shape)
    expected = built.model.eval()(x)
    placed = infer_shapes(nodes, shape, CLASSES)
    assert real_shapes == {node.id: placed[node.id].shape for node in nodes}
    parameters = sum(parameter.numel() for parameter in built.model.parameters())
    assert sum(node.parameters for node in placed.values()) == parameters

    script = {}
    exec(model_script(spec, built, shape, CLASSES, SEED), script)
    from_file = make_model(reloaded.models["main"], shape, CLASSES, SEED).model
    for other in (script["make_model"](), from_file):
        assert list(other.state_dict()) == list(built.model.state_dict())
        torch.testing.assert_close(other.eval()(x), expected, rtol=0, atol=0, equal_nan=True)
    expected.sum().backward()


@given(tables(), SHAPES)
def test_all_forms_of_a_random_graph_agree(drawn, shape):
    nodes = mended(drawn, shape)
    assume(nodes)
    assert_all_forms_agree(nodes, shape)


@pytest.mark.slow
@settings(max_examples=300)
@given(tables(), SHAPES)
def test_all_forms_of_300_random_graphs_agree(drawn, shape):
    nodes = mended(drawn, shape)
    assume(nodes)
    assert_all_forms_agree(nodes, shape)


@pytest.mark.parametrize(
    "op", [name for name in LAYERS.names() if name not in ("module", "block", "output")]
)
@pytest.mark.parametrize("shape", [(4, 6, 6), (4, 8)], ids=["image", "sequence"])
def test_every_layer_fits_anywhere_after_the_fixes_that_it_offers(op, shape):
    inputs = ["input"] * LAYERS.get(op).min_inputs
    nodes = mended([{"id": "it", "op": op, "inputs": inputs}], shape)
    assert "it" in dict(walk(nodes))
    assert_all_forms_agree(nodes, shape)
