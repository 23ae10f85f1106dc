"""Reading COCO files: which files, categories and images are used, and how they are written."""

import io
import json
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.boxes import (
    CLASSES,
    assert_reads,
    audit_boxes,
    coco_of,
    ignored_in,
    open_boxes,
    shots,
    write,
    write_images,
    write_json,
)
from workbench_core import InputError
from workbench_core.backend.data.formats import json_stream
from workbench_core.backend.data.formats.outlines import encode_mask, is_damaged

TRAIN, VAL = shots(10), shots(4, first=100)


@pytest.fixture
def folder(tmp_path):
    write_images(tmp_path / "images", TRAIN + VAL)
    write_json(tmp_path / "annotations/instances_val.json", coco_of(VAL))
    return tmp_path


def test_a_file_without_a_split_in_its_name_is_the_training_split(folder):
    write_json(folder / "annotations/instances_default.json", coco_of(TRAIN))
    for source in (folder, folder / "annotations"):
        dataset = open_boxes(source)
        assert_reads(dataset, TRAIN, VAL)
        assert dataset.warnings == []


def test_a_file_of_all_images_gives_way_to_that_of_a_split(folder):
    write_json(folder / "annotations/all.json", coco_of(TRAIN + VAL))
    assert_reads(open_boxes(folder), TRAIN, VAL)
    write_json(folder / "annotations/train.json", coco_of(TRAIN))
    dataset = open_boxes(folder)
    assert_reads(dataset, TRAIN, VAL)
    assert dataset.warnings == [] and list(ignored_in(dataset)) == ["annotations/all.json"]


def test_an_unused_file_with_other_images_is_warned_of_until_the_files_are_named(folder):
    write_json(folder / "annotations/train.json", coco_of(TRAIN[:6]))
    write_json(folder / "annotations/batch2.json", coco_of(TRAIN[6:]))
    (warning,) = open_boxes(folder).warnings
    assert "annotations/batch2.json is not used" in warning and "data.annotation_files" in warning
    files = [f"annotations/{name}.json" for name in ("train", "batch2", "instances_val")]
    dataset = open_boxes(folder, annotation_files=files)
    assert_reads(dataset, TRAIN, VAL)
    assert dataset.warnings == []
    with pytest.raises(InputError, match=r"names gone\.json"):
        open_boxes(folder, annotation_files=["gone.json"])


def test_files_that_hold_no_objects_are_named(folder):
    write_json(folder / "annotations/instances_train.json", coco_of(TRAIN))
    write_json(folder / "annotations/captions_train.json", coco_of(TRAIN))
    write(folder / "annotations/instances_val.json", "")
    dataset = open_boxes(folder)
    assert_reads(dataset, TRAIN)
    assert "instances_val.json is empty" in dataset.warnings[0]
    assert list(ignored_in(dataset)) == [
        "4 images in images, such as im100.png",
        "annotations/captions_train.json",
    ]


def test_naming_one_file_says_that_its_neighbours_are_ignored(folder):
    dataset = open_boxes(write_json(folder / "annotations/instances_train.json", coco_of(TRAIN)))
    assert_reads(dataset, TRAIN)
    assert "annotations/instances_val.json" in ignored_in(dataset)


def test_an_image_in_two_splits_is_not_trained_on(folder):
    write_json(folder / "annotations/instances_train.json", coco_of(TRAIN + VAL[:2]))
    dataset = open_boxes(folder)
    assert_reads(dataset, TRAIN, VAL)
    assert "The train split shares 2 images" in dataset.warnings[0]


def test_a_missing_image_is_not_taken_from_another_split(tmp_path):
    write_images(tmp_path / "train", TRAIN)
    write_images(tmp_path / "val", VAL)
    write_json(tmp_path / "train.json", coco_of(TRAIN))
    write_json(tmp_path / "val.json", coco_of([*VAL, TRAIN[0]._replace(box=(1, 1, 5, 5))]))
    dataset = open_boxes(tmp_path)
    assert_reads(dataset, TRAIN, VAL)
    assert [each.path for each in dataset.listing.problems] == ["im0.png"]


