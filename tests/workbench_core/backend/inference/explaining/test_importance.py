"""The permutation importance of a table's columns, against scikit-learn's."""

import csv
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.inspection import permutation_importance

import workbench_core as tb
from tests.support.planted import train_on, write_shop
from tests.support.tasks import tiny
from workbench_core.backend.data.dataset import dataset_of
from workbench_core.backend.engine.session import Session
from workbench_core.backend.service.dispatch import handle
from workbench_core.errors import InputError
from workbench_core.spec.protocol.base import ignore_progress
from workbench_core.spec.protocol.explaining import HeatMapRequest, ImportanceRequest
from workbench_core.spec.protocol.origins import RunSample
from workbench_core.store.run import read_contents

REPEATS = 60


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    table = write_shop(folder / "shop.csv")
    values = {"data.validation": 0.3, "train.lr": 0.005, "train.batch_size": 64}
    return train_on(folder / "shop.h5", table, {"source": "mlp"}, values)


def measure(run, **options):
    return handle(ImportanceRequest(run, **{"device": "cpu"} | options), ignore_progress)


class OnRawCells:
    """A run's model as an estimator that takes the file's cells, and encodes them itself."""

    def __init__(self, path):
        run = tb.open_run(path)
        self.model, self.plan = run.model(), read_contents(path).facts["plan"]
        with Path(run.experiment.data.sources[0]).open(newline="") as file:
            self.header, *rows = csv.reader(file)
        cells = np.array(rows, object)[dataset_of(run.experiment).val]
        self.cells, self.targets = cells[:, :-1], cells[:, -1]

    def fit(self, cells, targets):
        raise NotImplementedError

    def outputs(self, cells):
        inputs = []
        for column, encoding in zip(cells.T, self.plan["details"]["column_encodings"], strict=True):
            if encoding["holds"] == "words":
                inputs += [column == word for word in encoding["words"]]
                inputs += [np.zeros(len(column))] * (encoding["other"] + encoding["gap"])
            else:
                inputs.append(column)
        scaling = self.plan["scaling"]
        scaled = (np.array(inputs).T.astype(float) - scaling["mean"]) / scaling["std"]
        with torch.no_grad():
            return self.model(torch.tensor(scaled, dtype=torch.float32)).numpy()


def accuracy(estimator, cells, targets):
    classes = np.array(estimator.plan["classes"])
    return np.mean(classes[estimator.outputs(cells).argmax(axis=1)] == targets)


def negative_mae(estimator, cells, targets):
    target = estimator.plan["details"]["target"]
    predictions = estimator.outputs(cells)[:, 0] * target["std"] + target["mean"]
    return -np.abs(predictions - targets.astype(float)).mean()


def check_against_scikit_learn(path, scoring):
    """The two draw other shuffles, so their means may differ by a few standard errors."""
    ours, estimator = measure(path, repeats=REPEATS), OnRawCells(path)
    cells, targets = estimator.cells, estimator.targets
    theirs = permutation_importance(
        estimator, cells, targets, scoring=scoring, n_repeats=REPEATS, random_state=0
    )
    assert ours.baseline == pytest.approx(abs(scoring(estimator, cells, targets)), rel=1e-5)
    assert sorted(each.name for each in ours.columns) == sorted(estimator.header[:-1])
    for column in ours.columns:
        index = estimator.header.index(column.name)
        std = theirs.importances_std[index]
        error = std * (2 / REPEATS) ** 0.5
        assert column.mean == pytest.approx(theirs.importances_mean[index], abs=4 * error + 1e-6)
        assert column.std == pytest.approx(std, rel=0.4, abs=1e-3)
    return ours


def test_a_column_of_words_is_shuffled_whole_as_scikit_learn_does_it(shop):
    before = shop.read_bytes()
    price, city, *idle = check_against_scikit_learn(shop, accuracy).columns
    assert (price.name, city.name) == ("price", "city") and city.mean > 2 * city.std
    assert all(abs(column.mean) < city.mean / 3 for column in idle)
    assert shop.read_bytes() == before


def test_an_error_that_rises_counts_as_importance(task_data, tmp_path):
    settings = {"train.steps": 30, "data.validation": 0.4}
    Session(tmp_path / "run.h5").start(tiny("regression", task_data, settings))
    found = check_against_scikit_learn(tmp_path / "run.h5", negative_mae)
    assert found.metric == "mae" and found.columns[0].mean > 0 and "few rows" in found.notes[0]


def test_a_gpu_gives_the_same_importances_by_the_loss(shop, stand_in_gpu):
    on_gpu, on_cpu = (measure(shop, by_loss=True, repeats=2, device=d) for d in ("auto", "cpu"))
    assert on_gpu.device == "cuda:0" and on_gpu.metric == "loss"
    assert on_gpu.columns[0].name == "price" and on_gpu.columns[0].mean > 0
    for ours, theirs in zip(on_gpu.columns, on_cpu.columns, strict=True):
        assert ours.each == pytest.approx(theirs.each, abs=1e-5)


def test_bad_requests_are_refused_with_the_reason(shop):
    for options, reason in (
        ({"repeats": 1}, "from 2 to 1,000"),
        ({"split": "vla"}, "Did you mean 'val'"),
        ({"split": "test"}, "no rows to shuffle"),
    ):
        with pytest.raises(InputError, match=reason):
            measure(shop, **options)
    with pytest.raises(InputError, match="For a table, measure the importance"):
        handle(HeatMapRequest(RunSample(run=shop, index=0)), ignore_progress)


@pytest.mark.slow
def test_the_command_and_python_give_the_same_importances(shop, cli, tmp_path):
    printed = cli("explain", shop, "--json", "--out", tmp_path / "bars.svg").json()
    result = tb.feature_importance(shop, progress=False)
    assert printed == result.to_json() and next(iter(result.importance)) == "price"
    assert "weekday" in (tmp_path / "bars.svg").read_text()
    assert "needs an IMAGE" in cli("explain", shop, "--layer", "head").wait(2).err
