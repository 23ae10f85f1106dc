"""Boxes in other units and formats, outside their images, and on turned or resized images."""

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps

from tests.support.boxes import (
    HEIGHT,
    WIDTH,
    Shot,
    assert_on_the_objects,
    assert_reads,
    coco_of,
    open_boxes,
    shots,
    write,
    write_images,
    write_json,
    write_voc,
    write_yolo,
)
from workbench_core import InputError
from workbench_core.backend.data.formats.outlines import encode_mask

SPREAD = shots(24)
CORNERED = [Shot(f"im{n}", n % 2, (4 + n % 7, 4 + n % 5, 16, 12)) for n in range(10)]
"""Boxes so near the top left that they fit their images however they are read."""


def shares(numbers):
    return (np.divide(numbers, [WIDTH, HEIGHT] * 2)).tolist()


def centred(shot):
    x, y, width, height = shot.box
    return [x + width / 2, y + height / 2, width, height]


@pytest.mark.parametrize("listed", [SPREAD, CORNERED])
def test_ordinary_boxes_draw_no_warning(tmp_path, listed):
    write_images(tmp_path, listed)
    write_json(tmp_path / "a.json", coco_of(listed))
    write_voc(tmp_path, listed)
    write_yolo(tmp_path, listed)
    for name in ("coco", "voc", "yolo"):
        assert open_boxes(tmp_path, annotation_format=name).warnings == []


@pytest.mark.parametrize(
    ("box", "options"),
    [
        (lambda shot: shares(shot.box), {"box_units": "shares"}),
        (lambda shot: shot.corners, {"box_format": "xyxy"}),
        (lambda shot: shares(shot.corners), {"box_units": "shares", "box_format": "xyxy"}),
        (lambda shot: shares(centred(shot)), {"box_units": "shares", "box_format": "cxcywh"}),
    ],
)
def test_other_conventions_are_read_rightly_with_a_warning_until_confirmed(tmp_path, box, options):
    write_images(tmp_path, SPREAD)
    write_json(tmp_path / "a.json", coco_of(SPREAD, box))
    guessed, confirmed = open_boxes(tmp_path), open_boxes(tmp_path, **options)
    assert_reads(guessed, SPREAD)
    for warning, (name, value) in zip(guessed.warnings, options.items(), strict=True):
        assert f"data.{name} to '{value}'" in warning
    assert confirmed.fingerprint == guessed.fingerprint and confirmed.warnings == []


def test_each_file_may_have_units_of_its_own(tmp_path):
    write_images(tmp_path, SPREAD[:6])
    write_json(tmp_path / "train.json", coco_of(SPREAD[:4]))
    write_json(tmp_path / "val.json", coco_of(SPREAD[4:6], lambda shot: shares(shot.box)))
    dataset = open_boxes(tmp_path)
    assert_reads(dataset, SPREAD[:4], SPREAD[4:6])
    assert "val.json would be under a pixel" in dataset.warnings[0]


def test_yolo_labels_in_pixels_are_read_as_such(tmp_path):
    write_images(tmp_path, SPREAD)
    for shot in SPREAD:
        write(tmp_path / f"{shot.stem}.txt", " ".join(map(str, [shot.label, *shot.corners])))
    dataset = open_boxes(tmp_path)
    assert_reads(dataset, SPREAD, classes=["0", "1"])
    assert len(dataset.warnings) == 2


def test_corners_that_would_fit_as_sizes_are_told_by_areas_or_polygons_or_doubted(tmp_path):
    write_images(tmp_path, CORNERED)
    document = coco_of(CORNERED, lambda shot: shot.corners)
    (warning,) = open_boxes(write_json(tmp_path / "a.json", document)).warnings
    assert "They may be two corners" in warning
    for annotation in document["annotations"]:
        annotation["area"] = 16 * 12
    assert_reads(open_boxes(write_json(tmp_path / "a.json", document)), CORNERED)
    document = coco_of(CORNERED, lambda shot: shot.corners, outlines=True)
    assert_reads(open_boxes(write_json(tmp_path / "a.json", document)), CORNERED)


def test_boxes_outside_the_image_or_of_no_size_are_counted(tmp_path):
    write_images(tmp_path, SPREAD)
    document = coco_of(SPREAD)
    faulty = [[70, 5, 8, 8], [-9, 5, 8, 8], [5, 5, 0, 8], [0.1, 0.1, 0.2, 0.2], [60, -5, 20, 15]]
    document["annotations"] += [{"image_id": 1, "category_id": 1, "bbox": box} for box in faulty]
    dataset = open_boxes(write_json(tmp_path / "a.json", document))
    boxes = [each["bbox"] for each in dataset.targets.scenes[0].annotations]
    assert boxes == [list(SPREAD[0].box), [60, 0, 4, 10]]
    assert dataset.warnings[:3] == [
        "Annotations that have no box of positive size, as in im0.png, are left out: 1.",
        "Annotations that are smaller than a pixel, as in im0.png, are left out: 1.",
        "Annotations that lie outside their image, as in im0.png, are left out: 2.",
    ]
    assert "are cut at its edge: 1 of 25" in dataset.warnings[3]


def upright_shots(folder, listed):
    """Where Pillow shows each object once it has turned the image."""
    turned = []
    for shot in listed:
        with Image.open(folder / f"{shot.stem}.png") as image:
            bright = ImageOps.exif_transpose(image).convert("L").point(lambda value: value > 125)
        left, top, right, bottom = bright.getbbox()
        turned.append(shot._replace(box=(left, top, right - left, bottom - top)))
    return turned


