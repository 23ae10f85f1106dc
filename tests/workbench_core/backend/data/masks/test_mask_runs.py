"""Masks in the model's frame, in predictions, and in the runs of the first release."""

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import jaccard_score

from tests.support.masks import (
    expected,
    labels_of,
    notes_of,
    opened,
    painted,
    put,
    square,
    through_jpeg,
    two_objects,
    with_palette,
    write_pairs,
)
from tests.support.predictions import predicted_rows
from workbench_core import load_experiment
from workbench_core.backend.data.dataset import dataset_of
from workbench_core.backend.data.targets.base import IGNORED
from workbench_core.backend.inference.evaluate import evaluate
from workbench_core.backend.inference.trained import TrainedModel
from workbench_core.spec.protocol.base import ignore_progress

COLOURS = [(0, 0, 0), (0, 0, 255), (255, 0, 0)]


def with_stray(number):
    mask = square(number) * 255
    mask[2, 2] = 254 if number == 0 else mask[2, 2]
    return mask


OLD_DATA = {
    "numbers": lambda n: painted(two_objects(n), [0, 3, 7]),
    "void": lambda n: painted(two_objects(n), [0, 1, 255]),
    "white": lambda n: square(n) * 255,
    "palette": lambda n: with_palette(two_objects(n), COLOURS),
    "stray": with_stray,
    "levels": lambda n: painted(two_objects(n), [0, 128, 255]),
    "two palettes": lambda n: with_palette(square(n), [COLOURS[0], COLOURS[1 + n % 2]]),
    "one in colour": lambda n: square(n) * 255 if n else painted(square(n), COLOURS),
}


def write_old_data(folder, name):
    """As BMP, whose bytes, and so the fingerprint, do not depend on the version of zlib."""
    write_pairs(folder, OLD_DATA[name], "train/images/{}.bmp", "train/masks/{}_mask.bmp")
    write_pairs(folder, OLD_DATA[name], "valid/images/{}.bmp", "valid/masks/{}_mask.bmp", 2)
    if name in ("white", "palette"):
        (folder / "classes.txt").write_text("ground\nsquare\ndisc\n")
    return folder


@pytest.mark.parametrize(
    ("name", "classes", "fingerprint", "was_right"),
    [
        ("numbers", ["0", "3", "7"], "d35edc0294c5633e", True),
        ("void", ["0", "1"], "6221e857b9961e14", True),
        ("white", ["ground", "square"], "71fcc61663628125", True),
        ("palette", ["ground", "square", "disc"], "abccceb99c042625", True),
        ("stray", ["0", "254"], "a58eb71f5db07de6", False),
        ("levels", ["0", "128"], "57fdcb933c6ae8ef", False),
        ("two palettes", ["0", "1"], "f92be38b430537e9", False),
        ("one in colour", ["0", "1"], "a10fec8c7f6136fd", False),
    ],
)
def test_the_first_rules_give_what_the_first_release_gave(
    tmp_path, name, classes, fingerprint, was_right
):
    old = opened(write_old_data(tmp_path, name), rules=1)
    assert (old.classes, old.fingerprint[:16]) == (classes, fingerprint)
    counts = np.bincount(labels_of(old).clip(-1).ravel() + 1)[1:]
    assert counts.tolist() == old.targets.class_counts(np.arange(len(old.store))).tolist()
    assert (opened(tmp_path).fingerprint == old.fingerprint) == was_right


def test_masks_follow_a_crop_and_padding_which_is_ignored(tmp_path):
    wide = expected(lambda n: square(n)[:16], 2)
    write_pairs(tmp_path, lambda n: wide[n], count=2)
    assert np.array_equal(labels_of(opened(tmp_path, image_size=[16, 32])), wide)
    assert np.array_equal(
        labels_of(opened(tmp_path, image_size=16, resize="crop")), wide[..., 8:24]
    )
    padded = opened(tmp_path, image_size=32, resize="pad")
    bars = np.pad(wide.astype(int), ((0, 0), (8, 8), (0, 0)), constant_values=IGNORED)
    assert np.array_equal(labels_of(padded), bars)
    assert "No pixels of the masks are ignored" in notes_of(padded)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("resize", "values", "unseen"),
    [
        ("pad", COLOURS[::2], None),
        ("crop", [0, 255], 254),
        ("squash", [0, 255], None),
    ],
)
def test_predicted_masks_lie_on_the_image_in_the_values_that_were_drawn(
    fit, tmp_path, resize, values, unseen
):
    truth = expected(lambda n: np.roll(square(n)[:16], 8, axis=1))
    for number, labels in enumerate(truth):
        put(tmp_path / f"data/images/{number}.png", painted(labels, [20 + number, 230]))
        put(tmp_path / f"data/masks/{number}.png", through_jpeg(painted(labels, values), 95))
    data = {"data.source": str(tmp_path / "data"), "data.resize": resize, "data.image_size": 16}
    training = {"train.steps": 25, "train.batch_size": 3, "train.threads": 1, "tricks": {}}
    run = fit(data | training | {"train.device": "cpu"}, load_experiment("segmentation"))
    (row,) = predicted_rows(run, tmp_path / "data/images/0.png")
    with Image.open(run.path.parent / row["mask"]) as image:
        predicted = np.asarray(image)
    drawn = painted(truth[0], values)
    if unseen is not None:
        drawn[:, :8] = drawn[:, 24:] = unseen
    assert (np.atleast_3d(predicted == drawn).all(axis=2)).mean() > 0.9


@pytest.mark.slow
@pytest.mark.parametrize(
    ("resize", "size", "seen"), [("crop", 16, slice(8, 24)), ("pad", 32, slice(0, 32))]
)
def test_evaluate_scores_the_pixels_that_the_model_saw_and_no_padding(
    fit, tmp_path, resize, size, seen
):
    truth = expected(lambda n: square(n)[:16])
    for number, labels in enumerate(truth):
        put(tmp_path / f"data/images/{number}.png", painted(labels, [20 + number, 230]))
        put(tmp_path / f"data/masks/{number}.png", labels)
    data = {"data.source": str(tmp_path / "data"), "data.resize": resize, "data.image_size": size}
    training = {"train.steps": 12, "train.batch_size": 3, "train.threads": 1, "tricks": {}}
    run = fit(data | training | {"train.device": "cpu"}, load_experiment("segmentation"))
    trained = TrainedModel.load(run.path)
    dataset = dataset_of(trained.experiment)
    scores = evaluate(trained, dataset, "train", ignore_progress).metrics

    rows = predicted_rows(run, tmp_path / "data/images")
    masks = np.array([Image.open(run.path.parent / row["mask"]).copy() for row in rows])
    true, found = (each[dataset.train][..., seen].ravel() for each in (truth, masks))
    assert scores["miou"] == pytest.approx(jaccard_score(true, found, average="macro"))
    assert scores["pixel_accuracy"] == pytest.approx((true == found).mean())
    assert len(set(found)) == 2
