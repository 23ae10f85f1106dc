"""Folders of images that are not plain class folders, and folders that suit another task."""

import json

import pytest

from tests.support.datasets import write_classes, write_image
from workbench_core import Experiment
from workbench_core.backend.data.dataset import open_dataset
from workbench_core.backend.data.inventory import files_used
from workbench_core.backend.data.reading import reading_of
from workbench_core.backend.service.dispatch import handle
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.reading import TaskGuessRequest


def write(root, *names):
    for name in names:
        write_image(root / name, size=(8, 8))
    return root


def labels_of(dataset, root):
    """Each image's path from `root`, with its split and its class."""
    return {
        dataset.store.name(index).removeprefix(f"{root}/"): (
            split,
            dataset.targets.class_name(index),
        )
        for split, samples in dataset.splits.items()
        for index in samples
    }


def test_kaggles_flat_folders_are_labelled_by_their_file_names(tmp_path, dataset_of):
    training = [f"train/{kind}.{number}.jpg" for kind in ("cat", "dog") for number in range(3)]
    write(tmp_path, *training, "test1/1.jpg", "test1/2.jpg")
    (tmp_path / "sampleSubmission.csv").write_text("id,label\n1,0\n2,0\n")
    dataset = dataset_of(tmp_path)
    assert labels_of(dataset, tmp_path) == {name: ("train", name[6:9]) for name in training}
    guess, unlabelled = dataset.warnings
    assert "train/cat.0.jpg is 'cat'" in guess and "2 images in test1" in unlabelled
    assert [each.what for each in reading_of(dataset).ignored] == [
        "2 images in test1",
        "sampleSubmission.csv",
    ]
    assert dataset_of(tmp_path, layout="file_names").warnings == [unlabelled]


def test_a_run_of_the_first_release_keeps_its_classes(tmp_path, dataset_of):
    write(tmp_path, "train/cat.0.jpg", "train/dog.0.jpg", "test1/0.jpg")
    dataset = dataset_of(tmp_path, rules=1)
    assert dataset.classes == ["test1", "train"]
    assert "named like splits" in dataset.warnings[0]


@pytest.mark.parametrize(
    ("names", "classes"),
    [
        (["Maine_Coon_1", "Maine_Coon_20", "pug_1", "pug_3"], ["Maine_Coon", "pug"]),
        (["cat (1)", "cat (2)", "dog (1)", "dog (2)"], ["cat", "dog"]),
        (["01-ok", "02-ok", "03-bad", "04-bad"], ["bad", "ok"]),
        (["猫1", "猫2", "犬1", "犬2"], ["犬", "猫"]),
    ],
)
def test_a_class_is_a_file_name_without_its_numbers(tmp_path, dataset_of, names, classes):
    write(tmp_path / "images", *(f"{name}.png" for name in names))
    assert dataset_of(tmp_path).classes == classes


def test_camera_names_are_no_classes_and_a_pattern_finds_numbered_ones(tmp_path, dataset_of):
    write(tmp_path, "IMG_1_7.png", "IMG_2_9.png", "DSC_3_7.png", "DSC_4_9.png")
    with pytest.raises(InputError, match=r"no class folders.*data.name_pattern.*autoencoder"):
        dataset_of(tmp_path)
    assert dataset_of(tmp_path, name_pattern=r"_(\d+)$").labels.tolist() == [0, 1, 0, 1]
    for pattern, message in (("(", "not a regular"), ("_", "no group"), ("(z)", "give no class")):
        with pytest.raises(InputError, match=message):
            dataset_of(tmp_path, name_pattern=pattern)


