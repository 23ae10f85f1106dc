"""A detector's boxes and masks are scored and listed in the image's own pixels, in any frame."""

import numpy as np
import pytest
import torch
from torch import nn

from tests.support.boxes import HEIGHT, WIDTH, coco_of, shots, write_images, write_json
from workbench_core import Experiment
from workbench_core.backend.data.dataset import dataset_of
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.training.builders import make_task

LISTED = [
    shot._replace(label=0, box=(18 + n, 6 + 3 * n, 20, 14)) for n, shot in enumerate(shots(4))
]


class FindsBrightPixels(nn.Module):
    """A detector that needs no training. It also reports a box in the frame's top row."""

    def forward(self, inputs, targets=None):
        if targets is not None:
            return {"loss": torch.zeros(())}
        return [self._detect(image[0] > 125) for image in inputs]

    def _detect(self, bright):
        rows, columns = torch.nonzero(bright).T
        box = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
        return {
            "boxes": torch.tensor([box, [0, 0, 9, 1]]).float(),
            "labels": torch.tensor([1, 1]),
            "scores": torch.tensor([0.9, 0.1]),
            "masks": torch.stack([bright, bright & False])[:, None].float(),
        }


@pytest.mark.parametrize(
    ("resize", "size"), [("pad", [128, 128]), ("crop", [96, 80]), ("squash", [48, 128])]
)
def test_a_perfect_detector_scores_1_and_predicts_the_annotations(tmp_path, resize, size):
    write_images(tmp_path, LISTED)
    write_json(tmp_path / "a.json", coco_of(LISTED, outlines=True))
    data = {"source": str(tmp_path), "validation": 0, "resize": resize, "image_size": size}
    experiment = Experiment.from_table({"task": "instances", "data": data})
    dataset = dataset_of(experiment)
    preprocessing = Preprocessing(dataset)
    task, models = make_task(experiment, preprocessing), {"main": FindsBrightPixels()}
    pixels = np.stack([preprocessing.base(index, None) for index in dataset.train])
    inputs = torch.from_numpy(pixels).permute(0, 3, 1, 2).float()

    output = task.validation_step(models, dataset.targets.batch(inputs, dataset.train, []))
    metrics = task.compute_metrics([output.raw])
    scores = [metrics[name].score(np.arange(4)) for name in ("map", "mask_map")]
    assert scores == pytest.approx([1, 1])

    predictions = task.predict(models, inputs, [(HEIGHT, WIDTH)] * 4)
    for shot, prediction in zip(LISTED, predictions, strict=True):
        assert len(prediction.rows) == (1 if resize == "pad" else 2)  # Padding holds no objects.
        _, _, *box, mask = prediction.rows[0]
        assert [float(each) for each in box] == list(shot.box)
        assert (mask.size, list(mask.getbbox())) == ((WIDTH, HEIGHT), shot.corners)
