"""Predicting on tables: every row, with its id, and encoded as in training."""

import ast
import json
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest
import torch
from safetensors import safe_open

from tests.support.datasets import write_image
from tests.support.predictions import predicted_rows
from tests.support.scripts import export_script, run_script
from tests.support.tables import noise, shuffled_labels, write_table
from workbench_core import open_run
from workbench_core.backend.engine.session import Session
from workbench_core.backend.export.kinds import export
from workbench_core.backend.service.dispatch import handle
from workbench_core.spec.protocol.base import ignore_progress
from workbench_core.spec.protocol.inference import EvaluateRequest, SavePredictionsRequest

OLD_RUN = Path(__file__).parents[3] / "fixtures" / "format-1-data" / "id-table.zip"
LINEAR = [
    {"id": "flat", "op": "flatten", "inputs": ["input"]},
    {"id": "head", "op": "linear", "inputs": ["flat"], "out_features": "classes"},
]
PEOPLE = {
    "age": [20, 30, "", 70],
    "sex": ["male", "female", "female"],
    "member": ["yes", "no", "no", "no", "yes"],
    "label": shuffled_labels(),
}
NEW = {
    "member": [True, False, None],
    "id": [501, 502, 503],
    "Sex": ["MALE", "female", "other"],
    "age": [41.5, None, 20],
}
ENCODED = [[41.5, 0, 1, 1], [30, 1, 0, 0], [20, 0, 0, 0]]


@pytest.fixture
def train_on(fit):
    settings = {"model.nodes": LINEAR, "train.steps": 4, "data.validation": 0}
    return lambda source, **more: fit(settings | {"data.source": source} | more)


def write_new(path):
    if path.suffix == ".parquet":
        pyarrow.parquet.write_table(pa.table(NEW), path)
    elif path.suffix == ".xlsx":
        workbook = openpyxl.Workbook()
        for row in (list(NEW), *zip(*NEW.values(), strict=True)):
            workbook.active.append(row)
        workbook.save(path)
    else:
        write_table(path, NEW, 3)
    return path


def rows_for(run, source):
    run.path.with_suffix(".csv").unlink(missing_ok=True)
    return predicted_rows(run, source)


def test_every_row_is_predicted_with_its_id_and_the_encoding_of_training(tmp_path, train_on):
    run = train_on(write_table(tmp_path / "people.csv", PEOPLE))
    (tmp_path / "people.csv").unlink()
    mean = [37.5, 0, 0, 0.4]
    std = [np.std([20, 30, 30, 70]), 1, 1, np.std([1, 0, 0, 0, 1])]
    inputs = torch.tensor((np.array(ENCODED) - mean) / std).float()
    weight, bias = (torch.tensor(run.weights()[f"head.{name}"]) for name in ("weight", "bias"))
    expected = (inputs @ weight.T + bias).softmax(dim=1).amax(dim=1).tolist()
    for suffix in (".csv", ".xlsx", ".parquet"):
        rows = rows_for(run, write_new(tmp_path / f"new{suffix}"))
        assert list(rows[0]) == ["path", "label", "confidence", "id"]
        assert [row["id"] for row in rows] == ["501", "502", "503"]
        assert [float(row["confidence"]) for row in rows] == pytest.approx(expected, abs=1e-5)

    request = SavePredictionsRequest(run.path, [tmp_path / "new.csv"], tmp_path / "again.csv")
    (warning,) = handle(request, ignore_progress).warnings
    assert "'sex' has words that were rare or absent in training, such as 'other'" in warning

    export(run.path, "safetensors", tmp_path / "model.safetensors", ignore_progress)
    with safe_open(tmp_path / "model.safetensors", "pt") as file:
        steps = json.loads(file.metadata()["preprocessing"])
    assert steps["inputs"] == ["age", "sex = female", "sex = male", "member"]
    assert steps["column_encodings"][0]["fill"] == 30 and steps["mean"] == pytest.approx(mean)


def test_new_dates_and_units_are_read_as_in_training(tmp_path, train_on):
    columns = {
        "PassengerId": range(60),
        "seen": ["25/01/2020", "03/02/2020", "04/09/2021"],
        "mass": ["1,5 kg", "2 kg"],
        "label": shuffled_labels(),
    }
    run = train_on(write_table(tmp_path / "t.csv", columns, delimiter=";"))
    trained_on = rows_for(run, tmp_path / "t.csv")
    for seen, mass in (("03/02/2020", "2 kg"), ("2020-02-03", "2")):
        new = {"mass": [mass], "seen": [seen], "PassengerId": ["007"]}
        (row,) = rows_for(run, write_table(tmp_path / "new.csv", new, 1))
        assert float(row["confidence"]) == pytest.approx(float(trained_on[1]["confidence"]))
        assert row["PassengerId"] == "007"


def test_a_table_of_images_needs_no_labels_and_keeps_its_ids(tmp_path, train_on):
    for name in ("1", "2"):
        write_image(tmp_path / "train" / f"{name}.png")
        write_image(tmp_path / "test" / f"{name}.png")
    run = train_on(write_table(tmp_path / "train.csv", {"id": [1, 2], "label": ["a", "b"]}, 2))
    rows = rows_for(run, write_table(tmp_path / "test.csv", {"id": [2, 1]}, 2))
    expected = [(str(tmp_path / "test" / f"{name}.png"), name) for name in ("2", "1")]
    assert [(row["path"], row["id"]) for row in rows] == expected


@pytest.mark.slow
def test_the_script_repeats_the_losses_and_states_the_encoding(tmp_path, train_on):
    run = train_on(write_table(tmp_path / "people.csv", PEOPLE | {"v": noise(1)}))
    script, _ = export_script(run, tmp_path)
    np.testing.assert_allclose(run_script(script)[0], run.curve("train/loss")[1], rtol=1e-4)
    assignments = (node for node in ast.parse(script.read_text()).body if type(node) is ast.Assign)
    (details,) = (node.value for node in assignments if ast.unparse(node.targets[0]) == "DETAILS")
    assert ast.literal_eval(details)["column_encodings"][1]["words"] == ["female", "male"]


def test_a_run_of_the_first_release_keeps_its_id_as_a_feature(tmp_path):
    """Its table has a PatientID, and rows with gaps. The values are from d647c65."""
    with zipfile.ZipFile(OLD_RUN) as archive:
        archive.extractall(tmp_path / "id-table")
    run = open_run(tmp_path / "id-table" / "run.h5")
    rows = predicted_rows(run, run.path.with_name("new.csv"))
    assert [list(row.values())[1:] for row in rows] == [["a", "0.875341"], ["b", "0.817327"]]
    evaluation = handle(EvaluateRequest(run.path, "val"), ignore_progress)
    assert (evaluation.samples, evaluation.accuracy) == (8, 1)
    assert Session(run.path).resume() == "finished"
    losses = open_run(run.path).curve("train/loss")[1]
    assert losses[3:] == pytest.approx([0.4194111, 0.3515029, 0.2240441], abs=2e-6)