def test_tiny_imagenet_takes_its_validation_labels_from_the_text_file(tmp_path, dataset_of):
    write(tmp_path, "train/n01/images/a.JPEG", "train/n02/images/b.JPEG", "test/images/t.JPEG")
    write(tmp_path, *(f"val/images/val_{number}.JPEG" for number in range(3)))
    lines = [f"val_{number}.JPEG\tn0{2 - number % 2}\t0\t3\t15\t15\n" for number in range(3)]
    (tmp_path / "val/val_annotations.txt").write_text("".join(lines))
    (tmp_path / "train/n01/n01_boxes.txt").write_text("a.JPEG\t0\t1\t7\t7\n")
    (tmp_path / "words.txt").write_text("n01\tgoldfish\nn02\tsnail\n")
    dataset = dataset_of(tmp_path)
    assert dataset.classes == ["n01", "n02"] and dataset.labels[dataset.val].tolist() == [1, 0, 1]
    assert dataset.warnings == ["Left out 1 image in test: they have no labels."]
    assert tmp_path / "val/val_annotations.txt" in files_used(dataset)


def test_a_table_beside_the_images_labels_them(tmp_path, dataset_of):
    write(tmp_path, "train_images/a1.png", "train_images/b2.png", "train_images/c3.png")
    write(tmp_path, "test_images/d4.png")
    (tmp_path / "train.csv").write_text("image_id,site,label\na1,leg,mole\nb2,arm,scar\n")
    (tmp_path / "val.csv").write_text("image_id,site,label\nc3,arm,mole\n")
    (tmp_path / "test.csv").write_text("image_id,site\nd4,leg\n")
    dataset = dataset_of(tmp_path)
    assert labels_of(dataset, tmp_path) == {
        "train_images/a1.png": ("train", "mole"),
        "train_images/b2.png": ("train", "scar"),
        "train_images/c3.png": ("val", "mole"),
    }
    ignored = [each.what for each in reading_of(dataset).ignored]
    assert ignored == ["test.csv", "1 image in test_images"]


def test_numbered_parts_are_no_classes_and_folders_still_give_splits(tmp_path, dataset_of):
    (tmp_path / "a").mkdir()
    (tmp_path / "a/meta.csv").write_text("file,label\n1.png,x\n2.png,y\n")
    parts = write(tmp_path / "a", "skin_images_part_1/1.png", "skin_images_part_2/2.png")
    assert dataset_of(parts).classes == ["x", "y"]
    splits = write(tmp_path / "b", "train/1.png", "valid/2.png")
    (splits / "meta.csv").write_text("file,label\n1.png,x\n2.png,x\n")
    assert dataset_of(splits).val.tolist() == [1]
    (splits / "meta_v2.csv").write_text("file,label\n1.png,y\n2.png,x\n")
    with pytest.raises(InputError, match="label the same images"):
        dataset_of(splits)


@pytest.mark.parametrize(("labels", "doubted"), [("xxyy", False), ("xyxy", True)])
def test_a_table_that_contradicts_the_class_folders_is_pointed_out(
    tmp_path, dataset_of, labels, doubted
):
    names = ["oslo/0.png", "oslo/1.png", "rome/2.png", "rome/3.png"]
    rows = "".join(f"{name},{label}\n" for name, label in zip(names, labels, strict=True))
    (write(tmp_path, *names) / "labels.csv").write_text(f"file,label\n{rows}")
    dataset = dataset_of(tmp_path)
    assert dataset.classes == ["oslo", "rome"] and bool(dataset.warnings) == doubted
    assert dataset_of(tmp_path, layout="class_folders").warnings == []
    assert dataset_of(tmp_path, layout="table").classes == ["x", "y"]


@pytest.mark.parametrize("folder", ["{kind}/{split}", "{kind}_{split}", "{split}-{kind}"])
def test_splits_may_lie_within_the_classes(tmp_path, dataset_of, folder):
    expected = {
        f"{folder.format(kind=kind, split=split)}/0.png": (split, kind)
        for kind in ("cat", "dog")
        for split in ("train", "test")
    }
    assert labels_of(dataset_of(write(tmp_path, *expected)), tmp_path) == expected


