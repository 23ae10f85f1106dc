"""The views that go through a network layer by layer, against the same numbers from plain torch."""

import tomllib
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import load_file
from sklearn.decomposition import PCA
from sklearn.neighbors import NearestNeighbors
from torch import nn

from workbench_core import open_run
from workbench_core.backend.data.dataset import dataset_of
from workbench_core.backend.data.generated.scenes import garments_of
from workbench_core.backend.demonstrations import starting_point, upsampling
from workbench_core.backend.engine.session import Session
from workbench_core.backend.service.dispatch import handle
from workbench_core.errors import InputError
from workbench_core.lessons.files import load_lesson
from workbench_core.lessons.layer_records import output_quantiles, stages_of
from workbench_core.lessons.lesson import Lesson
from workbench_core.lessons.measures import measure
from workbench_core.lessons.views.base import view_of
from workbench_core.lessons.views.dead_units import dead_layers
from workbench_core.lessons.views.drawing import live_scene, view_figure
from workbench_core.lessons.words import Words
from workbench_core.locations import resource
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.base import ignore_progress
from workbench_core.store.contents import RunContents
from workbench_core.store.run import read_contents
from workbench_core.studies.figures.style import PAPER

VIEWS_OF_RECORDS = ("gradient_sizes", "activation_sizes", "activation_spreads", "dead_units")
VIEWS_OF_REPLIES = ("weight_changes", "first_features", "upsampling")
NODES = [
    {"id": "flatten", "op": "flatten"},
    {"id": "hidden1", "op": "linear", "out_features": 16},
    {"id": "act1", "op": "relu"},
    {"id": "hidden2", "op": "linear", "out_features": 16},
    {"id": "act2", "op": "relu"},
    {"id": "head", "op": "linear"},
]
LINEARS = ("hidden1", "hidden2", "head")
RATE = 0.1


class Race:
    """Two arms that each take one step of plain gradient descent on all of their samples."""

    def __init__(self, folder, experiment, a, b):
        self.table = {"experiment": experiment}
        self.arms = {"a": {"name": "$A$", "set": a}, "b": {"name": "_B", "set": b}}
        self.experiments = [arm.experiment for arm in self.round("").arms]
        self.paths = [folder / "a.h5", folder / "b.h5"]
        for path, each in zip(self.paths, self.experiments, strict=True):
            Session(path).start(each)
        self.runs = [read_contents(path) for path in self.paths]

    def round(self, view):
        return Lesson.from_table(self.table | {"rounds": [{"view": view, **self.arms}]}).rounds[0]

    def replies(self, name):
        round = self.round(name)
        pairs = zip(self.experiments, self.paths, strict=True)
        requests = [view_of(round).request(round, *pair) for pair in pairs]
        return [request and handle(request) for request in requests]

    def draw(self, name, runs=None, replies=None):
        round = self.round(name)
        replies = replies or self.replies(name)
        scene = live_scene(round, runs or self.runs, PAPER, Words(), replies=replies)
        if runs is None:
            scene = replace(scene, figures={"val/accuracy": (0.1, 0.1)})
        return view_figure(view_of(round), scene, (7.2, 3))


@pytest.fixture(scope="module")
def race(tmp_path_factory, small_data):
    train = {"steps": 1, "batch_size": 200, "optimizer": "sgd", "lr": RATE, "weight_decay": 0}
    experiment = {
        "data": {"source": str(small_data)},
        "model": {"nodes": NODES},
        "train": train | {"device": "cpu"},
        "tricks": {"histograms": {"samples": 200}},
    }
    frozen = {"tricks.freeze": {"layers": ["hidden1"]}}
    return Race(tmp_path_factory.mktemp("race"), experiment, {}, frozen)


@pytest.fixture(scope="module")
def by_hand(race):
    """The first arm's layers after a backward pass, with their outputs on the training samples."""
    with starting_point.before_training(race.experiments[0]) as setup:
        (batch,) = setup.loader.load([setup.dataset.train])
        layers = [setup.train_state.models["main"].get_submodule(name) for name in LINEARS]
    first = layers[0](batch.data["inputs"].flatten(1)).relu()
    second = layers[1](first).relu()
    scores = layers[2](second)
    nn.functional.cross_entropy(scores, batch.data["targets"]).backward()
    return layers, [each.detach() for each in (first, second, scores)]


def root_mean_square(tensor):
    return tensor.square().mean().sqrt().item()