@pytest.mark.parametrize("root_name", ["hardware", "bolt"])
def test_roboflows_root_category_is_no_class(tmp_path, root_name):
    for split, listed in (("train", TRAIN), ("valid", VAL)):
        document = coco_of(listed)
        for category in document["categories"]:
            category["supercategory"] = root_name
        document["categories"].insert(0, {"id": 0, "name": root_name, "supercategory": "none"})
        write_images(tmp_path / "repository/export" / split, listed)
        write_json(tmp_path / "repository/export" / split / "_annotations.coco.json", document)
    dataset = open_boxes(tmp_path / "repository")
    assert_reads(dataset, TRAIN, VAL)
    assert dataset.warnings == []


def as_text(value):
    if isinstance(value, dict):
        return {key: as_text(each) for key, each in value.items()}
    return list(map(as_text, value)) if isinstance(value, list) else str(value)


@pytest.mark.parametrize("task", ["detection", "instances"])
def test_the_same_annotations_written_in_other_ways_give_the_same_data(tmp_path, task):
    write_images(tmp_path, TRAIN)
    plain = coco_of(TRAIN, outlines=True)
    expected = open_boxes(write_json(tmp_path / "a.json", plain), task).fingerprint

    def with_annotations(change):
        changed = [each | change(each) for each in plain["annotations"]]
        return json.dumps(plain | {"annotations": changed})

    for text in (
        json.dumps(as_text(plain)),
        json.dumps(dict(reversed(plain.items())), indent=2).encode("utf-16"),
        json.dumps(plain | {"images": plain["images"] * 2, "categories": plain["categories"] * 2}),
        with_annotations(lambda each: {"id": 1, "image_id": float(each["image_id"])}),
        with_annotations(lambda each: {"bbox": str(each["bbox"])}),
        with_annotations(lambda each: {"bbox": []}),
        with_annotations(lambda each: {"segmentation": each["segmentation"][0]}),
    ):
        dataset = open_boxes(write(tmp_path / "a.json", text), task)
        assert (dataset.fingerprint, dataset.warnings) == (expected, [])


@pytest.mark.parametrize("category", [{"id": 2}, {"id": 2, "name": None}, {"id": 2, "name": " "}])
def test_a_category_without_a_name_is_called_by_its_id(tmp_path, category):
    write_images(tmp_path, TRAIN)
    document = coco_of(TRAIN)
    document["categories"][1] = category
    write_json(tmp_path / "a.json", document)
    assert_reads(open_boxes(tmp_path), TRAIN, classes=["bolt", "category 2"])


@pytest.mark.parametrize("part", ["images", "categories"])
def test_an_id_with_two_meanings_is_refused(tmp_path, part):
    document = coco_of(TRAIN)
    document[part][1]["id"] = 1
    with pytest.raises(InputError, match=f"two of its {part} the id 1: '(im0.png|bolt)' and"):
        open_boxes(write_json(tmp_path / "a.json", document))


def test_a_damaged_box_is_not_silently_replaced_by_that_of_its_polygon(tmp_path):
    write_images(tmp_path, TRAIN)
    document = coco_of(TRAIN, outlines=True)
    document["annotations"][0]["bbox"][0] = float("nan")
    dataset = open_boxes(write_json(tmp_path / "a.json", document))
    assert dataset.warnings == ["Annotations that have no box of positive size are left out: 1."]


def test_an_image_under_two_ids_gets_the_objects_of_both(tmp_path):
    first, second = TRAIN[0], TRAIN[1]._replace(stem="im0")
    write_images(tmp_path, [first])
    dataset = open_boxes(write_json(tmp_path / "a.json", coco_of([first, second, second])))
    (scene,) = dataset.targets.scenes
    assert [each["bbox"] for each in scene.annotations] == [list(first.box), list(second.box)]
    assert "repeat another exactly" in dataset.warnings[0] and "repeats" in dataset.warnings[1]


