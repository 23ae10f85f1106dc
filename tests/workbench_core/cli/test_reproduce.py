"""`trickbench reproduce`, its models and its data."""

import random
import socket
import string
import sys

import numpy as np
import pytest

from workbench_core import load_experiment, open_run, reproduce
from workbench_core.backend.data.generated import generated
from workbench_core.backend.models.shapes import infer_shapes
from workbench_core.backend.service.dispatch import handle
from workbench_core.errors import InputError
from workbench_core.spec.catalog.published import PUBLICATIONS
from workbench_core.spec.catalog.schedules import Curve
from workbench_core.spec.protocol.base import ignore_progress
from workbench_core.spec.protocol.models import ParameterCountRequest
from workbench_core.studies.reproduction import experiments_for

PARAMETERS = {"logistic": 410, "mlp": 15_210, "cnn": 5_210, "gru": 5_134}
"""Those of the models in the authors' repository."""


def test_the_drawn_models_have_the_published_numbers_of_parameters(tmp_path):
    np.savez(tmp_path / "like.npz", x=np.arange(800.0).reshape(20, 1, 40), y=np.arange(20) % 10)
    publication, changes = PUBLICATIONS["mnist1d"], {"data.source": str(tmp_path / "like.npz")}
    for model in publication.models:
        [experiment] = experiments_for(publication, model, 1, changes)
        count = handle(ParameterCountRequest(experiment), ignore_progress)
        assert count == model.parameters == PARAMETERS[model.name]


def test_without_its_package_the_source_says_what_to_install(monkeypatch, home):
    monkeypatch.setitem(sys.modules, "mnist1d.data", None)
    with pytest.raises(InputError, match="'mnist1d' extra"):
        generated("mnist1d", ignore_progress)
    assert not list((home / "cache" / "generated").iterdir())


@pytest.mark.slow
def test_the_data_is_made_offline_and_leaves_the_random_state_alone(
    monkeypatch, generated_data_is_shared
):
    for owner, name in ((socket, "getaddrinfo"), (socket.socket, "connect")):
        monkeypatch.setattr(owner, name, lambda *_, **__: pytest.fail("It used the network."))
    python_state, numpy_state = random.getstate(), np.random.get_state()
    file = generated("mnist1d", ignore_progress)
    assert random.getstate() == python_state
    np.testing.assert_equal(np.random.get_state(), numpy_state)
    with np.load(file) as arrays:
        assert arrays["x_train"].shape == (4000, 1, 40) and arrays["x_test"].shape == (1000, 1, 40)
        assert np.bincount([*arrays["y_train"], *arrays["y_test"]]).tolist() == [500] * 10


@pytest.mark.slow
def test_a_shortened_reproduction_reports_the_runs_that_it_keeps(cli, generated_data_is_shared):
    short = ("--only", "cnn", "--only", "logistic", "--set", "train.steps=250")
    result = cli("reproduce", *short, "--set", "train.threads=1", "--seeds", 2, "--json").json()
    assert result["changes"] == {"train.steps": 250, "train.threads": 1}
    logistic, cnn = result["models"]
    assert 0.25 < logistic["ours"] < 0.36 and cnn["ours"] > 0.6 and cnn["published"] == 0.94
    runs = [open_run(path) for path in cnn["runs"]]
    assert [run.experiment.seed for run in runs] == [0, 1]
    assert [run.metrics["test/accuracy"] for run in runs] == cnn["scores"]
    assert cnn["ours"] == pytest.approx(sum(cnn["scores"]) / 2)
    assert runs[0].samples == {"train": 4000, "val": 0, "test": 1000} and not runs[0].warnings

    printed = cli("reproduce", "--only", "gru", "--set", "train.steps=2").wait().out
    assert "5,134" in printed and "91.00%" in printed and "train.steps=2" in printed


@pytest.mark.slow
def test_the_list_and_wrong_names_train_nothing(cli, home):
    listed, gpt = cli("reproduce", "--list", "--json").json()
    assert gpt["name"] == "nano-gpt"
    assert listed["name"] == "mnist1d" and listed["models"] == list(PARAMETERS)
    assert "Did you mean 'mnist1d'" in cli("reproduce", "mnist-1d").wait(2).err
    assert "Did you mean 'gru'" in cli("reproduce", "--only", "GRU").wait(2).err
    assert not (home / "runs").exists()


@pytest.fixture
def text(tmp_path):
    """A text with 65 different characters, as Tiny Shakespeare has."""
    file = tmp_path / "input.txt"
    file.write_text((string.ascii_letters + string.digits + " .\n") * 40)
    return file


def test_the_gpt_has_nanogpts_weights_and_learning_rates(text):
    publication = PUBLICATIONS["nano-gpt"]
    [experiment] = experiments_for(publication, publication.models[0], 1, {}, text)
    sizes = {"vocabulary_size": 65, "context": experiment.data.context}
    placed = infer_shapes(experiment.models["main"].nodes, (64,), 65, sizes=sizes)
    assert sum(node.parameters for node in placed.values()) == 804_096
    curve = Curve(experiment.tricks["schedule"], experiment.train.steps)
    rates = [experiment.train.lr * curve.factor(done) for done in (0, 100, 1050, 2000)]
    assert rates == pytest.approx([1e-3 / 101, 1e-3, 5.5e-4, 1e-4])


@pytest.mark.slow
def test_a_published_experiment_is_saved_without_training(cli, text, tmp_path, home):
    file = tmp_path / "gpt.toml"
    cli("reproduce", "nano-gpt", "--data", text, "--set", "seed=3", "--save", file).wait()
    publication = PUBLICATIONS["nano-gpt"]
    [published] = experiments_for(publication, publication.models[0], 1, {"seed": 3}, text)
    assert load_experiment(file).to_table() == published.to_table()
    assert "exists already" in cli("reproduce", "--only", "cnn", "--save", file).wait(2).err
    assert "--only: logistic, mlp" in cli("reproduce", "--save", tmp_path / "all.toml").wait(2).err
    assert not (home / "runs").exists()


def test_a_result_says_which_data_it_needs(tmp_path, home):
    with pytest.raises(InputError, match=r"needs Tiny Shakespeare\. Download it from https"):
        reproduce("nano-gpt")
    with pytest.raises(InputError, match="is not a file"):
        reproduce("nano-gpt", data=tmp_path)
    with pytest.raises(InputError, match="brings its own data"):
        reproduce("mnist1d", data=tmp_path)
    assert not (home / "runs").exists()


@pytest.mark.slow
def test_python_reproduces_the_gpt_and_warns_of_another_text(text, tmp_path):
    short = {"train.steps": 2, "train.threads": 1}
    with pytest.warns(UserWarning, match="differs from Tiny Shakespeare"):
        result = reproduce("nano-gpt", short, data=text, progress=False)
    [model] = result.models
    run = open_run(model.runs[0])
    assert model.ours == run.metrics["val/loss"] and model.parameters == 804_096 + 128
    assert all(trick["effective"] == trick["requested"] for trick in run.tricks.values())
    assert "1.88" in repr(result) and "differs from" in result._repr_html_()
    assert result.to_json()["changes"] == short
    assert "1.88" in result.save(tmp_path / "result.csv").read_text()


@pytest.mark.exhaustive
def test_each_model_comes_within_five_points_of_the_paper(cli):
    models = cli("reproduce", "mnist1d", "--json").json()["models"]
    assert {model["model"]: model["parameters"] for model in models} == PARAMETERS
    assert [model["ours"] for model in models] == pytest.approx([0.32, 0.68, 0.94, 0.91], abs=0.05)
