"""Models that return containers, probabilities or a single logit."""

import pytest
import torch
from torch.nn import functional

from workbench_core import InputError
from workbench_core.backend.models.adapters import as_written
from workbench_core.backend.models.request import TaskNeeds

SHAPE = (1, 28, 28)
IMAGES = torch.randn(5, *SHAPE, generator=torch.Generator().manual_seed(0))
FOR_MASKS = {
    "shape": (1, 8, 8),
    "classes": 2,
    "family": "maps",
    "needs": TaskNeeds(fits=(2, 8, 8).__eq__, trains_several_outputs=False),
}


def logits_of(model):
    return model.head(model.body(IMAGES))


@pytest.mark.parametrize(
    ("returns", "chosen"),
    [
        ("(h, z)", "1"),
        ("[z, h, None]", "0"),
        ("{'logits': z, 'probabilities': z.softmax(1)}", "logits"),
        ("{'loss': z.sum(), 'inner': {'hidden': h, 'final': z}}", "inner.final"),
        ("Result(h, z)", "scores"),
        ("Pair(z, h) if self.training else z", "logits"),
    ],
)
def test_the_prediction_is_found_in_both_modes_and_named(build, net, returns, chosen):
    built = build(net(returns), SHAPE)
    assert built.choices["output"] == chosen
    assert f"output {chosen} (10) is taken" in built.warnings[0]
    assert built.advice is None
    assert built.model.body[2].num_batches_tracked == 0
    for training in (False, True):
        assert torch.equal(built.model.train(training)(IMAGES), logits_of(built.model))


def test_the_weights_keep_their_keys_and_the_model_can_be_had_as_written(build, net):
    model = build(net("{'logits': z, 'hidden': h}", outputs=1000), SHAPE).model
    assert list(model.state_dict()) == list(build(net("z"), SHAPE).model.state_dict())
    assert model(IMAGES).shape == (5, 10)
    assert list(as_written(model)(IMAGES)) == ["logits", "hidden"]


@pytest.mark.parametrize(
    ("returns", "outputs"), [("(h, z)", 1), ("(h[:, :2], z) if self.training else z", 1000)]
)
def test_a_prediction_is_found_although_it_is_not_two_wide(build, net, returns, outputs):
    assert build(net(returns, outputs), SHAPE, classes=2).choices["output"] == "1"


def test_heads_that_exist_only_in_training_are_all_trained(build, net):
    built = build(net("Pair(z, -z) if self.training else z"), SHAPE)
    assert built.outputs == 2
    assert len(built.model.train()(IMAGES)) == 2
    assert torch.equal(built.model.eval()(IMAGES)[0], logits_of(built.model))


def test_an_output_is_named_by_key_or_by_place(build, net):
    for returns, output in (("{'a': -z, 'b': z}", "b"), ("Pair(-z, z)", 1)):
        built = build(net(returns, output=output), SHAPE)
        assert torch.equal(built.model(IMAGES), logits_of(built.model))
        assert built.warnings == []


@pytest.mark.parametrize(
    ("returns", "options", "message"),
    [
        ("{'a': z, 'b': -z}", {}, r"returns a \(10\), b \(10\), and neither.*model.output"),
        ("{'a': z}", {"output": "b"}, r"returns no 'b'. Set model.output to one of a \(10\)"),
        ("z", {"output": "logits"}, "returns only one tensor"),
        ("'cat'", {}, "returns str, which holds no tensor"),
        ("{'loss': z.sum()} if self.training else {'logits': z}", {}, "in training only loss"),
        ("z", {"ends_with": "softmax"}, "does not end in a softmax"),
        ("z.softmax(1)", {"ends_with": "sigmoid"}, "Set model.ends_with to softmax"),
    ],
)
def test_what_cannot_be_known_or_is_untrue_is_refused(build, net, returns, options, message):
    with pytest.raises(InputError, match=message):
        build(net(returns, **options), SHAPE)


@pytest.mark.parametrize(
    "returns",
    [
        "self.softmax(z)",
        "nn.functional.softmax(z, dim=1)",
        "z.exp() / z.exp().sum(1, keepdim=True)",
        "{'out': z[:, None].sigmoid().squeeze(1)}",
        "z if self.training else z.softmax(1)",
    ],
)
def test_a_final_activation_is_warned_of_and_its_remedy_gives_the_right_loss(build, net, returns):
    advice = build(net(returns), SHAPE).advice
    ((key, activation),) = advice.remedy.values.items()
    assert key == "model.ends_with" and f"{key}={activation}" in advice.message
    built = build(net(returns, ends_with=activation), SHAPE)
    assert built.advice is None
    for training in (False, True):
        model = built.model.train(training)
        torch.testing.assert_close(model(IMAGES).log_softmax(1), logits_of(model).log_softmax(1))


@pytest.mark.parametrize("returns", ["z.log_softmax(1)", "z * z.sigmoid()", "z.softmax(1).log_()"])
def test_other_endings_are_not_warned_of(build, net, returns):
    assert build(net(returns), SHAPE).advice is None


def test_a_graph_without_a_softmax_has_none_to_undo(build):
    with pytest.raises(InputError, match="does not end in a softmax"):
        build({"source": "mlp", "ends_with": "softmax"}, SHAPE)


def test_probabilities_beside_the_logits_are_not_trained_unawares(build, net):
    assert build(net("(z.softmax(1), z)"), SHAPE).advice.remedy.values == {"model.output": "1"}


@pytest.mark.parametrize(
    ("returns", "ends_with"),
    [("z", "logits"), ("z.squeeze()", "logits"), ("z.sigmoid()", "sigmoid")],
)
def test_one_logit_keeps_its_head_and_gets_binary_cross_entropy(build, net, returns, ends_with):
    built = build(net(returns, outputs=1, ends_with=ends_with), SHAPE, classes=2)
    assert "one logit" in built.warnings[0]
    labels = torch.tensor([0, 1, 1, 0, 1])
    logit = logits_of(built.model)[:, 0]
    torch.testing.assert_close(
        functional.cross_entropy(built.model(IMAGES), labels),
        functional.binary_cross_entropy_with_logits(logit, labels.float()),
    )


def test_replacing_a_head_of_one_logit_is_a_warning(build, net):
    built = build(net("z", outputs=1, one_logit="replace"), SHAPE, classes=2)
    assert built.warnings == ["The head 'head' now has 2 outputs, not 1."]


@pytest.mark.parametrize(
    "arguments",
    [
        {"returns": "{'out': z, 'aux': -z}"},
        {"stride": 4},
        {"out_channels": 1, "returns": "z[:, 0]"},
    ],
)
def test_a_segmentation_model_gives_a_logit_for_each_class_and_pixel(build, written, arguments):
    built = build({"source": f"{written}:Maps", "arguments": arguments}, **FOR_MASKS)
    assert built.model(torch.rand(3, 1, 8, 8)).shape == (3, 2, 8, 8)
    assert built.output_shapes == [(2, 8, 8)] and len(built.warnings) == 1