def test_the_gradients_drawn_are_those_of_autograd_and_a_frozen_layer_has_none(race, by_hand):
    expected = [root_mean_square(layer.weight.grad) for layer in by_hand[0]]
    (axes,) = race.draw("gradient_sizes").axes
    trained, frozen = (line.get_ydata() for line in axes.lines)
    assert axes.get_yscale() == "log"
    assert trained == pytest.approx(expected, rel=1e-4)
    assert np.isnan(frozen[0]) and frozen[1:] == pytest.approx(expected[1:], rel=1e-4)
    assert measure("typical_gradient").value_in(race.runs[0], "hidden1") == trained[0]
    assert measure("typical_gradient").value_in(race.runs[0], "act1") is None


def test_the_sizes_and_spreads_drawn_are_those_of_the_outputs(race, by_hand):
    outputs = by_hand[1]
    sizes = race.draw("activation_sizes").axes[0].lines[0].get_ydata()
    assert sizes == pytest.approx([root_mean_square(each) for each in outputs], rel=0.02)
    bars = race.draw("activation_spreads").axes[0].patches[:3]
    for bar, output in zip(bars, outputs, strict=True):
        ends = [bar.get_y(), bar.get_y() + bar.get_height()]
        one_bin = float(output.max() - output.min()) / 48
        assert ends == pytest.approx(np.quantile(output, [0.05, 0.95]), abs=one_bin)


def test_a_square_is_filled_for_each_unit_that_is_active_for_some_sample(race, by_hand):
    expected = [int((output > 0).any(dim=0).sum()) for output in by_hand[1][:2]]
    assert min(expected) < 16
    blocks = [axes.collections for axes in race.draw("dead_units").axes if axes.collections][:2]
    counts = [[len(squares.get_paths()) for squares in block] for block in blocks]
    assert counts == [[alive, 16 - alive] for alive in expected]


def test_the_weights_move_by_the_rate_times_the_gradient_unless_they_are_frozen(race, by_hand):
    expected = [(RATE * each.weight.grad.norm() / each.weight.norm()).item() for each in by_hand[0]]
    trained, frozen = replies = race.replies("weight_changes")
    assert [change.distance for change in trained] == pytest.approx(expected, rel=1e-3)
    assert [change.is_frozen for change in trained + frozen] == [False] * 3 + [True, False, False]
    (axes,) = race.draw("weight_changes", replies=replies).axes
    heights = [bar.get_height() / 100 for bar in axes.patches]
    assert heights == pytest.approx([*expected, 0, *expected[1:]], rel=1e-3)
    assert [text.get_text() for text in axes.texts].count("frozen") == 1


def test_the_map_of_features_agrees_with_scikit_learn(race, by_hand):
    with starting_point.before_training(race.experiments[0]) as setup:
        (batch,) = setup.loader.load([setup.dataset.val])
    first, second, _ = by_hand[0]
    features = second(first(batch.data["inputs"].flatten(1)).relu()).relu().detach().numpy()
    labels = batch.data["targets"].numpy()
    nearest = NearestNeighbors(n_neighbors=1).fit(features).kneighbors()[1][:, 0]
    reply = starting_point.first_features(race.experiments[0])
    assert reply.labels == labels.tolist() and reply.filters is None
    assert reply.agreement == pytest.approx((labels[nearest] == labels).mean())
    assert np.abs(reply.places) == pytest.approx(np.abs(PCA(2).fit_transform(features)), abs=1e-4)


def test_normalisation_counts_with_the_layer_before_it_and_zeros_are_written_out(tmp_path, race):
    nodes = [*NODES[:2], {"id": "norm", "op": "batch_norm"}, *NODES[2:]]
    zeros = {"tricks.init": {"scheme": "zeros"}}
    other = Race(tmp_path, race.table["experiment"], {"model.nodes": nodes}, zeros)
    stages = [stage.modules for stage in stages_of(other.runs[0])]
    assert stages == [["hidden1", "norm", "act1"], ["hidden2", "act2"], ["head"]]
    assert output_quantiles(other.runs[0], "norm", (0.5,), "start") == pytest.approx(0, abs=0.2)
    assert [text.get_text() for text in other.draw("gradient_sizes").axes[0].texts] == ["0"] * 3


