"""Each task's template learns far more than the trivial answer.

CI holds a shortened run of each long template to the same bar as the whole run.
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

SHORTENED = {
    "autoencoder": {"train.steps": 100, "train.batch_size": 16},
    "gan": {"train.steps": 250, "train.batch_size": 16},
    "segmentation": {"train.steps": 120, "train.batch_size": 8, "data.image_size": 32},
    "detection": {"train.steps": 130, "train.batch_size": 16},
    "instances": {"train.steps": 150, "train.batch_size": 4},
    "translation": {"train.steps": 120, "train.batch_size": 32},
}


@pytest.fixture(
    params=[
        pytest.param("shortened", marks=pytest.mark.slow),
        pytest.param("whole", marks=[pytest.mark.exhaustive, pytest.mark.timeout(900)]),
    ]
)
def template(request):
    """Loads a task's template, either shortened or whole."""

    def template(task):
        experiment = load_experiment(task)
        if request.param == "whole":
            return experiment
        return experiment.with_values(SHORTENED[task])

    return template


@pytest.mark.slow
def test_regression_halves_the_error_of_the_mean(fit):
    experiment = load_experiment("regression")
    dataset = dataset_of(experiment)
    values = dataset.targets.values
    trivial = np.abs(values[dataset.val] - values[dataset.train].mean()).mean()
    error = fit({}, experiment).metrics["val/mae"]
    print(f"MAE {error:.3f}, against {trivial:.3f}")
    assert error < trivial / 2


@pytest.mark.parametrize("decoder", ["transposed", "upsample", "shuffle"])
def test_each_autoencoder_halves_the_error_of_the_mean_image(fit, template, decoder):
    experiment = template("autoencoder")
    dataset = dataset_of(experiment)
    preprocessing = Preprocessing(dataset)
    train = np.stack([preprocessing.base(index, None) for index in dataset.train]) / 255
    val = np.stack([preprocessing.base(index, None) for index in dataset.val]) / 255
    trivial = np.square(val - train.mean(axis=0)).mean() ** 0.5
    error = fit({"model.source": f"autoencoder-{decoder}"}, experiment).metrics["val/rmse"]
    print(f"RMSE {error:.3f}, against {trivial:.3f}")
    assert error < trivial / 2


@pytest.mark.parametrize("loss", ["dcgan", "wgan_gp"])
def test_the_gan_halves_the_untrained_distance(fit, template, loss):
    experiment = template("gan").with_values({"task_options.loss": loss})
    only_batch_norms_settle = {"train.steps": 30, "train.lr": 0}
    untrained = fit(only_batch_norms_settle, experiment).metrics["val/feature_distance"]
    distance = fit({}, experiment).metrics["val/feature_distance"]
    print(f"Distance {distance:.3f}, against {untrained:.3f}")
    assert distance < untrained / 2


@pytest.mark.parametrize(
    ("task", "metric", "bar"), [("segmentation", "val/miou", 0.5), ("translation", "val/bleu", 30)]
)
def test_the_main_metric_passes_its_bar(fit, template, task, metric, bar):
    score = fit({}, template(task)).metrics[metric]
    print(f"{metric} {score:.3f}, against {bar}")
    assert score > bar


@pytest.mark.parametrize(
    ("task", "iou_type", "metric"),
    [("detection", "bbox", "val/map"), ("instances", "segm", "val/mask_map")],
)
def test_a_detector_learns_by_pycocotools_own_count(fit, template, task, iou_type, metric):
    from pycocotools.mask import encode

    run = fit({}, template(task))
    scenes = generated("fashion-scenes", ignore_progress)
    results = []
    for row in predicted_rows(run, scenes / "images/val"):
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
    ours = [run.metrics[metric], run.metrics[f"{metric}50"]]
    theirs = coco_stats(scenes / "annotations/instances_val.json", results, iou_type)
    print(f"mAP over all IoUs and at 0.5: {ours}, and by pycocotools {theirs}")
    assert ours[1] > 0.5
    assert ours == pytest.approx(theirs, abs=0.01)  # Predicting leaves out the least confident.
