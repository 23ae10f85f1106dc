"""The short script reads the run's samples, and from the user's own files where it can."""

import json
import runpy
from unittest import mock

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import DataLoader

from tests.support.datasets import fashion, write_classes
from tests.support.scripts import assert_lints, run_short_script
from tests.support.tasks import tiny
from workbench_core import InputError
from workbench_core.backend.data.dataset import dataset_of
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.export.short.script import ShortScript
from workbench_core.spec.catalog.augmentations import AUGMENTATIONS

HEAD = [{"id": "flat", "op": "flatten"}, {"id": "head", "op": "linear"}]


class Written:
    """An experiment's short script, which has passed the linter and has been imported."""

    def __init__(self, experiment, folder):
        self.dataset = dataset_of(experiment)
        self.script = ShortScript(experiment, self.dataset, load=True)
        self.path, *beside = self.script.write(folder / "short" / "train.py")
        assert_lints(self.path)
        self.text = self.path.read_text("utf-8")
        self.code = runpy.run_path(str(self.path))
        self.copy = next((file for file in beside if file.stem == "train-data"), None)

    def load(self, split):
        default = self.text.partition('"--data",')[2].partition("default=")[2]
        expression = default.partition("parser.add_argument")[0].rstrip().removesuffix(")")
        data = eval(expression.rstrip().rstrip(","), self.code)
        return self.code["load_data"](data, split)

    def assert_same_samples(self, within=1e-5):
        """Compares every input and every class with what the run's model gets."""
        dataset = self.dataset
        preprocessing = Preprocessing(dataset)
        for split, rows in (("train", dataset.train), ("val", dataset.validated)):
            stored = np.stack([preprocessing.base(row, None) for row in rows])
            expected = dataset.inputs.to_tensor(stored, preprocessing.scaling).flatten(1)
            inputs, labels = zip(*self.load(split), strict=True)
            assert len(inputs) == len(rows)
            # ImageFolder has an order of its own.
            distances = torch.cdist(torch.stack(inputs).flatten(1).double(), expected.double(), 1)
            nearest = distances.min(dim=1)
            assert nearest.values.max() / expected.shape[1] <= within
            assert dataset.labels[rows][nearest.indices].tolist() == list(map(int, labels))


@pytest.fixture
def written(tmp_path, small):
    return lambda data: Written(small.with_values({"data": data, "model.nodes": HEAD}), tmp_path)


def write_photographs(folder, start=0, classes=("ant", "bee")):
    images, _ = fashion("train")
    for number, pixels in enumerate(images[start : start + 10]):
        place = folder / classes[number % 2]
        place.mkdir(parents=True, exist_ok=True)
        image = Image.fromarray(np.stack([pixels, pixels.T, 255 - pixels], -1))
        size = (60, 40) if number % 3 else (40, 50)
        image.resize(size).save(place / f"{start + number}.png")
    return folder


@pytest.mark.parametrize("options", [{}, {"share": 0.5, "image_size": 14}], ids=["all", "half"])
def test_idx_files_are_read_where_they_are(written, small_data, options):
    script = written({"source": small_data, **options})
    assert script.copy is None
    script.assert_same_samples(within=0.002)


FRAMES = [
    {"image_size": 16},
    {"image_size": 16, "resize": "crop", "crop_share": 0.8, "interpolation": "bicubic"},
    {"image_size": 20, "resize": "pad", "augment": ["normalise"]},
    {"image_size": [8, 24], "resize": "crop"},
    {"image_size": [24, 60], "resize": "pad"},
]


@pytest.mark.parametrize("frame", FRAMES, ids=str)
def test_class_folders_are_an_image_folder_with_the_runs_split_and_frame(written, tmp_path, frame):
    script = written({"source": write_photographs(tmp_path / "photos"), **frame})
    assert "ImageFolder(" in script.text and script.copy is None
    script.assert_same_samples(within=0.01)


def test_split_folders_need_no_file_beside_the_script(written, tmp_path):
    write_photographs(tmp_path / "photos" / "train")
    write_photographs(tmp_path / "photos" / "valid", start=10)
    script = written({"source": tmp_path / "photos", "image_size": 16})
    assert [file.name for file in script.path.parent.iterdir()] == ["train.py"]
    script.assert_same_samples(within=0.01)


@pytest.mark.parametrize("trouble", ["order of classes", "damaged file"])
def test_files_are_listed_where_image_folder_would_go_wrong(written, tmp_path, trouble):
    classes = ("2", "10") if trouble == "order of classes" else ("ant", "bee")
    folder = write_photographs(tmp_path / "photos", classes=classes)
    if trouble == "damaged file":
        file = folder / "ant" / "0.png"
        file.write_bytes(file.read_bytes()[:200])
    script = written({"source": folder, "image_size": 16})
    assert "ImageFolder" not in script.text
    if trouble == "damaged file":
        assert "1 unreadable samples are left out" in script.code["__doc__"]
        assert len([*script.load("train"), *script.load("val")]) == 9
    else:
        script.assert_same_samples(within=0.01)


