"""Which file is whose mask, which split a pair is in, and what is said of the other files."""

import numpy as np
import pytest
from PIL import Image, ImageOps

from tests.support.masks import (
    ignored_of,
    labels_of,
    opened,
    put,
    square,
    write_pairs,
)
from workbench_core import InputError
from workbench_core.backend.data.audit import audit
from workbench_core.backend.data.sources.masks.pairing import Pair, pair_up
from workbench_core.backend.data.sources.masks.recognise import looks_like_masks
from workbench_core.backend.data.sources.masks.split_lists import find_splits
from workbench_core.backend.data.splits import SPLITS
from workbench_core.spec.protocol.base import ignore_progress

CITY = "{s}/ulm/ulm_00000{n}_000019"
LAYOUTS = {
    "plain": ["images/{n}.jpg", "masks/{n}.png"],
    "segnet": ["{s}/{s}{n}.png", "{s}annot/{s}{n}.png"],
    "camvid": ["{s}/0001TP_{n}.png", "{s}_labels/0001TP_{n}_L.png"],
    "camvid raw": ["701_StillsRaw_full/a{n}.png", "LabeledApproved_full/a{n}_L.png"],
    "fastai": ["images/a{n}.png", "labels/a{n}_P.png"],
    "cityscapes": [
        f"leftImg8bit_trainvaltest/leftImg8bit/{CITY}_leftImg8bit.png",
        f"gtFine_trainvaltest/gtFine/{CITY}_gtFine_labelIds.png",
        f"gtFine_trainvaltest/gtFine/{CITY}_gtFine_color.png",
        f"gtFine_trainvaltest/gtFine/{CITY}_gtFine_instanceIds.png",
    ],
    "cityscapes prepared": [
        f"leftImg8bit/{CITY}_leftImg8bit.png",
        f"gtFine/{CITY}_gtFine_labelTrainIds.png",
        f"gtFine/{CITY}_gtFine_labelIds.png",
    ],
    "ade20k": ["images/{s}/ADE_{s}_{n}.jpg", "annotations/{s}/ADE_{s}_{n}.png"],
    "mmseg": ["img_dir/{s}/{n}.jpg", "ann_dir/{s}/{n}.png"],
    "voc": ["JPEGImages/{n}.jpg", "SegmentationClass/{n}.png", "SegmentationObject/{n}.png"],
    "labelme": [
        "JPEGImages/{n}.jpg",
        "SegmentationClassPNG/{n}.png",
        "SegmentationClassVisualization/{n}.jpg",
    ],
    "labelme folders": ["{n}_json/img.png", "{n}_json/label.png", "{n}_json/label_viz.png"],
    "pets": ["images/pug_{n}.jpg", "annotations/trimaps/pug_{n}.png"],
    "carvana": ["train/0cdf_0{n}.jpg", "train_masks/0cdf_0{n}_mask.gif"],
    "drive": [
        "{s}/images/{n}_{s}.tif",
        "{s}/1st_manual/{n}_manual1.gif",
        "{s}/mask/{n}_{s}_mask.gif",
    ],
    "chase": ["Image_0{n}L.jpg", "Image_0{n}L_1stHO.png", "Image_0{n}L_2ndHO.png"],
    "kvasir": ["Kvasir-SEG/images/cju{n}.jpg", "Kvasir-SEG/masks/cju{n}.jpg"],
    "clinicdb": ["PNG/Original/{n}.png", "PNG/Ground Truth/{n}.png"],
    "isic": [
        "ISIC2018_Task1-2_{s}_Input/ISIC_{n}.jpg",
        "ISIC2018_Task1_{s}_GroundTruth/ISIC_{n}_segmentation.png",
    ],
    "ground truth": ["{s}/img/{n}.png", "{s}/ground_truth/{n}.png"],
    "roboflow": ["{s}/mask_{n}_jpg.rf.9c1e.jpg", "{s}/mask_{n}_jpg.rf.9c1e_mask.png"],
    "deepglobe": ["{s}/{n}_sat.jpg", "{s}/{n}_mask.png"],
    "prefixes": ["image_{n}.png", "mask_{n}.png"],
    "prefixes in folders": ["images/img{n}.png", "masks/mask{n}.png"],
    "patients": ["brain_segmentation/p{n}/slice_1.tif", "brain_segmentation/p{n}/slice_1_mask.tif"],
    "lungs": ["Lung Segmentation/CXR_png/C_{n}_0.png", "Lung Segmentation/masks/C_{n}_0_mask.png"],
    "penn-fudan": ["PNGImages/FudanPed{n}.png", "PedMasks/FudanPed{n}_mask.png"],
    "duts": ["DUTS-TR-Image/{n}.jpg", "DUTS-TR-Mask/{n}.png"],
    "busi": ["benign/benign ({n}).png", "benign/benign ({n})_mask.png"],
    "tiles": ["Tile {n}/images/image_part_1.jpg", "Tile {n}/masks/image_part_1.png"],
    "kitti": ["{s}/image_2/um_00{n}.png", "{s}/gt_image_2/um_road_00{n}.png"],
    "left and right": ["images/{n}_L.png", "masks/{n}_L.png"],
    "split masks": ["images/{s}{n}.png", "annotations/{s}/{s}{n}.png"],
    "other letters": ["images/猫{n}.JPG", "Masks/猫{n}.PNG"],
}
"""For each, an image, its mask, and other masks that must not be used."""


