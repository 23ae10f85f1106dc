"""Reading Pascal VOC annotations, in the layouts that people and tools give them."""

import pytest

from tests.support.boxes import (
    assert_on_the_objects,
    assert_reads,
    coco_of,
    ignored_in,
    open_boxes,
    shots,
    voc_object,
    voc_of,
    write,
    write_images,
    write_json,
    write_voc,
    write_yolo,
)
from workbench_core import InputError

TRAIN, VAL, TEST = shots(4), shots(2, first=10), shots(2, first=20)


def write_lists(folder, **lists):
    for name, listed in lists.items():
        write(folder / f"{name}.txt", "".join(f"{shot.stem}\r\n" for shot in listed))


@pytest.mark.parametrize("source", ["", "devkit/VOC2007", "devkit/VOC2007/Annotations"])
def test_the_original_layout_takes_its_splits_from_the_lists(tmp_path, source):
    root, unlisted = tmp_path / "devkit/VOC2007", shots(1, first=30)
    write_images(root / "JPEGImages", TRAIN + VAL + TEST + unlisted)
    write_images(root / "SegmentationClass", TRAIN)
    write_voc(root / "Annotations", TRAIN + VAL + TEST + unlisted)
    write_lists(root / "ImageSets/Main", train=TRAIN, val=VAL, trainval=TRAIN + VAL, test=TEST)
    write_lists(root / "ImageSets/Main", nut_train=VAL)
    write_lists(root / "ImageSets/Segmentation", train=VAL)
    dataset = open_boxes(tmp_path / source)
    assert_reads(dataset, TRAIN, VAL, TEST)
    assert_on_the_objects(dataset)
    assert dataset.warnings == [] and "ImageSets/Main" in dataset.listing.layouts[0]
    assert any("im30.xml" in what for what in ignored_in(dataset))


def test_trainval_is_for_training_and_a_listed_image_without_a_file_is_warned_of(tmp_path):
    write_images(tmp_path / "JPEGImages", TRAIN + TEST)
    write_voc(tmp_path / "Annotations", TRAIN + TEST)
    write_lists(tmp_path / "ImageSets/Main", trainval=TRAIN + VAL[:1], test=TEST)
    dataset = open_boxes(tmp_path)
    assert_reads(dataset, TRAIN, test=TEST)
    assert "1 image without an XML file, such as 'im10'" in dataset.warnings[0]


@pytest.mark.parametrize(
    ("images", "annotations"),
    [
        ("{}", "{}"),
        ("{}/images", "{}/annotations"),
        ("images/{}", "annotations/{}"),
        ("{}_images", "{}_xmls"),
        ("camera/{}", "outputs/{}"),
    ],
)
def test_folders_name_the_splits_whose_files_may_share_names(tmp_path, images, annotations):
    val = [shot._replace(stem=other.stem) for shot, other in zip(VAL, TRAIN, strict=False)]
    for split, listed in (("train", TRAIN), ("valid", val)):
        write_images(tmp_path / images.format(split), listed)
        write_voc(tmp_path / annotations.format(split), listed)
    dataset = open_boxes(tmp_path)
    assert_reads(dataset, TRAIN, val)
    assert dataset.warnings == [] and dataset.listing.ignored == []


@pytest.mark.parametrize("file_name", ["C:\\old\\IMG_7.JPG", "im1.png"])
def test_a_wrong_filename_and_a_size_of_zero_do_no_harm(tmp_path, file_name):
    write_images(tmp_path, TRAIN)
    write_voc(tmp_path, TRAIN, file_name=file_name, size=(0, 0))
    dataset = open_boxes(tmp_path)
    assert_reads(dataset, TRAIN)
    assert dataset.warnings == [] and "<filename>" in dataset.listing.notes[0]


def test_the_filename_finds_the_image_of_a_renamed_file_but_not_one_that_is_taken(tmp_path):
    write_images(tmp_path, TRAIN)
    write_voc(tmp_path, TRAIN[1:])
    write(tmp_path / "renamed.xml", voc_of(TRAIN[0]))
    write(tmp_path / "copied.xml", voc_of(VAL[0], file_name="im1.png"))
    dataset = open_boxes(tmp_path)
    assert_reads(dataset, TRAIN)
    assert [each.path for each in dataset.listing.problems] == [str(tmp_path / "copied.xml")]