@pytest.mark.parametrize(
    ("classes", "doubted"),
    [
        (["bus", "car", "train"], True),
        (["cats", "test2"], True),
        (["part1", "part2"], True),
        (["bullet_train", "test_tube", "tench"], False),
        (["0", "1"], False),
        (["known", "unknown"], False),
    ],
)
def test_a_doubtful_class_name_is_warned_of_until_confirmed(tmp_path, dataset_of, classes, doubted):
    write_classes(tmp_path, dict.fromkeys(classes, 2))
    dataset = dataset_of(tmp_path)
    assert dataset.classes == sorted(classes) and bool(dataset.warnings) == doubted
    assert dataset_of(tmp_path, layout="class_folders").warnings == []


def test_splits_with_no_labels_are_refused_unless_they_are_said_to_be_classes(tmp_path, dataset_of):
    write_classes(tmp_path, {"train": 2, "test": 2})
    with pytest.raises(InputError, match="no class folders"):
        dataset_of(tmp_path)
    assert dataset_of(tmp_path, layout="class_folders").classes == ["test", "train"]


def test_masks_within_class_folders_are_no_samples(tmp_path, dataset_of):
    write(
        tmp_path, "benign/a.png", "benign/a_mask.png", "normal/images/b.png", "normal/masks/b.png"
    )
    write(tmp_path, "benign/face_mask.png")
    kept = ["benign/a.png", "benign/face_mask.png", "normal/images/b.png"]
    assert list(labels_of(dataset_of(tmp_path), tmp_path)) == kept


def write_masks(root):
    for number in range(4):
        write_image(root / f"images/{number}.png")
        write_image(root / f"masks/{number}.png", number % 2, mode="L")


def write_boxes(root):
    write(root, "images/1.png")
    document = {
        "images": [{"id": 1, "file_name": "1.png", "width": 8, "height": 8}],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [1, 1, 4, 4]}],
        "categories": [{"id": 1, "name": "nut"}],
    }
    (root / "annotations.json").write_text(json.dumps(document))


def write_class_folders(root):
    write_classes(root, {"cat": 2, "dog": 2})


@pytest.mark.parametrize(
    ("write_data", "chosen", "suited"),
    [
        (write_masks, "classification", "segmentation"),
        (write_masks, "detection", "segmentation"),
        (write_boxes, "classification", "detection"),
        (write_class_folders, "segmentation", "classification"),
        (write_class_folders, "detection", "classification"),
    ],
)
def test_a_refusal_names_the_task_that_reads_the_folder(tmp_path, write_data, chosen, suited):
    write_data(tmp_path)
    options = DataOptions(source=str(tmp_path))
    with pytest.raises(InputError, match=f"set task to {suited}"):
        open_dataset(options, 0, chosen)
    experiment = Experiment.from_table({"task": chosen, "data": {"source": str(tmp_path)}})
    assert handle(TaskGuessRequest(experiment)) == suited
    assert len(open_dataset(options, 0, suited).train)


def test_a_single_class_is_warned_of(tmp_path, dataset_of):
    (warning,) = dataset_of(write_classes(tmp_path, {"cat": 3})).warnings
    assert "only one class, 'cat'" in warning


def test_sentence_pairs_that_read_as_a_table_are_said_to_suit_translation(tmp_path, dataset_of):
    lines = [f"Room {n // 2} is free.\tDas Zimmer {n} ist frei.\n" for n in range(60)]
    (tmp_path / "pairs.tsv").write_text("source\ttarget\n" + "".join(lines))
    dataset = dataset_of(tmp_path / "pairs.tsv")
    assert reading_of(dataset).task == "translation"
    assert "set task to translation" in dataset.warnings[0]


