"""Reading YOLO annotations, and telling that a folder holds boxes."""

import pytest

from tests.support.boxes import (
    assert_on_the_objects,
    assert_reads,
    coco_of,
    ignored_in,
    open_boxes,
    shots,
    stems_in,
    write,
    write_images,
    write_json,
    write_voc,
    write_yolo,
)
from workbench_core import InputError
from workbench_core.backend.data.sources.boxes.survey import annotations_in

TRAIN, VAL = shots(4), shots(2, first=10)


def write_splits(root, images="images/{}", labels="labels/{}", val="val"):
    for split, listed in (("train", TRAIN), (val, VAL)):
        write_images(root / images.format(split), listed)
        write_yolo(root / labels.format(split), listed)


@pytest.mark.parametrize(
    ("images", "labels", "paths"),
    [
        ("images/{}", "labels/{}", "path: ../datasets/other\ntrain: images/train\nval: images/v"),
        (
            "{}/images",
            "{}/labels",
            "train: ../train/images\nval: ../v/images\ntest: ../test/images",
        ),
        ("{}/images", "{}/labels", "train: /content/set/train\nval: [/content/set/v]\ntest:"),
        ("{}", "{}", "train: D:\\work\\train\nval: D:\\work\\v"),
    ],
)
def test_data_yaml_gives_the_splits_wherever_it_was_written(tmp_path, images, labels, paths):
    root = tmp_path / "repository/set"
    write_splits(root, images, labels, val="v")
    config = write(root / "data.yaml", f"{paths}\nnames:\n  1: nut\n  0: bolt\n")
    for source in (config, root, root.parent):
        dataset = open_boxes(source)
        assert_reads(dataset, TRAIN, VAL)
        assert dataset.warnings == [] and dataset.listing.ignored == []
    assert_on_the_objects(dataset)
    assert config in dataset.targets.files()


def test_data_yaml_may_lead_out_of_its_own_folder(tmp_path):
    write_splits(tmp_path / "datasets/set")
    write(tmp_path / "datasets/set/val.txt", "./images/val/im10.png\n./images/val/im11.png\n")
    text = "path: ../datasets/set\ntrain: images/train\nval: val.txt\nnames: [no, 010]"
    dataset = open_boxes(write(tmp_path / "project/set.yaml", text))
    assert_reads(dataset, TRAIN, VAL, classes=["no", "010"])


def test_darknets_files_list_the_images_and_the_names(tmp_path):
    write_images(tmp_path / "obj_train_data", TRAIN + VAL)
    write_yolo(tmp_path / "obj_train_data", TRAIN + VAL)
    write(tmp_path / "obj.names", "bolt\r\nnut\r\n\r\n")
    for name, listed in (("train", [*TRAIN, *shots(1, first=50)]), ("valid", VAL)):
        lines = (f"data/obj_train_data/{shot.stem}.png\n" for shot in listed)
        write(tmp_path / f"{name}.txt", "".join(lines))
    dataset = open_boxes(tmp_path)
    assert_reads(dataset, TRAIN, VAL)
    assert [each.path[-8:] for each in dataset.listing.problems] == ["im50.png"]
    assert_reads(open_boxes(tmp_path / "train.txt"), TRAIN)
    text = "classes = 2\ntrain = data/valid.txt\nnames = data/obj.names\nbackup = backup/"
    assert_reads(open_boxes(write(tmp_path / "obj.data", text)), VAL)


def test_each_folders_own_classes_txt_names_its_labels(tmp_path):
    write_splits(tmp_path, "{}", "{}")
    write_yolo(tmp_path / "val", [shot._replace(label=1 - shot.label) for shot in VAL])
    write(tmp_path / "train/classes.txt", "bolt\nnut")
    write(tmp_path / "val/classes.txt", "nut\nbolt")
    dataset = open_boxes(tmp_path)
    assert_reads(dataset, TRAIN, VAL)
    assert dataset.warnings == [] and dataset.listing.problems == []


def test_classes_without_names_keep_the_order_of_their_numbers(tmp_path):
    write_images(tmp_path, TRAIN)
    write_yolo(tmp_path, [shot._replace(label=[10, 2][shot.label]) for shot in TRAIN])
    write(tmp_path / "classes.txt", "")
    expected = [shot._replace(label=1 - shot.label) for shot in TRAIN]
    assert_reads(open_boxes(tmp_path), expected, classes=["2", "10"])


def test_an_image_with_an_empty_label_file_or_none_is_a_background(tmp_path):
    write_splits(tmp_path)
    write_images(tmp_path / "images/train", shots(2, first=20))
    write(tmp_path / "labels/train/im20.txt", "\n")
    dataset = open_boxes(tmp_path)
    assert len(dataset.train) == 6 and dataset.warnings == []
    assert sum(not scene.annotations for scene in dataset.targets.scenes) == 2
    write_images(tmp_path / "images/train", shots(8, first=30))
    assert "data.missing_labels" in open_boxes(tmp_path).warnings[0]
    assert open_boxes(tmp_path, missing_labels="background").warnings == []
    labelled = open_boxes(tmp_path, missing_labels="ignore")
    assert stems_in(labelled, "train") == ["im0", "im1", "im2", "im20", "im3"]


