"""What the lessons' views measure in a replay, against real runs and against plain PyTorch."""

import numpy as np
import pytest
import torch
from torch import nn

from workbench_core.backend.demonstrations.replay import Replay
from workbench_core.backend.service.dispatch import handle
from workbench_core.errors import InputError
from workbench_core.lessons.measures import measure
from workbench_core.lessons.views.parting import distances_between
from workbench_core.spec.protocol import replays
from workbench_core.spec.protocol.demonstrations import DemonstrationRequest

RATE = 0.05
NODES = [
    {"id": "flatten", "op": "flatten"},
    {"id": "hidden", "op": "linear", "out_features": 16},
    {"id": "tanh", "op": "tanh"},
    {"id": "head", "op": "linear"},
]


@pytest.fixture
def plain(small):
    """Three steps of plain SGD on a small network."""
    train = {"optimizer": "sgd", "momentum": 0.0, "weight_decay": 0.0, "lr": RATE, "steps": 3}
    values = {f"train.{key}": value for key, value in train.items()}
    return small.with_values(values | {"model.nodes": NODES})


def norm(vector):
    return vector.norm().item()


class ByHand:
    """The same network and samples in plain PyTorch, with the weights as one vector."""

    def __init__(self, experiment):
        with Replay(experiment) as replay:
            self.start = replay.weights()
            (everything,) = replay.state.load_batches([replay.state.sample_order(0)])
        self.inputs, self.targets = everything.data["inputs"], everything.data["targets"]
        self.model = nn.Sequential(nn.Flatten(), nn.Linear(784, 16), nn.Tanh(), nn.Linear(16, 10))

    def loss(self, weights, rows):
        nn.utils.vector_to_parameters(weights.clone(), self.model.parameters())
        return nn.functional.cross_entropy(self.model(self.inputs[rows]), self.targets[rows])

    def gradient(self, weights, rows):
        gradients = torch.autograd.grad(self.loss(weights, rows), list(self.model.parameters()))
        return torch.cat([each.flatten() for each in gradients])


def test_a_replay_ends_with_the_weights_and_the_scores_of_the_real_run(small, fit):
    experiment = small.with_values({"tricks.schedule": True, "data.augment": ["shift"]})
    run = fit(base=experiment)
    with Replay(experiment) as replay:
        for _ in replay.steps():
            replay.loss_on(replay.batches)  # Measuring must not disturb BatchNorm or the training.
        for name, values in replay.state.models["main"].state_dict().items():
            assert np.array_equal(values, run.weights()[name]), name

    reply = handle(replays.SeedScoresRequest(experiment, count=2))
    other = fit({"seed": reply.seeds[1]}, base=experiment)
    assert reply.of("val/loss") == [run.metrics["val/loss"], other.metrics["val/loss"]]
    accuracies = [run.metrics["val/accuracy"], other.metrics["val/accuracy"]]
    assert measure("mean_accuracy").value_in_reply(reply) == pytest.approx(sum(accuracies) / 2)
    assert measure("accuracy_range").value_in_reply(reply) == max(accuracies) - min(accuracies)


def test_a_seed_that_diverges_leaves_no_mean(plain):
    exploding = plain.with_values({"model.source": "mlp", "train.lr": 1e20})
    reply = handle(replays.SeedScoresRequest(exploding, count=2))
    assert reply.scores == [{}, {}]
    assert measure("mean_accuracy").value_in_reply(reply) is None


def test_without_zero_grad_the_second_step_uses_the_sum_of_two_gradients(plain):
    hand = ByHand(plain)
    first = hand.gradient(hand.start, slice(0, 32))
    second = hand.gradient(hand.start - RATE * first, slice(32, 64))
    correct = handle(replays.UsedGradientsRequest(plain))
    assert correct.lengths[:2] == pytest.approx([norm(first), norm(second)], rel=1e-4)
    assert max(correct.angles) < 0.01

    piled = handle(
        replays.UsedGradientsRequest(plain.with_values({"tricks.forget_zero_grad": True}))
    )
    angle = torch.cosine_similarity(first + second, second, dim=0).acos().rad2deg().item()
    assert piled.lengths[1] == pytest.approx(norm(first + second), rel=1e-4)
    assert piled.angles[1] == pytest.approx(angle, abs=0.01)


def test_sgd_steps_by_the_gradient_and_adam_by_the_rate(plain):
    sgd = handle(replays.WeightStepsRequest(plain, steps=3))
    assert sgd.updates == pytest.approx(RATE * np.array(sgd.gradients), rel=0.01, abs=1e-8)
    adam = plain.with_values({"train.optimizer": "adam", "train.lr": 0.001})
    first = handle(replays.WeightStepsRequest(adam, steps=1))
    assert np.array(first.updates)[np.array(first.gradients) > 1e-5] == pytest.approx(
        1e-3, rel=0.01
    )