@pytest.mark.parametrize("above", ["", "test_data/my-segmentation/"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_usual_layouts_are_paired_and_split(tmp_path, layout, above):
    samples = {
        tuple(above + each.format(s=split, n=number) for each in LAYOUTS[layout]): split
        for split in ("val", "train")
        for number in range(3)
    }
    pairing = pair_up(sorted(["docs/figure.png", *(name for each in samples for name in each)]))
    truth = {Pair(*names[:2]): split for names, split in samples.items()}
    assert sorted(pairing.pairs) == sorted(truth) and pairing.close_call is None
    splits = find_splits(tmp_path, pairing.pairs, []).of_pair
    assert {pair: SPLITS[split] for pair, split in splits.items()} == truth


@pytest.mark.parametrize(
    ("names", "verdict"),
    [
        (LAYOUTS["segnet"], True),
        (LAYOUTS["cityscapes"], True),
        (LAYOUTS["kvasir"], True),
        (LAYOUTS["roboflow"], True),
        (["{s}/cat/{n}.jpg", "{s}/dog/{n}.jpg"], False),
        (["with_mask/{n}.png", "without_mask/{n}.png"], False),
        (["face/{n}.jpg", "mask/{n}.jpg"], False),
        (["label_0/{n}.png", "label_1/{n}.png"], False),
        (["images/{n}.jpg", "labels/{n}.txt"], False),
    ],
)
def test_a_folder_of_masks_is_recognised_by_names_alone(tmp_path, names, verdict):
    for name in (each.format(s="train", n=number) for each in names for number in range(3)):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert looks_like_masks(tmp_path) == verdict
    assert not looks_like_masks(tmp_path / name)


def test_a_mask_never_goes_to_a_namesake_in_another_folder():
    names = ["a/images/1.png", "a/images/2.png", "a/masks/1.png", "b/images/1.png"]
    pairing = pair_up([*names, "b/masks/1.png", "b/masks/2.png", "test/1.png", "test/2.png"])
    assert pairing.pairs == [(f"{f}/images/1.png", f"{f}/masks/1.png") for f in "ab"]


def test_a_field_of_view_is_no_mask_even_where_there_is_no_other():
    training = [each.format(s="training", n=21) for each in LAYOUTS["drive"]]
    pairing = pair_up([*training, "test/images/01_test.tif", "test/mask/01_test_mask.gif"])
    assert pairing.pairs == [tuple(training[:2])]


def test_a_png_beside_a_jpeg_of_the_same_name_is_its_mask():
    assert pair_up(["a.jpg", "a.png"]).pairs == [("a.jpg", "a.png")]


def test_segnets_camvid_is_read_from_above_and_its_void_is_pointed_out(tmp_path):
    stripes = np.arange(12, dtype=np.uint8).repeat(4)[None].repeat(8, axis=0)
    for split, count in (("train", 8), ("val", 3)):
        names = (f"CamVid/{split}/{{}}.png", f"CamVid/{split}annot/{{}}.png")
        write_pairs(tmp_path, lambda n: stripes, *names, count)
    put(tmp_path / "Scripts/legend.png", stripes)
    dataset = opened(tmp_path)
    assert (len(dataset.train), len(dataset.val), len(dataset.classes)) == (8, 3, 12)
    assert ignored_of(dataset) == ["1 image in Scripts"]
    (warning,) = dataset.warnings
    assert "data.ignore_index to 11" in warning
    followed = opened(tmp_path, ignore_index=11)
    assert len(followed.classes) == 11 and not followed.warnings


def test_images_without_masks_are_left_out_with_warnings_and_are_not_unreadable(tmp_path):
    write_pairs(tmp_path, square, "train/image/{}.png", "train/label/{}.png")
    for number in range(10):
        put(tmp_path / f"test/{number}.png", square(number))
    for number in (3, 4):
        (tmp_path / f"train/label/{number}.png").unlink()
    dataset = opened(tmp_path)
    report = audit(dataset, ignore_progress)
    assert (report.samples, report.unreadable) == (8, 0)
    assert ignored_of(dataset) == ["2 images in train/image", "10 images in test"]
    assert "10 images in test" in dataset.warnings[0] and "2 images" in dataset.warnings[1]


@pytest.mark.parametrize(
    ("lists", "sizes"),
    [
        (
            {
                "ImageSets/Segmentation/train.txt": "0\n1\n2\n",
                "ImageSets/Segmentation/val.txt": "3\r\n4",
                "ImageSets/Segmentation/trainval.txt": "0\n1\n2\n3\n4",
                "ImageSets/Main/train.txt": "0\n1\n2\n3\n4",
                "ImageSets/Main/val.txt": "5",
            },
            [3, 2, 0],
        ),
        (
            {"annotations/trainval.txt": "0 1 1\n1 1 1\n2 1 1", "annotations/test.txt": "3 1 1"},
            [3, 0, 1],
        ),
        (
            {"train.txt": "/x/0.png /y/0.png\n1.png\n2.png\n3\n4", "val.txt": "C:\\x\\5.png"},
            [5, 1, 0],
        ),
        ({"train.txt": "cat\ndog", "val.txt": "bird"}, [6, 0, 0]),
    ],
)
def test_lists_give_the_splits(tmp_path, lists, sizes):
    root = write_pairs(tmp_path / "VOC", square, "JPEGImages/{}.jpg", "SegmentationClass/{}.png", 6)
    for name, text in lists.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    dataset = opened(tmp_path)
    assert [len(samples) for samples in dataset.splits.values()] == sizes
    assert dataset.train.tolist() == list(range(sizes[0]))
    assert len(dataset.warnings) == (sum(sizes) < 6)


def test_blank_validation_masks_draw_a_warning(tmp_path):
    write_pairs(tmp_path / "train", square, count=2)
    write_pairs(tmp_path / "val", lambda n: square(n) * 0, count=2)
    (warning,) = opened(tmp_path).warnings
    assert "val split hold no more than one class" in warning


def test_nnunets_layout_is_paired_and_split(tmp_path):
    write_pairs(tmp_path, square, "imagesTr/case_000{}_0000.png", "labelsTr/case_000{}.png", 3)
    write_pairs(tmp_path, square, "imagesTs/case_010{}_0000.png", "labelsTs/case_010{}.png", 2)
    dataset = opened(tmp_path)
    assert (len(dataset.train), len(dataset.test), dataset.warnings) == (3, 2, [])
    assert np.array_equal(labels_of(dataset)[2], square(2))


def test_masks_that_fit_no_image_are_not_offered_as_a_class(tmp_path):
    write_pairs(tmp_path, square, "{0}/images/a{0}.png", "{0}/masks/nucleus_1{0}.png", 3)
    with pytest.raises(InputError, match="merge those of each image") as refusal:
        opened(tmp_path)
    assert "another task" not in str(refusal.value)


def test_masks_in_numpy_files_are_named_in_the_refusal(tmp_path):
    put(tmp_path / "images/a.png", square(0))
    np.save(tmp_path / "a.npy", square(0))
    with pytest.raises(InputError, match=r"a\.npy are the masks, save them as PNG"):
        opened(tmp_path)


def test_unusual_names_are_refused_with_advice_that_works(tmp_path):
    write_pairs(tmp_path, square, "x/{}.png", "y/{}.png", 2)
    with pytest.raises(InputError, match=r"data\.mask_files"):
        opened(tmp_path)
    with pytest.raises(InputError, match=r"fits data\.mask_files"):
        opened(tmp_path, mask_files="z")
    assert np.array_equal(labels_of(opened(tmp_path, mask_files="y"))[1], square(1))


def test_a_choice_between_two_sets_of_masks_is_stated_and_can_be_made(tmp_path):
    write_pairs(tmp_path, square, mask="masks/anna/{}.png", count=2)
    write_pairs(tmp_path, lambda n: square(n) * 2, mask="masks/ben/{}.png", count=2)
    assert "masks/anna/0.png" in " ".join(opened(tmp_path).warnings).replace("1.png", "0.png")
    chosen = opened(tmp_path, mask_files="ben/*.png")
    assert (chosen.classes, chosen.warnings) == (["0", "2"], [])
    assert ignored_of(chosen) == ["2 masks in masks/anna"]


@pytest.mark.parametrize("drawn_on", ["upright", "stored", "tagged"])
@pytest.mark.parametrize(
    ("orientation", "suffix"),
    [
        (3, "jpg"),
        (6, "png"),
        (8, "tif"),
        *(pytest.param(each, "jpg", marks=pytest.mark.slow) for each in (2, 4, 5, 6, 7, 8)),
    ],
)
def test_masks_line_up_with_images_that_exif_turns(tmp_path, orientation, drawn_on, suffix):
    stored, exif = square(0)[:24] * 255, Image.Exif()
    exif[0x0112] = orientation
    put(tmp_path / "turned/a.png", stored, exif=exif)
    with Image.open(tmp_path / "turned/a.png") as image:
        upright = np.asarray(ImageOps.exif_transpose(image))
    put(tmp_path / f"data/images/a.{suffix}", stored, exif=exif)
    tags = {"exif": exif} if drawn_on == "tagged" else {}
    put(tmp_path / "data/masks/a.png", upright if drawn_on == "upright" else stored, **tags)
    size = list(upright.shape)
    dataset = opened(tmp_path / "data", image_size=size)
    if orientation < 5 and drawn_on != "tagged":
        assert "data.mask_frame" in dataset.warnings[0]
        dataset = opened(tmp_path / "data", image_size=size, mask_frame=drawn_on)
    assert np.array_equal(labels_of(dataset)[0], upright // 255) and not dataset.warnings
    assert np.array_equal(dataset.read(0)[..., 0] > 127, upright > 0)