def test_a_test_split_without_labels_is_not_scored(tmp_path):
    write_splits(tmp_path)
    write_images(tmp_path / "images/test", shots(9, first=20))
    paths = "".join(f"{split}: images/{split}\n" for split in ("train", "val", "test"))
    write(tmp_path / "data.yaml", f"{paths}names: [bolt, nut]")
    dataset = open_boxes(tmp_path)
    assert_reads(dataset, TRAIN, VAL)
    assert list(ignored_in(dataset)) == ["the test split, of 9 images"] and dataset.warnings == []


def test_validating_on_the_training_folder_holds_a_share_out_instead(tmp_path):
    write_splits(tmp_path)
    write(tmp_path / "data.yaml", "train: images/train\nval: images/train\nnames: [bolt, nut]")
    dataset = open_boxes(tmp_path, validation=0.25)
    assert (len(dataset.train), len(dataset.val)) == (3, 1)
    assert "The val split shares 4 images" in dataset.warnings[0]
    assert "labels/val/im10.txt, labels/val/im11.txt" in ignored_in(dataset)


@pytest.mark.parametrize("task", ["detection", "instances"])
def test_polygons_give_boxes_and_masks(tmp_path, task):
    write_images(tmp_path / "images", TRAIN)
    write_yolo(tmp_path / "labels", TRAIN, polygons=True)
    dataset = open_boxes(tmp_path, task)
    assert_reads(dataset, TRAIN, classes=["0", "1"])
    assert_on_the_objects(dataset)


@pytest.mark.parametrize(
    ("line", "config"),
    [
        ("\ufeff1.0\t0.5  0.5 0.25 5e-1 \r\n\r\n", ""),
        ("1 0,5 0,5 0,25 0,5", ""),
        ("1,0.5,0.5,0.25,0.5", ""),
        ("1 0.5 0.5 0.25 0.5 0.93", ""),
        ("1 0.5 0.5 0.25 0.5 0.4 0.4 0.6 0.6", "kpt_shape: [2, 2]"),
    ],
)
def test_a_line_may_be_written_in_many_ways(tmp_path, line, config):
    shot = TRAIN[1]._replace(box=(24, 12, 16, 24))
    write_images(tmp_path, [shot])
    write(tmp_path / "im1.txt", line)
    write(tmp_path / "data.yaml", f"nc: 2\rnames: [bolt, nut]\r{config}")
    assert_reads(open_boxes(tmp_path), [shot])


def test_faulty_labels_are_named(tmp_path):
    write_splits(tmp_path)
    write(tmp_path / "classes.txt", "bolt\nnut")
    write(tmp_path / "labels/train/im0.txt", "0 0.5 0.5 0.2 0.2\n1 0.5 0.5")
    write(tmp_path / "labels/train/im1.txt", "2 0.5 0.5 0.2 0.2")
    write(tmp_path / "labels/val/im2.txt", "0 0.5 0.5 0.2 0.2")
    dataset = open_boxes(tmp_path)
    reasons = [each.reason[:20] for each in dataset.listing.problems]
    assert reasons == ["there is no image of", "line 2 is not the nu"]
    assert stems_in(dataset, "train") == ["im1", "im2", "im3"]
    assert "class number with no name" in dataset.warnings[0]


_ALIASES = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("names: [a\ntrain: b", "is not YAML: line 2"),
        ("- a", "needs the keys"),
        (f"a0: &a0 [x]\n{_ALIASES}names: *a12", "must list the classes"),
    ],
    ids=["damaged", "list", "aliases"],
)
def test_a_damaged_data_yaml_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        open_boxes(write(tmp_path / "data.yaml", text))


@pytest.mark.parametrize(
    ("annotate", "expected"),
    [
        (lambda folder: write_json(folder / "a.json", coco_of(TRAIN)), "boxes"),
        (lambda folder: write_json(folder / "a.json", coco_of(TRAIN, outlines=True)), "outlines"),
        (lambda folder: write_voc(folder, TRAIN), "boxes"),
        (lambda folder: write_yolo(folder, TRAIN), "boxes"),
        (lambda folder: write_yolo(folder, TRAIN, polygons=True), "outlines"),
        (lambda folder: write(folder / "boxes.txt", "im0.png\t0\t0\t15\t15"), None),
        (lambda folder: write_json(folder / "a.json", {"images": ["im0.png"]}), None),
    ],
)
def test_a_quick_look_tells_boxes_from_outlines_and_from_other_files(tmp_path, annotate, expected):
    write_images(tmp_path / "set/images", TRAIN[:1])
    annotate(tmp_path / "set/labels")
    assert annotations_in(tmp_path) == expected