def test_class_folders_beside_their_lists_take_the_listed_splits(tmp_path, dataset_of):
    expected = {
        f"food/images/{kind}/{number}.jpg": (split, kind)
        for kind in ("apple pie", "sushi")
        for number, split in enumerate(("train", "val", "test"))
    }
    meta = write(tmp_path, *expected) / "food/meta"
    meta.mkdir()
    (meta / "classes.txt").write_text("apple pie\nsushi\n")
    (meta / "train.txt").write_text("apple pie/0\nsushi/0\n")
    (meta / "val.csv").write_text("file,label\nimages/apple pie/1.jpg,0\nimages/sushi/1.jpg,1\n")
    (meta / "TestImages.txt").write_text("apple pie\\2.jpg\nsushi\\2.jpg\n")
    dataset = dataset_of(tmp_path)
    assert labels_of(dataset, tmp_path) == expected and dataset.warnings == []
    assert [each.what for each in reading_of(dataset).ignored] == ["food/meta/classes.txt"]
    (meta / "train2.txt").write_text("apple pie/1\nsushi/1\n")
    dataset = dataset_of(tmp_path)
    assert not len(dataset.test) and "one list for each split" in dataset.warnings[0]


def test_a_nested_copy_and_a_nested_test_folder_are_no_classes(tmp_path, dataset_of):
    write(tmp_path / "a", "rose/1.png", "tulip/1.png", "all/rose/1.png", "all/tulip/1.png")
    assert dataset_of(tmp_path / "a").classes == ["rose", "tulip"]
    assert dataset_of(tmp_path / "a", rules=1).classes == ["all", "rose", "tulip"]
    write(tmp_path / "b", "asl_train/A/1.png", "asl_train/B/1.png", "asl_test/asl_test/1.png")
    assert dataset_of(tmp_path / "b").classes == ["A", "B"]


def test_masks_are_no_samples_of_the_classes_in_their_names(tmp_path, dataset_of):
    stems = ["pug_1", "pug_2", "Persian_1", "Persian_2"]
    photographs = [f"images/{stem}.jpg" for stem in stems]
    write(tmp_path, *photographs, *(f"annotations/trimaps/{stem}.png" for stem in stems))
    with pytest.raises(InputError, match=r"layout to file_names.*task to segmentation"):
        dataset_of(tmp_path)
    assert set(labels_of(dataset_of(tmp_path, layout="file_names"), tmp_path)) == set(photographs)


def test_a_table_finds_images_in_doubled_folders_and_says_if_they_repeat(tmp_path, dataset_of):
    write(tmp_path, "Images/a.png", "Images/b.png", "images/a.png", "images/b.png")
    (tmp_path / "meta.csv").write_text("image_id,label\na,x\nb,y\nb,y\n")
    dataset = dataset_of(tmp_path)
    assert dataset.labels.tolist() == [0, 1, 1]
    assert "several rows for 1 of its images, such as b.png" in dataset.warnings[0]


def test_regression_takes_a_folders_values_from_its_table_or_its_file_names(tmp_path):
    def values(**options):
        dataset = open_dataset(DataOptions(source=str(tmp_path), **options), 0, "regression")
        return dataset.targets.values.tolist()

    write(tmp_path, "train/100_a.png", "train/25_b.png", "train/7.5_c.png")
    assert values(name_pattern=r"^([\d.]+)_") == [100, 25, 7.5]
    with pytest.raises(InputError, match=r"'a'.*not a number"):
        values(name_pattern="_(.)")
    (tmp_path / "train.csv").write_text("file,target\n100_a.png,1.5\n25_b.png,4\n7.5_c.png,9\n")
    assert values() == [1.5, 4, 9]


def test_one_numbered_list_of_boxes_is_not_taken_for_yolo(tmp_path, dataset_of):
    write_classes(tmp_path / "images", {"gull": 2, "tern": 2})
    (tmp_path / "bounding_boxes.txt").write_text("".join(f"{n} 1 2 5 6\n" for n in range(1, 40)))
    assert dataset_of(tmp_path).warnings == []
