"""Copies across splits are found although they were changed, and other images are left alone."""

import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageOps

import workbench_core as tb
from tests.support.datasets import fashion, write_idx
from workbench_core.backend.service.dispatch import handle
from workbench_core.spec.protocol.labels import DataSampleViewsRequest, DuplicatesRequest


def on(source, **data):
    return tb.Experiment.from_table({"data": {"source": str(source), **data}})


def scene(seed):
    """A picture with shapes of several sizes, as a photograph has."""
    draws = np.random.default_rng(seed)
    coarse, fine = (
        Image.fromarray(draws.integers(0, 256, (side, side, 3), np.uint8)).resize((120, 90))
        for side in (5, 14)
    )
    return Image.blend(coarse, fine, 0.35)


@pytest.fixture(scope="module")
def photographs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photographs")
    images = {f"train/{'ab'[seed % 2]}/{seed}.png": scene(seed) for seed in range(30)}
    images |= {f"val/{'ab'[seed % 2]}/{seed}.png": scene(seed) for seed in range(30, 40)}
    images |= {
        "val/a/equal.png": scene(0),
        "val/b/small.jpg": scene(1).resize((48, 36)),
        "val/a/bright.png": ImageEnhance.Brightness(scene(2)).enhance(1.2),
        "val/b/mirrored.png": ImageOps.mirror(scene(3)),
        "val/a/cropped.png": scene(4).crop((6, 2, 116, 85)),
        "test/a/grey.png": scene(30).convert("L"),
        "train/b/within-one-split.png": scene(5),
    }
    for name, image in images.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        image.save(folder / name)
    (folder / "val" / "a" / "cut-short.png").write_bytes(
        (folder / "val/a/30.png").read_bytes()[:99]
    )
    return folder


def test_changed_copies_are_paired_with_their_originals(photographs):
    pairs = handle(DuplicatesRequest(on(photographs))).pairs
    assert {pair.second.sample: pair.first.sample for pair in pairs} == {
        "val/a/equal.png": "train/a/0.png",
        "val/b/small.jpg": "train/b/1.png",
        "val/a/bright.png": "train/a/2.png",
        "val/b/mirrored.png": "train/b/3.png",
        "val/a/cropped.png": "train/a/4.png",
        "test/a/grey.png": "val/a/30.png",
    }
    assert [pair.exact for pair in pairs] == [True] + [False] * 5
    assert [pair.second.sample for pair in pairs if pair.mirrored] == ["val/b/mirrored.png"]
    (view,) = handle(DataSampleViewsRequest(on(photographs), [pairs[0].second.index]))
    np.testing.assert_array_equal(view.image.to_array(), scene(0))


def test_clothes_that_merely_look_alike_are_not_paired(tmp_path):
    train, labels = (each[:2000] for each in fashion("train"))
    val = fashion("val")[0][:200]
    val[:20] = [Image.fromarray(each).resize((21, 21)).resize((28, 28)) for each in train[:20]]
    write_idx(tmp_path / "data", "train", train, labels)
    write_idx(tmp_path / "data", "val", val, labels[:200])
    pairs = handle(DuplicatesRequest(on(tmp_path / "data"))).pairs
    found = {(pair.first.index, pair.second.index) for pair in pairs}
    planted = {(index, 2000 + index) for index in range(20)}
    assert len(found & planted) >= 18 and len(found - planted) <= 1


def test_equal_rows_of_a_table_are_paired(tmp_path):
    rows = np.random.default_rng(0).normal(size=(60, 6)).round(4)
    rows[55] = rows[3]
    lines = [
        ",".join([*map(str, row), "ab"[number % 2], "train" if number < 50 else "val"])
        for number, row in enumerate(rows)
    ]
    (tmp_path / "table.csv").write_text("\n".join(["a,b,c,d,e,f,label,split", *lines]))
    (pair,) = handle(DuplicatesRequest(on(tmp_path / "table.csv"))).pairs
    assert (pair.first.sample, pair.second.sample, pair.exact) == ("line 5", "line 57", True)


@pytest.mark.slow
def test_the_command_and_python_list_the_pairs_that_are_not_yet_excluded(
    photographs, cli, tmp_path
):
    (tmp_path / "list.csv").write_text("sample,action\ntrain/a/0.png,exclude")
    settings = {"data.source": photographs, "data.corrections": tmp_path / "list.csv"}
    flags = [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]
    printed = cli("duplicates", *flags, "--json").json()
    found = tb.duplicates("starter", settings, progress=False)
    assert found.to_json() == printed and len(found) == 5
    assert not any(pair.exact for pair in found) and "5 of the 46 images" in str(found)