def test_a_normalisation_that_starts_at_zero_is_not_taken_for_dead_units(tmp_path, race):
    branch = [
        {"id": "hidden2", "op": "linear", "out_features": 16},
        {"id": "norm", "op": "batch_norm"},
        {"id": "add", "op": "add", "inputs": ["hidden1", "norm"]},
    ]
    zeroed = {"model.nodes": [*NODES[:3], *branch, NODES[-1]], "tricks.zero_init_residual": True}
    run = Race(tmp_path, race.table["experiment"], zeroed, {}).runs[0]
    assert run.tables["histograms/activations/norm"]["dead"][0] == 1
    assert [layer.number for layer in dead_layers(run)] == [1]


@settings(max_examples=10, derandomize=True, deadline=None)
@given(st.integers(2, 5), st.integers(2, 3))
def test_a_transposed_convolutions_overlaps_are_those_of_stamping_ones(kernel, stride):
    overlaps, _ = upsampling.trace_patch([nn.ConvTranspose2d(2, 3, kernel, stride)])
    along_one_side = [len(range(phase, kernel, stride)) for phase in range(stride)]
    expected = np.outer(along_one_side, along_one_side)
    assert sorted(overlaps[:stride, :stride].flat) == sorted(expected.flat)
    assert (overlaps[stride:] == overlaps[:-stride]).all()


def test_pixel_shuffle_has_four_sets_of_weights_and_upsampling_has_one(tmp_path, small_data):
    experiment = {
        "task": "autoencoder",
        "data": {"source": str(small_data)},
        "train": {"steps": 1, "batch_size": 8, "device": "cpu"},
    }
    sources = ({"model.source": f"autoencoder-{name}"} for name in ("shuffle", "upsample"))
    race = Race(tmp_path, experiment, *sources)
    shuffled, repeated = replies = race.replies("upsampling")
    assert shuffled.weight_sets == np.tile([[0, 1], [2, 3]], (3, 3)).tolist()
    assert np.unique(repeated.weight_sets).tolist() == [0]
    assert np.unique([shuffled.overlaps, repeated.overlaps]).tolist() == [9]
    original = torch.tensor(repeated.original.to_array()).permute(2, 0, 1)[None] / 255
    with torch.no_grad():
        expected = open_run(race.paths[1]).model()(original)[0, 0].clamp(0, 1) * 255
    drawn = race.draw("upsampling", replies=replies).axes[4].images[0].get_array()
    assert np.asarray(drawn) == pytest.approx(expected.numpy(), abs=0.51)
    with pytest.raises(InputError, match="needs a classifier"):
        race.draw("first_features")
    with pytest.raises(InputError, match="Switch the histograms trick on"):
        race.draw("gradient_sizes")


def test_the_view_of_upsampling_declines_a_classifier(race):
    with pytest.raises(InputError, match="needs an autoencoder"):
        race.draw("upsampling")


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("name", VIEWS_OF_RECORDS + VIEWS_OF_REPLIES)
def test_a_view_is_drawn_while_an_arm_has_no_records(race, name):
    replies = [race.replies(name)[0], None]
    figure = race.draw(name, [race.runs[0], RunContents()], replies)
    figure.draw_without_rendering()
    texts = [text.get_text() for text in figure.findobj(lambda each: hasattr(each, "get_text"))]
    assert any(r"\$A\$" in text for text in texts)


def test_the_bundled_network_was_trained_on_other_garments_than_the_lessons_use():
    folder = resource("lessons", "weights")
    source = Experiment.from_table(tomllib.loads((folder / "six-garments.toml").read_text()))
    target = load_lesson("transfer-learning").experiment
    for lesson in ("transfer-learning", "freezing"):
        assert load_lesson(lesson).experiment.models["main"].nodes == source.models["main"].nodes
    old, new = (dataset_of(each, ignore_progress) for each in (source, target))
    assert len(old.train) == 6000 and len(new.train) == 12
    assert set(old.classes).isdisjoint(new.classes)
    pullovers = garments_of(1, (2,))["Pullover"]
    assert new.store.read(int(new.val[0]), 1).sum() == pullovers[0].sum()

    weights = load_file(folder / "six-garments.safetensors")
    pretrained = source.with_values({"model.pretrained": folder / "six-garments.safetensors"})
    with starting_point.before_training(pretrained) as setup, torch.no_grad():
        (batch,) = setup.loader.load([setup.dataset.val[::4]])
        guesses = setup.train_state.models["main"](batch.data["inputs"]).argmax(dim=1).cpu()
    assert len(weights["head.weight"]) == 6
    assert (guesses == batch.data["targets"].cpu()).float().mean() > 0.8
