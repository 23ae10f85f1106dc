"""Masks and boxes lie on their objects however images are fitted, and so do predictions.

Each image is white with a red block. The expected values are read from the pixels of the batch.
"""

import json
from contextlib import closing

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn
from torchvision.ops import masks_to_boxes

from tests.support.scripts import export_script, run_script
from workbench_core import Experiment
from workbench_core.backend.data.dataset import dataset_of
from workbench_core.backend.data.loaders.choice import make_loader
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.data.targets.base import IGNORED
from workbench_core.backend.engine.evaluation import evaluate_batches
from workbench_core.backend.training.builders import make_task

MODES = ("squash", "crop", "pad")
LOADERS = ["fast", *(pytest.param(name, marks=pytest.mark.slow) for name in ("dataloader", "dali"))]
# Each image's width and height, and its block's left, top, right and bottom. A crop keeps the
# first two blocks, clips the third and loses the last.
SCENES = [
    ((401, 150), (150, 30, 230, 110)),
    ((120, 260), (20, 100, 90, 150)),
    ((400, 150), (40, 40, 180, 120)),
    ((400, 150), (10, 20, 70, 100)),
]
AUGMENTS = {
    "plain": [],
    "upright": ["flip", {"op": "resized_crop", "min_area": 0.5}, "shift"],
    "turned": [{"op": "rotation", "degrees": 40}, "flip"],
}


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """The folder of each task."""
    masks, coco = tmp_path_factory.mktemp("masks"), tmp_path_factory.mktemp("coco")
    for name in ("images", "masks"):
        (masks / name).mkdir()
    listed = {"images": [], "annotations": [], "categories": [{"id": 1, "name": "block"}]}
    for number, ((width, height), (left, top, right, bottom)) in enumerate(SCENES):
        image, mask = Image.new("RGB", (width, height), "white"), Image.new("L", (width, height))
        image.paste("red", (left, top, right, bottom))
        mask.paste(1, (left, top, right, bottom))
        mask.save(masks / "masks" / f"{number}.png")
        for folder in (masks / "images", coco):
            image.save(folder / f"{number}.jpg", quality=95, subsampling=0)
        listed["images"].append(
            {"id": number, "file_name": f"{number}.jpg", "width": width, "height": height}
        )
        listed["annotations"].append(
            {
                "id": number,
                "image_id": number,
                "category_id": 1,
                "bbox": [left, top, right - left, bottom - top],
                "segmentation": [[left, top, right, top, right, bottom, left, bottom]],
            }
        )
    (coco / "annotations.json").write_text(json.dumps(listed))
    return {"segmentation": masks, "instances": coco}


@pytest.fixture
def task_and_batch(sources):
    def task_and_batch(task, mode, loader="fast", augment="plain"):
        if loader == "dali":
            pytest.importorskip("nvidia.dali")
        data = {"source": str(sources[task]), "image_size": [64, 96], "resize": mode}
        data |= {"augment": AUGMENTS[augment], "validation": 0, "workers": 0, "draft": "on"}
        experiment = Experiment.from_table({"task": task, "data": data})
        preprocessing = Preprocessing(dataset_of(experiment))
        cpu = torch.device("cpu")
        with closing(make_loader(loader, preprocessing, cpu, torch.contiguous_format)) as opened:
            (batch,) = opened.load([np.arange(len(SCENES))], epoch=1)
        return make_task(experiment, preprocessing), batch

    return task_and_batch


def is_red(inputs):
    return inputs[:, 0] - inputs[:, 1] > 0.5


def differ_only_at_edges(first, second):
    """Whether no 2x2 square of pixels differs."""
    return not nn.functional.avg_pool2d((first != second).float(), 2, 1).eq(1).any()


@pytest.mark.parametrize("augment", AUGMENTS)
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("loader", LOADERS)
def test_a_mask_lies_on_its_image_and_padding_is_ignored(task_and_batch, loader, mode, augment):
    batch = task_and_batch("segmentation", mode, loader, augment)[1].data
    assert differ_only_at_edges(batch["targets"] == 1, is_red(batch["inputs"]))
    assert differ_only_at_edges(batch["targets"] == IGNORED, batch["inputs"][:, 0] < 0.5)


