"""Evaluating and predicting from Python."""

import csv
import json
import pickle

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader, TensorDataset, default_collate
from typer.testing import CliRunner

import workbench_core as tb
from tests.support.notebooks import Drawn
from tests.support.predictions import predicted_rows
from tests.support.tasks import OTHER_TASKS, TABLES, tiny
from workbench_core import cli
from workbench_core.backend.service.dispatch import handle
from workbench_core.client.service import Service

PIXELS = np.random.default_rng(0).integers(0, 256, (5, 28, 28), np.uint8)


@pytest.fixture
def in_process(monkeypatch):
    """Answers the requests in this process, which is quicker than starting a service for each."""
    monkeypatch.setattr(Service, "ask", lambda _, request, progress: handle(request, progress))


def test_an_evaluation_has_what_the_command_prints(fit):
    run = fit({"train.steps": 2})
    scores = tb.evaluate(run)
    printed = json.loads(
        CliRunner().invoke(cli.commands, ["evaluate", str(run.path), "--json"]).stdout
    )
    assert scores.to_json() == printed and all(hasattr(scores, key) for key in printed)
    assert scores.accuracy == pytest.approx(run.metrics["val/accuracy"])
    assert np.trace(scores.confusion) / scores.samples == scores.accuracy
    drawn = Drawn(scores._repr_html_())
    assert scores.summary in drawn.text and len(drawn.pictures) == 1


def test_images_in_memory_are_predicted_as_their_files_are(fit, tmp_path, in_process):
    run = fit({"train.steps": 1})
    files = [tmp_path / f"<b>{number}.png" for number in range(len(PIXELS))]
    for pixels, file in zip(PIXELS, files, strict=True):
        Image.fromarray(pixels).save(file)
    expected = tb.predict(run, files)
    (row,) = predicted_rows(run, files[0])
    assert (expected.path[0], expected.label[0]) == (row["path"], row["label"])
    assert expected["confidence"][0] == pytest.approx(float(row["confidence"]), abs=1e-6)
    assert expected.probabilities.shape == (5, 10)
    np.testing.assert_array_equal(expected.probabilities.max(axis=1), expected.confidence)
    drawn = Drawn(expected._repr_html_())
    assert "<b>0.png" in drawn.text and "b" not in drawn.tags and drawn.pictures

    tensor = torch.from_numpy(PIXELS)[:, None] / 255
    for inputs in (
        PIXELS,
        PIXELS[..., None],
        tensor.requires_grad_(),
        [Image.fromarray(pixels).convert("RGB") for pixels in PIXELS],
        DataLoader(TensorDataset(tensor, torch.zeros(5)), batch_size=2, drop_last=True),
        ({"id": 3, "image": pixels} for pixels in PIXELS),
    ):
        predictions = tb.predict(run.path, inputs)
        np.testing.assert_array_equal(predictions.probabilities, expected.probabilities)
    assert pickle.loads(pickle.dumps(predictions)).path[4] == "inputs[4]"

    files[1].write_text("damaged")
    with pytest.warns(UserWarning, match="Left out 1 sample") as warned:
        assert len(tb.predict(run, files)) == 4
    assert warned[0].filename == __file__

    for inputs, message in (
        (PIXELS[0], "put it in a list"),
        (PIXELS[0, :, :, None], "put it in a list"),
        (tensor - 0.5, "normalises them itself"),
        ([PIXELS[0], np.full((28, 28), np.nan)], r"inputs\[1\]: it holds NaN"),
        (DataLoader(tensor, shuffle=True), "Pass its dataset"),
        ([], "no sample"),
        (None, "Pass inputs"),
        (0.5, "not a float"),
    ):
        with pytest.raises(tb.InputError, match=message):
            tb.predict(run, inputs)


def test_a_tables_rows_go_by_their_names_and_keep_their_words(fit, tmp_path, in_process):
    random = np.random.default_rng(0)
    columns = {"size": random.normal(size=60), "colour": random.choice(["red", "blue"], 60)}
    labels = np.where(columns["size"] > 0, "01", "02")
    with (tmp_path / "table.csv").open("w", newline="") as file:
        csv.writer(file).writerows(
            [[*columns, "label"], *zip(*columns.values(), labels, strict=True)]
        )
    source = {"data.source": tmp_path / "table.csv", "train.steps": 3}
    run = fit(source, base=tb.load_experiment("mlp"))
    expected = tb.predict(run, tmp_path / "table.csv")
    assert set(expected.label) <= set(run.classes)
    rows = list(zip(*columns.values(), strict=True))
    for inputs in (dict(reversed(columns.items())), rows):
        np.testing.assert_array_equal(tb.predict(run, inputs).probabilities, expected.probabilities)
    with pytest.raises(tb.InputError, match="colour"):
        tb.predict(run, {"size": [1.0]})


