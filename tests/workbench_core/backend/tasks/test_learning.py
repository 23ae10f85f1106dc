"""Each task's template learns far more than the trivial answer.

CI holds shortened runs of the long templates to the same bars as the whole runs.
"""

import numpy as np
import pytest
from PIL import Image

from tests.support.predictions import coco_stats, predicted_rows
from workbench_core import load_experiment
from workbench_core.backend.data.dataset import dataset_of
from workbench_core.backend.data.generated import generated
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.spec.protocol.base import ignore_progress

pytestmark = pytest.mark.usefixtures("generated_data_is_shared")

DECODERS = ("transposed", "upsample", "shuffle")


def shortened(*values, steps, batch_size):
    """The parameters of a test that CI runs, on a template with fewer and smaller steps."""
    settings = {"train.steps": steps, "train.batch_size": batch_size}
    return pytest.param(*values, settings, marks=pytest.mark.slow, id=f"{values[0]}-shortened")


def whole(*values):
    """The parameters of a test on the template as it is."""
    marks = [pytest.mark.exhaustive, pytest.mark.timeout(900)]
    return pytest.param(*values, {}, marks=marks, id=f"{values[0]}-whole")


@pytest.mark.slow
def test_regression_halves_the_error_of_the_mean(fit):
    experiment = load_experiment("regression")
    dataset = dataset_of(experiment)
    values = dataset.targets.values
    trivial = np.abs(values[dataset.val] - values[dataset.train].mean()).mean()
    error = fit({}, experiment).metrics["val/mae"]
    print(f"MAE {error:.3f}, against {trivial:.3f}")
    assert error < trivial / 2


@pytest.mark.parametrize(
    ("decoder", "settings"),
    [
        *(shortened(decoder, steps=180, batch_size=16) for decoder in DECODERS),
        *(whole(decoder) for decoder in DECODERS),
    ],
)
def test_each_autoencoder_halves_the_error_of_the_mean_image(fit, decoder, settings):
    experiment = load_experiment("autoencoder").with_values(settings)
    dataset = dataset_of(experiment)
    preprocessing = Preprocessing(dataset)
    train = np.stack([preprocessing.base(index, None) for index in dataset.train]) / 255
    val = np.stack([preprocessing.base(index, None) for index in dataset.val]) / 255
    trivial = np.square(val - train.mean(axis=0)).mean() ** 0.5
    error = fit({"model.source": f"autoencoder-{decoder}"}, experiment).metrics["val/rmse"]
    print(f"RMSE {error:.3f}, against {trivial:.3f}")
    assert error < trivial / 2


@pytest.mark.parametrize(
    ("loss", "settings"),
    [
        shortened("dcgan", steps=200, batch_size=8),
        shortened("wgan_gp", steps=450, batch_size=8),
        whole("dcgan"),
        whole("wgan_gp"),
    ],
)
def test_the_gan_halves_the_untrained_distance(fit, loss, settings):
    experiment = load_experiment("gan").with_values({"task_options.loss": loss, **settings})
    only_batch_norms_settle = {"train.steps": 30, "train.lr": 0}
    untrained = fit(only_batch_norms_settle, experiment).metrics["val/feature_distance"]
    distance = fit({}, experiment).metrics["val/feature_distance"]
    print(f"Distance {distance:.3f}, against {untrained:.3f}")
    assert distance < untrained / 2


@pytest.mark.parametrize(
    ("task", "metric", "bar", "settings"),
    [
        shortened("segmentation", "val/miou", 0.5, steps=80, batch_size=4),
        shortened("translation", "val/bleu", 30, steps=120, batch_size=32),
        whole("multilabel", "val/map", 0.6),
        whole("segmentation", "val/miou", 0.5),
        whole("translation", "val/bleu", 30),
        whole("text-classification", "val/accuracy", 0.9),
    ],
)
def test_the_main_metric_passes_its_bar(fit, task, metric, bar, settings):
    score = fit(settings, load_experiment(task)).metrics[metric]
    print(f"{metric} {score:.3f}, against {bar}")
    assert score > bar


def coco_results(run, rows, iou_type):
    """The objects in a table of predictions, in the form that pycocotools reads."""
    from pycocotools.mask import encode

    results = []
    for row in rows:
        if not row["label"]:
            continue
        result = {
            "image_id": int(row["path"][-8:-4]),
            "category_id": run.classes.index(row["label"]) + 1,
            "score": float(row["confidence"]),
        }
        if iou_type == "segm":
            mask = np.asfortranarray(Image.open(run.path.parent / row["mask"]), np.uint8)
            result["segmentation"] = encode(mask.clip(0, 1))
        else:
            result["bbox"] = [float(row[key]) for key in ("x", "y", "width", "height")]
        results.append(result)
    return results


BOXES = {"bbox": "val/map"}
BOXES_AND_MASKS = BOXES | {"segm": "val/mask_map"}


@pytest.mark.parametrize(
    ("task", "metrics", "settings"),
    [
        # SSDlite learns too little in a short run, so CI checks boxes on Mask R-CNN.
        shortened("instances", BOXES_AND_MASKS, steps=180, batch_size=4),
        whole("instances", BOXES_AND_MASKS),
        whole("detection", BOXES),
    ],
)
def test_a_detector_learns_by_pycocotools_own_count(fit, task, metrics, settings):
    run = fit(settings, load_experiment(task))
    scenes = generated("fashion-scenes", ignore_progress)
    rows = predicted_rows(run, scenes / "images/val")
    for iou_type, metric in metrics.items():
        ours = [run.metrics[metric], run.metrics[f"{metric}50"]]
        results = coco_results(run, rows, iou_type)
        theirs = coco_stats(scenes / "annotations/instances_val.json", results, iou_type)
        print(f"{metric} over all IoUs and at 0.5: {ours}, against pycocotools' {theirs}")
        assert ours[1] > 0.5
        assert ours == pytest.approx(theirs, abs=0.01)  # Predicting leaves out the least confident.