@pytest.mark.parametrize("augment", AUGMENTS)
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("loader", LOADERS)
def test_boxes_and_their_masks_lie_on_their_objects(task_and_batch, loader, mode, augment):
    batch = task_and_batch("instances", mode, loader, augment)[1].data
    for red, target in zip(is_red(batch["inputs"]), batch["targets"], strict=True):
        assert len(target["boxes"]) == len(target["masks"]) == len(target["labels"])
        if not red.any():
            assert len(target["boxes"]) == 0
            continue
        assert differ_only_at_edges(target["masks"].bool(), red[None])
        seen = masks_to_boxes(red[None]) + torch.tensor([0, 0, 1, 1])
        margins = (seen - target["boxes"]) * torch.tensor([1, 1, -1, -1])
        assert margins.min() > -1.5
        if augment != "turned":  # A box around turned corners is loose once it is clipped.
            assert margins.max() < 1.5


def red_scores(inputs):
    """A perfect segmentation model, except that it takes padding for the block."""
    return torch.stack([inputs[:, 1], 1 - inputs[:, 1]], dim=1)


class RedDetector(nn.Module):
    """A perfect detector."""

    def forward(self, inputs, targets=None):
        if targets is not None:
            return {"loss": torch.zeros(())}
        found = []
        for red in is_red(inputs):
            masks = red[None][red.any()[None]]
            found.append(
                {
                    "boxes": masks_to_boxes(masks) + torch.tensor([0, 0, 1, 1]),
                    "labels": torch.ones(len(masks), dtype=torch.long),
                    "scores": torch.ones(len(masks)),
                    "masks": masks[:, None].float(),
                }
            )
        return found


def expected_boxes(mode):
    """The blocks, as far as the model sees them. A crop keeps columns 88 to 312 of 400."""
    boxes = [box for _, box in SCENES]
    return [*boxes[:2], (88, 40, 180, 120), None] if mode == "crop" else boxes


def box_around(mask):
    if not mask.any():
        return None
    return (masks_to_boxes(torch.tensor(mask)[None])[0] + torch.tensor([0, 0, 1, 1])).tolist()


SIZES = [size[::-1] for size, _ in SCENES]


@pytest.mark.parametrize("mode", MODES)
def test_predicted_masks_lie_on_the_original_image(task_and_batch, mode):
    task, batch = task_and_batch("segmentation", mode)
    predictions = task.predict({"main": red_scores}, batch.data["inputs"], SIZES)
    for prediction, size, box in zip(predictions, SIZES, expected_boxes(mode), strict=True):
        mask = np.asarray(prediction.rows[0][0])
        assert mask.shape == size
        assert box_around(mask == 1) == pytest.approx(box, abs=3)


def test_padding_does_not_count_towards_the_miou(task_and_batch):
    task, batch = task_and_batch("segmentation", "pad")
    model = nn.Module()
    model.forward = red_scores
    assert evaluate_batches(task, {"main": model}, [batch]).scores()["miou"] > 0.95


@pytest.mark.parametrize("mode", MODES)
def test_predicted_objects_lie_on_the_original_image(task_and_batch, mode):
    task, batch = task_and_batch("instances", mode)
    predictions = task.predict({"main": RedDetector()}, batch.data["inputs"], SIZES)
    for prediction, size, box in zip(predictions, SIZES, expected_boxes(mode), strict=True):
        (row,) = prediction.rows
        if box is None:
            assert not any(row)
            continue
        left, top, width, height = map(float, row[2:6])
        assert [left, top, left + width, top + height] == pytest.approx(box, abs=3)
        assert np.asarray(row[6]).shape == size
        assert box_around(np.asarray(row[6])) == pytest.approx(box, abs=3)

    scores = evaluate_batches(task, {"main": RedDetector()}, [batch]).scores()
    share_found = 0.75 if mode == "crop" else 1
    assert [scores["map50"], scores["mask_map50"]] == pytest.approx([share_found] * 2, abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize(("task", "mode"), [("segmentation", "pad"), ("instances", "crop")])
def test_the_script_fits_masks_and_boxes_as_the_run_did(fit, sources, tmp_path, task, mode):
    data = {"source": str(sources[task]), "image_size": [32, 48], "resize": mode}
    data |= {"augment": AUGMENTS["upright"], "validation": 0}
    train = {"epochs": 2, "batch_size": 4, "optimizer": "sgd", "lr": 0.001, "device": "cpu"}
    run = fit({}, base=Experiment.from_table({"task": task, "data": data, "train": train}))
    losses, _ = run_script(export_script(run, tmp_path / "elsewhere")[0])
    np.testing.assert_allclose(losses, run.curve("train/loss")[1], rtol=0, atol=1e-4)
