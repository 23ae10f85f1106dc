"""The audit reports what the data holds and what is wrong with it."""

import os
import shutil
import sys

import numpy as np
import pytest
from PIL import Image

from tests.support.datasets import write_classes, write_image


def test_check_data_reports_counts_sizes_damage_and_leaks(tmp_path, cli):
    train = write_classes(tmp_path / "d" / "train", {"cat": 9, "dog": 2})
    val = write_classes(tmp_path / "d" / "val", {"cat": 1, "dog": 1})
    whole = write_image(train / "dog" / "half.jpg", size=(200, 200)).read_bytes()
    (train / "dog" / "half.jpg").write_bytes(whole[: len(whole) // 2])
    Image.open(train / "cat" / "3.png").save(val / "cat" / "copy.bmp")
    write_image(train / "cat" / "big.png", size=(50, 40))
    report = cli("check-data", tmp_path / "d", "--json").json()
    assert (report["classes"], report["samples"]) == (["cat", "dog"], 15)
    assert report["counts"] == {"train": [10, 2], "val": [2, 1]}
    assert report["sizes"] == {
        "smallest": [24, 16],
        "commonest": [24, 16],
        "largest": [50, 40],
        "distinct": 2,
    }
    half, copy = report["problems"]
    assert half["path"] == str(train / "dog" / "half.jpg") and "truncated" in half["reason"]
    assert (
        copy["path"].endswith("copy.bmp")
        and "3.png, so it leaks from train into val" in copy["reason"]
    )
    text = cli("check-data", tmp_path / "d").wait().out
    assert all(word in text for word in ("imbalanced", "half.jpg", "15 usable samples"))


def test_mean_and_std_match_numpy_on_the_training_split(tmp_path, audit_of):
    folder = write_classes(tmp_path / "d" / "train", {"a": 3, "b": 3})
    write_image(tmp_path / "d" / "val" / "a" / "white.png", "white")
    values = np.array([Image.open(path) for path in folder.glob("*/*")]).reshape(-1, 3) / 255
    report = audit_of(tmp_path / "d")
    assert report.mean == pytest.approx(values.mean(0))
    assert report.std == pytest.approx(values.std(0))


def test_duplicates_across_splits_or_with_different_labels_are_reported(tmp_path, audit_of):
    folder = write_classes(tmp_path / "d", {"a": 1, "b": 1})
    for name in ("a/1.png", "b/1.png"):
        shutil.copy(folder / "a" / "0.png", folder / name)
    report = audit_of(folder, validation=0.5)
    assert len(report.leaks) == 1 and len(report.leaks[0]) == 3
    assert "different labels" in report.warnings[-1]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a file name")
def test_a_file_name_that_is_not_utf8_is_reported_as_it_is(tmp_path, audit_of):
    folder = write_classes(tmp_path / "d", {"a": 1, "b": 1})
    damaged = folder / "a" / os.fsdecode(b"caf\xe9.png")
    damaged.write_text("no picture")
    assert [problem.path for problem in audit_of(folder).problems] == [str(damaged)]