def test_corners_count_from_0_if_any_is_0(tmp_path):
    listed = [*TRAIN, TRAIN[0]._replace(stem="edge", box=(0, 3, 10, 10))]
    write_images(tmp_path, listed)
    for shot in listed:
        text = voc_object(["bolt", "nut"][shot.label], shot.corners)
        write(tmp_path / f"{shot.stem}.xml", f"<annotation>{text}</annotation>")
    assert_reads(open_boxes(tmp_path), listed)
    scene = open_boxes(tmp_path, box_format="xyxy_from_1").targets.scenes[0]
    assert scene.annotations[0]["bbox"] == [-1, 2, 11, 11]


def test_parts_are_no_objects_and_difficult_ones_are_not_trained_on(tmp_path):
    hand = voc_object("hand", [2, 2, 4, 4]).replace("object>", "part>")
    more = voc_object("nut", [31, 21, 40, 30], f"<difficult>1</difficult>{hand}")
    write_images(tmp_path, TRAIN[:1])
    write_voc(tmp_path, TRAIN[:1], more=more)
    dataset = open_boxes(tmp_path)
    difficult = dataset.targets.scenes[0].annotations[1]
    assert (difficult["bbox"], difficult["iscrowd"]) == ([30, 20, 10, 10], 1)
    assert dataset.classes == ["bolt", "nut"] and dataset.targets.classes_in(0) == [0]
    assert dataset.targets.has_class(1).tolist() == [False]
    assert list(ignored_in(dataset)) == ["1 difficult object", "1 part"]
    assert open_boxes(tmp_path, keep_difficult=True).targets.classes_in(0) == [0, 1]


_LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (f'<!DOCTYPE a [<!ENTITY e0 "ha">{_LAUGHS}]><annotation>&e9;</annotation>', "entities"),
        ('<!DOCTYPE a [<!ENTITY e SYSTEM "im0.xml">]><annotation>&e;</annotation>', "entities"),
        ("<annotation><object>", "not XML"),
        ("", "not XML"),
        ("<annotation>" + " " * 2**23, "over the limit"),
        ("<annotation><folder>螺栓</folder></annotation>".encode("gbk"), "data.encoding"),
    ],
    ids=["laughs", "external", "cut", "empty", "large", "encoding"],
)
def test_a_damaged_or_dangerous_file_is_reported(tmp_path, text, reason):
    write_images(tmp_path, TRAIN + VAL[:1])
    write_voc(tmp_path, TRAIN)
    write(tmp_path / "im10.xml", text)
    dataset = open_boxes(tmp_path)
    assert_reads(dataset, TRAIN)
    (problem,) = dataset.listing.problems
    assert problem.path.endswith("im10.xml") and reason in problem.reason


def test_a_legacy_encoding_is_read_once_it_is_named(tmp_path):
    write_images(tmp_path, TRAIN[:1])
    text = '<?xml version="1.0" encoding="GBK"?>' + voc_of(TRAIN[0]).replace("bolt", "螺栓")
    write(tmp_path / "im0.xml", text.encode("gbk"))
    with pytest.raises(InputError, match=r"data\.encoding"):
        open_boxes(tmp_path)
    assert open_boxes(tmp_path, encoding="gbk").classes == ["螺栓"]


def test_two_spellings_of_a_class_are_warned_of(tmp_path):
    write_images(tmp_path, TRAIN)
    write_voc(tmp_path, TRAIN, more=voc_object("Nut", [2, 2, 9, 9]))
    assert "'Nut' and 'nut' are taken as two classes" in open_boxes(tmp_path).warnings[0]


def test_a_folder_with_several_formats_says_which_it_uses(tmp_path):
    write_images(tmp_path / "images", TRAIN)
    write_json(tmp_path / "coco.json", coco_of(TRAIN))
    write_voc(tmp_path / "xml", TRAIN)
    write_yolo(tmp_path / "labels", TRAIN, polygons=True)
    write(tmp_path / "classes.txt", "bolt\nnut\n")
    for choice, layout in {"auto": "COCO", "voc": "Pascal VOC", "yolo": "YOLO"}.items():
        dataset = open_boxes(tmp_path, annotation_format=choice)
        assert_reads(dataset, TRAIN)
        assert dataset.listing.layouts[0].startswith(layout) and dataset.warnings == []
        assert len(dataset.listing.ignored) == 2
        assert "data.annotation_format" in dataset.listing.notes[-1]
    assert open_boxes(tmp_path, "instances").listing.layouts == ["YOLO"]
    (tmp_path / "coco.json").unlink()
    with pytest.raises(InputError, match=r"no COCO annotations\. Set .* to voc or yolo"):
        open_boxes(tmp_path, annotation_format="coco")