@pytest.mark.parametrize("orientation", range(2, 9))
def test_boxes_and_outlines_of_the_stored_pixels_turn_with_them(tmp_path, orientation):
    listed = SPREAD[:4]
    write_images(tmp_path, listed, orientation=orientation)
    document = coco_of(listed, outlines=True)
    mask = np.zeros((HEIGHT, WIDTH))
    left, top, right, bottom = listed[0].corners
    mask[top:bottom, left:right] = 1
    counts = encode_mask(mask)["counts"].decode()
    document["annotations"][0]["segmentation"] = {"size": [HEIGHT, WIDTH], "counts": counts}
    dataset = open_boxes(write_json(tmp_path / "a.json", document), "instances", box_frame="stored")
    assert_reads(dataset, upright_shots(tmp_path, listed))
    assert_on_the_objects(dataset)
    assert dataset.warnings == []


@pytest.mark.parametrize("orientation", [3, 6])
@pytest.mark.parametrize("frame", ["upright", "stored"])
def test_where_the_file_cannot_tell_the_frame_a_warning_names_exif(tmp_path, orientation, frame):
    write_images(tmp_path, CORNERED, orientation=orientation)
    write_images(tmp_path / "jpeg", CORNERED, "jpg", orientation)
    upright = upright_shots(tmp_path, CORNERED)
    document = coco_of(upright if frame == "upright" else CORNERED, ending="jpg")
    file = write_json(tmp_path / "jpeg/a.json", document)
    dataset = open_boxes(file)
    assert_reads(dataset, upright)
    (warning,) = dataset.warnings
    assert "EXIF rotation turns 10 annotated images" in warning and "data.box_frame" in warning
    assert open_boxes(file, box_frame=frame).warnings == []
    other = "stored" if frame == "upright" else "upright"
    assert open_boxes(file, box_frame=other).fingerprint != dataset.fingerprint


@pytest.mark.parametrize("clue", ["stored boxes", "upright boxes", "upright sizes"])
def test_where_the_file_can_tell_the_frame_there_is_no_warning(tmp_path, clue):
    listed = CORNERED if clue == "upright sizes" else SPREAD[:12]
    write_images(tmp_path, listed, orientation=6)
    upright = upright_shots(tmp_path, listed)
    document = coco_of(listed if clue == "stored boxes" else upright)
    if clue == "upright sizes":
        for image in document["images"]:
            image.update(width=HEIGHT, height=WIDTH)
    dataset = open_boxes(write_json(tmp_path / "a.json", document))
    assert_reads(dataset, upright)
    assert dataset.warnings == [] and "EXIF" in dataset.listing.notes[-1]


def test_yolo_shares_of_the_stored_pixels_turn_too(tmp_path):
    write_images(tmp_path, CORNERED, orientation=8)
    write_yolo(tmp_path, CORNERED, polygons=True)
    dataset = open_boxes(tmp_path, "instances")
    assert_on_the_objects(dataset)
    assert "data.box_frame" in dataset.warnings[0]


def test_boxes_follow_an_image_that_was_resized_in_proportion(tmp_path):
    write_images(tmp_path, SPREAD[:4], size=(128, 96))
    write_voc(tmp_path, SPREAD[:4])
    dataset = open_boxes(tmp_path, image_size=[48, 64])
    assert_on_the_objects(dataset)
    assert "it is 128x96, but was annotated as 64x48" in dataset.warnings[0]
    assert open_boxes(tmp_path, box_units="pixels").warnings == []


@pytest.mark.parametrize("resize", ["squash", "pad"])
def test_stretched_images_are_refused_until_that_is_confirmed(tmp_path, resize):
    write_images(tmp_path, SPREAD[:4], size=(64, 96))
    write_voc(tmp_path, SPREAD[:4])
    with pytest.raises(InputError, match=r"Set data\.box_units to 'pixels' if .* stretched"):
        open_boxes(tmp_path)
    assert_on_the_objects(open_boxes(tmp_path, box_units="pixels", image_size=96, resize=resize), 1)


@pytest.mark.parametrize("size", [(HEIGHT, WIDTH), (32, 24)])
def test_a_stated_size_that_the_boxes_exceed_is_passed_over(tmp_path, size):
    write_images(tmp_path, SPREAD[:12])
    write_voc(tmp_path, SPREAD[:12], size=size)
    dataset = open_boxes(tmp_path)
    assert_on_the_objects(dataset)
    assert "'file_pixels' to confirm" in dataset.warnings[0]
    confirmed = open_boxes(tmp_path, box_units="file_pixels")
    assert confirmed.fingerprint == dataset.fingerprint and confirmed.warnings == []


@pytest.mark.parametrize(
    ("resize", "size"), [("pad", [64, 64]), ("crop", [48, 24]), ("squash", [96, 64])]
)
def test_targets_follow_the_frame(tmp_path, resize, size):
    write_images(tmp_path, SPREAD[:12])
    write_json(tmp_path / "a.json", coco_of(SPREAD[:12], outlines=True))
    dataset = open_boxes(tmp_path, "instances", resize=resize, image_size=size)
    assert_on_the_objects(dataset)
    _, targets = dataset.targets.pair(torch.zeros(12, 3, *size), dataset.train, [])
    lost = sum(not len(each["masks"]) for each in targets)
    assert (lost > 0) == (resize == "crop")
    assert (f"cuts away {lost} of the 12 objects" in " ".join(dataset.targets.notes())) == (
        lost > 0
    )
