"""The audit reports what the data holds and what is wrong with it."""

import os
import shutil
import sys

import numpy as np
import pytest
from PIL import Image

from tests.support.datasets import write_classes, write_image
from workbench_core.spec.protocol.audit_text import conclusion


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


@pytest.mark.parametrize(("decimals", "copies_found"), [(0, 0), (4, 1)])
def test_equal_rows_are_copies_only_if_chance_cannot_explain_them(
    tmp_path, audit_of, decimals, copies_found
):
    rows = np.random.default_rng(0).normal(size=(300, 6)).round(decimals)
    rows[-1] = rows[0]
    labels = np.arange(300) % 3
    np.savez(tmp_path / "a.npz", x=rows[:200], y=labels[:200], x_val=rows[200:], y_val=labels[200:])
    report = audit_of(tmp_path / "a.npz")
    assert len(report.leaks) == copies_found
    assert (conclusion(report) == "No problems found.") == (not copies_found)
    assert report.counts == {"train": [67, 67, 66], "val": [33, 33, 34]}
    assert report.mean == pytest.approx(rows[:200].mean(axis=0), abs=1e-6)
    assert report.std == pytest.approx(rows[:200].std(axis=0))


def test_blank_images_are_pointed_out(tmp_path, audit_of):
    write_classes(tmp_path, {"a": 2, "b": 2})
    write_image(tmp_path / "a" / "white.png", "white")
    (warning,) = audit_of(tmp_path).warnings
    assert "one colour all over" in warning and "white.png" in warning
