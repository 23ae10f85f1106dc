import pytest
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from torch.utils.flop_counter import FlopCounterMode

from tests.support.graphs import mended, tables
from tests.support.runs import SGD
from workbench_core import Experiment, InputError
from workbench_core.backend.export.copying import finished
from workbench_core.backend.export.model_code import model_code
from workbench_core.backend.models import modules
from workbench_core.backend.models.build import build_model
from workbench_core.backend.models.factory import make_model
from workbench_core.backend.models.shapes import ShapeInference, infer_shapes
from workbench_core.backend.probes.tensor_memory import peak_bytes
from workbench_core.backend.tricks.recompute import with_checkpoints
from workbench_core.spec.catalog.layers import LAYERS
from workbench_core.spec.experiment.files import parse_experiment
from workbench_core.spec.experiment.graph_editor import GraphEditor
from workbench_core.spec.experiment.nodes import parse_nodes, walk

SHAPES = st.sampled_from([(1, 6, 6), (4, 5, 7), (4, 6), (8,)])


def agree(nodes, shape):
    experiment = Experiment.from_table(
        {"seed": 5, "model": {"nodes": [n.to_table() for n in nodes]}}
    )
    reloaded = parse_experiment(experiment.to_toml())
    assert reloaded == experiment
    made = make_model(experiment.models["main"], shape, 3, 5)
    placed, real = infer_shapes(nodes, shape, 3), {}
    for name, module in made.model.named_children():
        module.register_forward_hook(
            lambda m, i, out, name=name: real.update({name: out.shape[1:]})
        )
    x = torch.rand(3, *shape)
    expected = made.model.eval()(x)
    assert real == {node.id: placed[node.id].shape for node in nodes}
    assert sum(p.parameters for p in placed.values()) == sum(
        p.numel() for p in made.model.parameters()
    )
    script = {"SEED": 5}
    exec(finished("A model.", model_code(experiment.models["main"], made, shape, 3)), script)
    for other in (script["make_model"](), make_model(reloaded.models["main"], shape, 3, 5).model):
        assert list(other.state_dict()) == list(made.model.state_dict())
        torch.testing.assert_close(other.eval()(x), expected, rtol=0, atol=0, equal_nan=True)
    expected.sum().backward()


@given(tables(), SHAPES)
def test_shapes_module_code_and_reloaded_file_agree(drawn, shape):
    assume(nodes := mended(drawn, shape))
    agree(nodes, shape)


@pytest.mark.slow
@settings(max_examples=300)
@given(tables(), SHAPES)
def test_the_same_on_many_more_graphs(drawn, shape):
    assume(nodes := mended(drawn, shape))
    agree(nodes, shape)


@pytest.mark.parametrize(
    "entry",
    [e for e in LAYERS if e.name not in ("module", "block", "output")],
    ids=lambda e: e.name,
)
@pytest.mark.parametrize("shape", [(4, 6, 6), (4, 8)])
def test_every_layer_fits_anywhere_after_the_fixes_it_offers(entry, shape):
    nodes = mended([{"id": "it", "op": entry.name, "inputs": ["input"] * entry.min_inputs}], shape)
    assert "it" in dict(walk(nodes))
    agree(nodes, shape)


def test_a_skip_across_a_stride_is_offered_a_projection():
    tables = [
        {"id": "conv", "op": "conv2d", "stride": 2},
        {"id": "sum", "op": "add", "inputs": ["conv", "input"]},
    ]
    inference, editor = ShapeInference(3), GraphEditor(nodes := parse_nodes(tables, "nodes"))
    assert inference.place(nodes, (3, 7, 7))["conv"].shape == (16, 4, 4)
    assert (
        "cannot take 16x4x4 and 3x7x7: its inputs must have the same shape"
        in inference.faults["sum"].message
    )
    inference.faults["sum"].fix.apply(editor, "sum")
    assert infer_shapes(parse_nodes(editor.to_tables(), "nodes"), (3, 7, 7), 3)["sum"].shape == (
        16,
        4,
        4,
    )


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
                *({"id": n, "op": "upsample", "factor": 64} for n in "uvw"),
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
    ],
)
def test_what_cannot_work_is_refused_before_memory_is_spent(tables, message):
    def attempt():
        with pytest.raises(InputError, match=message):
            build_model(parse_nodes(tables, "model.nodes"), (1, 28, 28), 10, 0)

    assert peak_bytes(attempt, torch.device("cpu")) < 10_000


