"""`trickbench predict` on a classifier's images and tables."""

import csv

import numpy as np
from PIL import Image

from tests.support.datasets import fashion


def read_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_predictions_are_those_of_validation_and_bad_files_are_named(fit, cli, tmp_path):
    run = fit({"data.augment": ["normalise"], "train.epochs": 4, "tricks.channels_last": True})
    images, labels = (array[1000:1050] for array in fashion("train"))  # The validation split.
    folder = tmp_path / "new, images"
    folder.mkdir()
    for number, pixels in enumerate(images):
        Image.fromarray(pixels).convert("RGB").save(folder / f"{number:02}.png")
    (folder / "cut.png").write_bytes((folder / "00.png").read_bytes()[:80])

    assert "cut.png" in cli("predict", run.path, folder, "--out", tmp_path / "all.csv").wait().err
    rows = read_rows(tmp_path / "all.csv")
    assert list(rows[0]) == ["path", "label", "confidence"]
    assert rows[0]["path"] == str(folder / "00.png")
    correct = [row["label"] == run.classes[label] for row, label in zip(rows, labels, strict=True)]
    assert np.mean(correct) == run.metrics["val/accuracy"]

    only_bad = cli("predict", run.path, folder / "cut.png", "--out", tmp_path / "none.csv").wait(2)
    assert "nothing to predict" in only_bad.err


def test_table_columns_are_found_by_name_and_labels_stay_text(fit, cli, tmp_path):
    table = tmp_path / "table.csv"
    rows = np.random.default_rng(0).normal(0, 1, (200, 2))
    table.write_text(
        "a,b,label\n" + "".join(f"{a},{b},{'=1+1' if a > b else '-1'}\n" for a, b in rows)
    )
    run = fit({"data.source": table, "model.source": "mlp"})
    table.write_text("note;b;a\nx;-2,5;2\ny;2;-2\nz;-2;many\n")
    assert "line 4" in cli("predict", run.path, table, "--out", tmp_path / "out.csv").wait().err
    found = [(row["note"], row["label"]) for row in read_rows(tmp_path / "out.csv")]
    assert found == [("x", "'=1+1"), ("y", "-1"), ("z", "'=1+1")]
