"""Runs of the first release keep their classes, samples and fingerprints."""

import pytest

from tests.support.boxes import (
    audit_boxes,
    coco_of,
    open_boxes,
    shots,
    write_images,
    write_json,
    write_voc,
)


def write_clean(folder):
    """PPM files have the same bytes in every version of Pillow."""
    for split, listed in (("train", shots(6)), ("val", shots(3, first=10))):
        write_images(folder / split, listed, "ppm")
        document = coco_of(listed, ending="ppm", outlines=True)
        first, second, *_ = document["annotations"]
        first.update(bbox=[1.0, 1, 8.25, 8], area=66, iscrowd=1)
        second.update(area=70.0, segmentation={"counts": [5, 20, 48 * 64 - 25], "size": [48, 64]})
        document["annotations"].reverse()
        write_json(folder / f"annotations/instances_{split}.json", document)


def write_misread(folder):
    """Everything that the first release passed over, or took as it stood."""
    write_clean(folder)
    listed = shots(6)
    document = coco_of(listed, ending="ppm", outlines=True)
    document["categories"] += [{"id": 0, "name": "root"}, {"id": 3, "name": None}]
    document["categories"][0]["supercategory"] = "root"
    document["images"][4].update(width=48, height=64)
    document["images"].append(document["images"][0] | {"id": 9})
    boxes = [["1", "1", "8", "8"], [0.1, 0.1, 0.2, 0.2], [60, 40, 20, 20], [90, 90, 5, 5], []]
    document["annotations"] += [document["annotations"][0] | {"bbox": box} for box in boxes]
    document["annotations"].append(document["annotations"][1])
    write_json(folder / "annotations/instances_train.json", document)
    write_json(folder / "annotations/instances_default.json", coco_of(listed, ending="ppm"))
    write_voc(folder / "train", listed)


@pytest.mark.parametrize(
    ("task", "fingerprint"),
    [
        ("detection", "48315e82153420822ccc9521727bd9ef0a178d17f8a8f27da8d8962fae7a4505"),
        ("instances", "e72790e742146c6e8ee8c1241b6d8ef782c5862cdc7886140563462b43fd08a9"),
    ],
)
def test_clean_data_has_the_same_fingerprint_by_both_rules(tmp_path, task, fingerprint):
    write_clean(tmp_path)
    assert open_boxes(tmp_path, task, rules=1).fingerprint == fingerprint
    assert open_boxes(tmp_path, task).fingerprint == fingerprint


@pytest.mark.parametrize(
    ("task", "fingerprint"),
    [
        ("detection", "22611e69fd8322451f0b1f687c76155e83f9c1dfe5691f96e2310374cf2594d5"),
        ("instances", "cc591ae308fb1e8701e7d08a024b21a4bb951def3a2fc6984b1c50901c8047f4"),
    ],
)
def test_an_old_run_reads_its_data_as_it_did(tmp_path, task, fingerprint):
    write_misread(tmp_path)
    dataset = open_boxes(tmp_path, task, rules=1)
    assert (dataset.classes, dataset.fingerprint) == (["root", "bolt", "nut", "None"], fingerprint)
    (problem,) = audit_boxes(tmp_path, task, rules=1).problems
    assert problem.reason == "it is 64x48, but was annotated as 48x64"
    assert open_boxes(tmp_path, task).classes == ["bolt", "nut", "category 3"]