def test_images_of_16_bits_go_through_the_runs_window(written, tmp_path):
    rng = np.random.default_rng(0)
    for number in range(10):
        folder = tmp_path / "scans" / "ab"[number % 2]
        folder.mkdir(parents=True, exist_ok=True)
        pixels = rng.integers(1000, 4000, (8, 8), np.uint16)
        Image.fromarray(pixels).save(folder / f"{number}.png")
    written({"source": tmp_path / "scans"}).assert_same_samples()


@pytest.mark.parametrize("shape", [(20, 5), (20, 8, 8)], ids=["rows", "images"])
def test_an_npz_file_is_read_where_it_is(written, tmp_path, shape):
    samples = np.random.default_rng(0).integers(0, 256, shape).astype(np.uint8)
    np.savez(tmp_path / "set.npz", x=samples, y=np.arange(20) % 2)
    script = written({"source": tmp_path / "set.npz"})
    assert script.copy is None
    script.assert_same_samples()


@pytest.mark.parametrize("has_words", [False, True])
def test_a_table_is_read_where_it_is_unless_it_needs_encoding(written, tmp_path, has_words):
    rows = np.random.default_rng(0).normal(50, 9, (30, 2))
    lines = [f"{a},{'uv'[int(b) % 2] if has_words else b},it's \\{a > b}\n" for a, b in rows]
    (tmp_path / "table.csv").write_text("a,{b},label\n" + "".join(lines))
    script = written({"source": tmp_path / "table.csv"})
    assert (script.copy is not None) == has_words == ("a copy" in script.code["__doc__"])
    script.assert_same_samples()


def test_every_augmentation_becomes_a_transform(written, tmp_path):
    folder = write_photographs(tmp_path / "photos")
    script = written({"source": folder, "image_size": 16, "augment": AUGMENTATIONS.names()})
    assert not any("left out" in note for note in script.script.notes)
    train, val = script.load("train"), script.load("val")
    assert len(train.transform.transforms) == len(AUGMENTATIONS.names()) + 2
    assert not train[0][0].equal(train[0][0]) and val[0][0].equal(val[0][0])


@pytest.mark.parametrize("task", ["segmentation", "instances"])
def test_masks_and_boxes_follow_the_augmentation(task_data, tmp_path, task):
    augment = [{"op": "flip", "p": 1.0}, "trivial_augment"]
    script = Written(tiny(task, task_data, {"data.augment": augment}), tmp_path)
    assert "'trivial_augment' is left out" in script.code["__doc__"]
    train = script.load("train")
    image, target = train[0]
    assert image.equal(train.images[0].flip(-1) * (1 / 255))
    if task == "segmentation":
        assert target.equal(train.targets[0].long().flip(-1))
    else:
        assert target["masks"].equal(train.targets[0]["masks"].flip(-1))
        assert target["boxes"][:, 0].allclose(32 - train.targets[0]["boxes"][:, 2])


def test_a_detector_that_finds_every_object_has_a_map_of_1(task_data, tmp_path):
    script = Written(tiny("instances", task_data), tmp_path)
    samples = script.load("val")
    found = (target | {"scores": torch.ones(len(target["labels"]))} for _, target in samples)
    oracle = mock.Mock(side_effect=lambda images: [next(found) for _ in images])
    loader = DataLoader(samples, 4, collate_fn=script.code["collate"])
    assert script.code["validate"](oracle, loader, "cpu") == {"mask_map": pytest.approx(1)}


def test_a_copy_comes_with_its_classes_and_replaces_only_its_own_files(small, tmp_path):
    experiment = small.with_values({"data.source": "fashion-mini", "data.share": 0.01})
    script = ShortScript(experiment, dataset_of(experiment))
    extras = tmp_path / "train-extras.json"
    extras.write_text("mine")
    with pytest.raises(InputError, match="never overwritten"):
        script.write(tmp_path / "train.py", replace=True)
    assert extras.read_text() == "mine" and not list(tmp_path.glob("*train[.-][pd]*"))

    extras.unlink()
    script.write(tmp_path / "train.py")
    script.write(tmp_path / "train.py", replace=True)
    assert json.loads(extras.read_text())["classes"][1] == "Trouser"


def test_the_users_text_stays_text(small, tmp_path):
    classes = ['"""', "#{x}", "it's \\", "{{ 1 + 1 }}", "LR", "é, ([SEED"]
    folder = write_classes(tmp_path / 'it\'s {{ LR }} """ \\', dict.fromkeys(classes, 4))
    experiment = small.with_values({"data.source": folder, "model.nodes": HEAD})
    script = ShortScript(experiment, dataset_of(experiment), load=True)
    script.notes.append(note := 'A layer is named """\\N \x1b.')
    path, *_ = script.write(tmp_path / "it's.py")
    assert note in runpy.run_path(str(path))["__doc__"]
    _, checkpoint = run_short_script(path, "--epochs", 1)
    assert len(checkpoint["model"]["head.bias"]) == len(classes)