def test_landings_are_the_losses_of_a_step_at_other_rates(plain):
    hand, rows = ByHand(plain), slice(0, 32)
    gradient = hand.gradient(hand.start, rows)
    reply = handle(replays.LandingsRequest(plain, step=1, rates=(0.01, 2.0)))
    expected = [hand.loss(hand.start - rate * gradient, rows).item() for rate in (0, 0.01, 2)]
    assert [reply.loss_before, *reply.losses] == pytest.approx(expected, rel=1e-4)


def test_the_last_loss_is_that_of_the_trained_network_on_the_training_data(plain, fit):
    weights = fit(base=plain).weights()
    names = ("hidden.weight", "hidden.bias", "head.weight", "head.bias")
    trained = torch.cat([torch.tensor(weights[name]).flatten() for name in names])
    reply = handle(replays.LastLossesRequest(plain, steps=2))
    assert reply.steps == [2, 3]
    assert reply.losses[-1] == pytest.approx(ByHand(plain).loss(trained, slice(None)).item(), 1e-5)


def test_the_singular_values_are_those_of_the_update(plain):
    hand = ByHand(plain)
    update = RATE * hand.gradient(hand.start, slice(0, 32))[: 16 * 784].view(16, 784)
    reply = handle(replays.SpectrumRequest(plain, step=1))
    assert reply.layer == "hidden"
    assert reply.values == pytest.approx(np.linalg.svd(update, compute_uv=False), abs=1e-6)
    with pytest.raises(InputError, match="hidden"):
        handle(replays.SpectrumRequest(plain, layer="hiden"))


@pytest.mark.parametrize("trick", [{"accumulation": {"steps": 2}}, {"ddp": {"ranks": 2}}])
def test_a_batch_in_two_parts_has_the_arrow_of_the_whole_batch(plain, trick):
    hand = ByHand(plain)
    full = hand.gradient(hand.start, slice(None))
    halved = plain.with_values({"train.batch_size": 16, "tricks": trick})
    reply = handle(replays.BatchGradientsRequest(halved, steps=1))
    all_rows = (slice(0, 32), slice(0, 16), slice(16, 32))
    for arrow, rows in zip([*reply.steps, *reply.parts], all_rows, strict=True):
        gradient = hand.gradient(hand.start, rows)
        length = np.hypot(arrow.along, arrow.across)
        assert length == pytest.approx(norm(gradient) / norm(full), rel=1e-4)
        cosine = torch.cosine_similarity(gradient, full, dim=0).item()
        assert arrow.along / length == pytest.approx(cosine, rel=1e-4)


def test_trails_of_one_seed_coincide_and_those_of_two_are_as_far_apart_as_their_weights(plain):
    other = plain.with_values({"seed": 5})
    first, again, second = (
        handle(replays.WeightTrailRequest(each)) for each in (plain, plain, other)
    )
    assert distances_between(first, again)[1].tolist() == [0, 0, 0, 0]
    whole_distance = (ByHand(plain).start - ByHand(other).start).square().mean().sqrt().item()
    assert distances_between(first, second)[1][0] == pytest.approx(whole_distance, rel=0.1)
    assert first.first_samples != second.first_samples


def test_the_first_layer_has_the_trained_weights_and_counts_a_filters_places(plain, fit):
    run = fit(base=plain)
    linear = handle(replays.FirstLayerRequest(run.path))
    assert (linear.weights_per_unit, linear.places) == (784, 1)
    assert np.ravel(linear.units[0]).tolist() in run.weights()["hidden.weight"].tolist()
    shared = handle(replays.FirstLayerRequest(fit({"train.steps": 1}).path))
    assert (shared.weights_per_unit, shared.places) == (5 * 5, 14 * 14)


def test_a_replay_declines_ddp(plain):
    with pytest.raises(InputError, match="one process"):
        handle(replays.UsedGradientsRequest(plain.with_values({"tricks.ddp": {"ranks": 2}})))


def test_a_replay_runs_on_a_gpu(plain, stand_in_gpu):
    on_gpu = plain.with_values({"train.device": "cuda"})
    for request_type in (
        replays.UsedGradientsRequest,
        replays.WeightStepsRequest,
        replays.LandingsRequest,
        replays.LastLossesRequest,
        replays.SpectrumRequest,
        replays.WeightTrailRequest,
        replays.BatchGradientsRequest,
    ):
        assert handle(request_type(on_gpu)) == handle(request_type(plain)), request_type


def test_the_rate_of_the_sgd_demonstration_sets_its_step():
    shown = handle(DemonstrationRequest("sgd_step", seed=0, lr=0.3))
    values = {name: np.array(each) for name, each in shown.frames[-1].values.items()}
    assert values["after"] == pytest.approx(values["before"] - 0.3 * values["gradient"])
    assert shown.figures[1] > shown.figures[0]
    assert list(shown.frames[0].values) == ["x", "y"]
    with pytest.raises(InputError, match="no learning rate"):
        handle(DemonstrationRequest("views", seed=0, lr=0.3))