@pytest.mark.slow
def test_a_live_model_gets_new_items_through_its_collate_function(small):
    def collate(items):
        rows, labels = default_collate(items)
        return 10 * rows, labels

    rows = torch.randn(24, 4, generator=torch.Generator().manual_seed(0))
    dataset = TensorDataset(rows, (rows[:, 0] > 0).long())
    data = {"train": dataset, "val": dataset}
    run = tb.train(small, {"train.steps": 2}, model=nn.Linear(4, 2), data=data, collate=collate)
    expected = run.model()(10 * rows).softmax(dim=1).detach()
    for inputs in (DataLoader(dataset, collate_fn=collate), 10 * rows):
        np.testing.assert_allclose(tb.predict(run, inputs).probabilities, expected, atol=1e-6)
    with pytest.warns(UserWarning, match="had a collate function"):
        tb.predict(run, dataset)


@pytest.mark.slow
@pytest.mark.parametrize("task", sorted(set(OTHER_TASKS) - {"detection", "autoencoder"}))
def test_other_tasks_give_the_commands_columns_as_arrays(
    task, task_data, fit, tmp_path, in_process
):
    run = fit({"train.steps": 1}, base=tiny(task, task_data))
    image = min(path for path in (task_data / "scenes" / "images").rglob("*.*"))
    source = task_data / TABLES[task] if task in TABLES else image
    predictions = tb.predict(run, source)
    rows = [row for row in predicted_rows(run, source) if row.get("label") != ""]
    with predictions.save(tmp_path / "saved.csv").open(encoding="utf-8") as file:
        saved = list(csv.DictReader(file))
    assert len(predictions) == len(saved) == len(rows)
    for number, row in enumerate(rows):
        assert list(row) == list(predictions.columns)
        for name, text in row.items():
            value = predictions[name][number]
            if isinstance(value, np.ndarray):
                for image_file in (text, saved[number][name]):
                    np.testing.assert_array_equal(value, Image.open(tmp_path / image_file))
            elif isinstance(value, float):
                assert value == pytest.approx(float(text), abs=0.005)
            else:
                assert value == text
    assert predictions.summary in Drawn(predictions._repr_html_()).text
    if task not in TABLES:
        with Image.open(image) as opened:
            assert tb.predict(run, opened).columns.keys() == predictions.columns.keys()
    if task == "gan":
        images = tb.predict(run, 3).image
        assert images.shape[:3] == (3, 32, 32)
        assert not np.array_equal(tb.predict(run, 3, seed=np.int64(5)).image, images)
        with pytest.raises(tb.InputError, match="whole number"):
            tb.predict(run, 3, seed=0.5)
    if task == "translation":
        typed = tb.predict(run, text=predictions.source[:2])
        assert list(typed.translation) == list(predictions.translation[:2])
        with pytest.warns(UserWarning, match="lacks 'zebra'"):
            assert list(tb.predict(run, text="zebra").source) == ["zebra"]
        with pytest.raises(tb.InputError, match="a list of sentences"):
            tb.predict(run, text=[3])


def test_trust_covers_a_dataset_that_is_named_as_the_input(fit, tmp_path, monkeypatch, in_process):
    run = fit({"train.steps": 1})
    np.save(tmp_path / "pixels.npy", PIXELS)
    (tmp_path / "new_images.py").write_text(
        "import numpy as np\n"
        "from PIL import Image\n"
        "def photos():\n"
        "    return [(Image.fromarray(each), 0) for each in np.load('pixels.npy')]\n"
    )
    monkeypatch.chdir(tmp_path)
    with pytest.raises(tb.InputError, match="trust"):
        tb.predict(run, "new_images.py:photos")
    expected = tb.predict(run, PIXELS).probabilities
    for reference in ("new_images.py:photos", "new_images:photos"):
        predictions = tb.predict(run, reference, trust=True)
        np.testing.assert_allclose(predictions.probabilities, expected, atol=1e-6)