def test_repeats_within_repeats_are_capped():
    inner = {"id": "b", "op": "block", "repeat": 1000, "nodes": [{"id": "r", "op": "relu"}]}
    with pytest.raises(InputError, match="Keep it under"):
        parse_nodes([inner | {"nodes": [inner]}], "model.nodes")


def template(name):
    return Experiment.from_table({"model": {"source": name}}).models["main"].nodes


@pytest.mark.parametrize("name", ["resnet", "u-net", "depthwise-cnn"])
def test_flops_are_torchs_own_count(name):
    model = build_model(template(name), (1, 28, 28), 10, 0).eval()
    with FlopCounterMode(display=False) as counter:
        model(torch.zeros(1, 1, 28, 28))
    assert (
        sum(p.flops for p in infer_shapes(template(name), (1, 28, 28), 10).values())
        == counter.get_total_flops()
    )


def test_checkpointing_halves_the_peak_on_the_resnet(fit):
    run = fit({"model.source": "resnet", "tricks.checkpointing": True, "train.steps": 1})
    assert run.tricks["checkpointing"]["evidence"]["blocks"] == 10
    model, x = build_model(template("resnet"), (1, 28, 28), 10, 0), torch.rand(64, 1, 28, 28)
    stages = [f"stage{s}.{n}" for s, count in ((1, 3), (2, 2), (3, 2)) for n in range(count)]
    twin = with_checkpoints(model, [[name] for name in ("stem", "down2", "down3", *stages)])
    plain, less = (peak_bytes(lambda m=m: m(x).sum().backward(), x.device) for m in (model, twin))
    assert less < plain / 2


def test_custom_gradients_and_windows_do_what_they_say():
    x = torch.tensor([[-1.5, 0.2, 3.0, 4.0]], requires_grad=True)
    for layer, value, slope in (
        (modules.GradientReversal(2), x, -2),
        (modules.StraightThrough(), x.sign(), 1),
    ):
        assert torch.equal(output := layer(x), value)
        assert torch.autograd.grad(output.sum(), x)[0].tolist() == [[slope] * 4]
    images = torch.rand(2, 3, 4, 9).contiguous(memory_format=torch.channels_last)
    assert torch.equal(modules.Windows(3, 2, 4)(images), images.unfold(-1, 3, 2))
    with pytest.raises(ValueError, match="beyond the end"):
        modules.Windows(3, 2, 5)(images)


def test_attention_is_torchs_and_padding_stays_zero():
    ours, theirs = modules.Attention(8, 2), torch.nn.MultiheadAttention(8, 2, batch_first=True)
    theirs.in_proj_weight.data = torch.cat([ours.query.weight, ours.key_and_value.weight])
    theirs.in_proj_bias.data = torch.cat([ours.query.bias, ours.key_and_value.bias])
    theirs.out_proj = ours.out
    x, memory = torch.rand(2, 5, 8), torch.rand(2, 3, 8)
    torch.testing.assert_close(ours(x, memory), theirs(x, memory, memory)[0])
    model = build_model(
        parse_nodes([{"id": "e", "op": "embedding", "padding_idx": 0}], "nodes"), (2,), 2, 0
    )
    (output := model(torch.tensor([[0.0, 1.0]]))).sum().backward()
    assert not output[0, 0].any() and model.e.weight.grad.any(dim=1).nonzero().tolist() == [[255]]


def test_two_inputs_and_two_outputs_all_train(fit):
    nodes = [{"id": "flat", "op": "flatten"}]
    halves = [
        {"id": n, "op": "input", "first": first, "count": 392}
        for n, first in (("top", 1), ("bottom", 393))
    ]
    nodes.append(
        {
            "id": "b",
            "op": "block",
            "nodes": [*halves, {"id": "gap", "op": "multiply", "inputs": ["top", "bottom"]}],
        }
    )
    for name, source in (("one", "b"), ("two", "flat")):
        nodes += [
            {"id": name, "op": "linear", "inputs": [source]},
            {"id": f"{name}_out", "op": "output"},
        ]
    run, still = (fit(SGD | {"model.nodes": nodes, "train.lr": rate}) for rate in (0.05, 0.0))
    assert all(
        (run.weights()[key] != still.weights()[key]).any() for key in ("one.weight", "two.weight")
    )