def test_another_encoding_is_asked_for_and_then_read(tmp_path):
    write_images(tmp_path, TRAIN)
    write(tmp_path / "a.json", json.dumps(coco_of(TRAIN)).replace("nut", "écrou").encode("cp1252"))
    with pytest.raises(InputError) as refusal:
        open_boxes(tmp_path)
    assert refusal.value.key == "data.encoding"
    assert open_boxes(tmp_path, encoding="cp1252").classes == ["bolt", "écrou"]


def test_boxes_alone_are_refused_for_instances(tmp_path):
    write_images(tmp_path, TRAIN)
    with pytest.raises(InputError, match="Set task to detection"):
        open_boxes(write_json(tmp_path / "a.json", coco_of(TRAIN)), "instances")


def test_the_audit_counts_outlines_without_making_their_masks(tmp_path, monkeypatch):
    write_images(tmp_path, TRAIN)
    document = coco_of(TRAIN, outlines=True)
    document["annotations"][0]["segmentation"] = {"size": [48, 64], "counts": "ooooo1"}
    write_json(tmp_path / "a.json", document)
    monkeypatch.delattr("pycocotools.mask.decode")
    report = audit_boxes(tmp_path, "instances")
    assert (report.classes, report.counts, report.problems) == (CLASSES, {"train": [4, 5]}, [])
    assert "no usable segmentation, as in im0.png, are left out: 1" in report.warnings[0]


@given(st.integers(0, 1000), st.integers(1, 90), st.floats(0, 1))
def test_run_lengths_are_checked_as_pycocotools_writes_them(seed, side, share):
    encoded = encode_mask(np.random.default_rng(seed).random((side, 40)) < share**4)
    counts = encoded["counts"].decode()
    assert not is_damaged({"size": [side, 40], "counts": counts})
    assert is_damaged({"size": [side + 1, 40], "counts": counts})
    assert is_damaged({"size": [side, 40], "counts": counts + "P"})


_VALUES = st.recursive(
    st.none() | st.integers() | st.floats(allow_nan=False) | st.text('a"\\,]é', max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.just("key"), inner),
    max_leaves=4,
)


@given(
    st.dictionaries(st.sampled_from(["a", "b", "images"]), _VALUES, max_size=3), st.integers(1, 9)
)
def test_streamed_lists_are_those_of_the_json_module(monkeypatch, document, chunk):
    monkeypatch.setattr(json_stream, "_CHUNK", chunk)
    document |= {"numbers": [1e-05, -12.5, 100]}
    text = json.dumps(document, indent=chunk % 2 or None)
    streamed = {
        key: list(items) for key, items in json_stream.JsonStream(io.StringIO(text)).lists()
    }
    assert streamed == {key: each for key, each in document.items() if isinstance(each, list)}
    with pytest.raises(ValueError, match="on line"):
        list(json_stream.JsonStream(io.StringIO(text[:-chunk])).lists())


@pytest.mark.slow
def test_memory_stays_near_the_size_of_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(json_stream, "_CHUNK", 2**16)
    write_images(tmp_path, shots(40))
    document = coco_of(shots(40), outlines=True)
    open_boxes(write_json(tmp_path / "a.json", document), "instances")  # Loads the modules.
    random = np.random.default_rng(0)
    document["annotations"] = [
        each | {"segmentation": [random.uniform(1, 40, 80).round(2).tolist()]}
        for each in document["annotations"] * 100
    ]
    file = write_json(tmp_path / "a.json", document)
    tracemalloc.start()
    dataset = open_boxes(file, "instances")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(dataset.targets.scenes.objects.boxes) == 4000
    assert peak < 2 * file.stat().st_size
