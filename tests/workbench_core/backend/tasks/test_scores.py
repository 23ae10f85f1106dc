"""Each task's metric agrees with an independent reference."""

import json
import shutil

import numpy as np
import pytest
import scipy.linalg
from PIL import Image
from sklearn.metrics import jaccard_score, mean_absolute_error, r2_score

from tests.support.predictions import coco_stats, predicted_rows
from tests.support.tasks import tiny
from workbench_core.backend.data.formats.outlines import run_lengths
from workbench_core.backend.data.sources.boxes.reader import read
from workbench_core.backend.tasks.coco_scores import average_precisions
from workbench_core.backend.tasks.frechet import frechet_distance
from workbench_core.backend.tasks.translation import bleu
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.base import ignore_progress


def test_mae_and_r2_are_scikit_learns_in_the_tables_own_units(fit, tmp_path):
    features = np.random.default_rng(0).random(40)
    targets = 1e9 + 500 * features
    lines = ["x;target;split"]
    for number in range(40):
        split = "val" if number < 10 else "train"
        lines.append(f"{features[number]};{targets[number]};{split}".replace(".", ","))
    table = tmp_path / "table.csv"
    table.write_text("\n".join(lines))
    run = fit({"data.source": table}, tiny("regression", tmp_path))
    true = targets[:10]
    predicted = [float(row["prediction"]) for row in predicted_rows(run, table)[:10]]
    assert run.metrics["val/mae"] == pytest.approx(mean_absolute_error(true, predicted), rel=1e-4)
    assert run.metrics["val/r2"] == pytest.approx(r2_score(true, predicted), abs=1e-4)


def test_miou_is_scikit_learns(fit, task_data):
    settings = {"data.image_size": 64, "train.steps": 20, "train.batch_size": 4}
    run = fit(settings, tiny("segmentation", task_data))
    rows = predicted_rows(run, task_data / "scenes/images/val")
    predicted = [np.asarray(Image.open(run.path.parent / row["mask"])) for row in rows]
    true = [np.asarray(Image.open(row["path"].replace("/images/", "/masks/"))) for row in rows]
    assert len(np.unique(predicted)) > 1
    expected = jaccard_score(np.ravel(true), np.ravel(predicted), average="macro")
    assert run.metrics["val/miou"] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("iou_type", ["bbox", "segm"])
def test_map_is_what_pycocotools_gets_from_the_file(iou_type, task_data, tmp_path):
    document = json.loads((task_data / "scenes/annotations/instances_train.json").read_text())
    annotations = document["annotations"]
    annotations[0]["iscrowd"] = 1
    annotations[1]["segmentation"] = [[5, 5, 40, 8, 30, 44]]
    shutil.copytree(task_data / "scenes/images/train", tmp_path / "images")
    file = tmp_path / "objects.json"
    file.write_text(json.dumps(document))
    listing = read(file, DataOptions(), ignore_progress, with_masks=True)
    scenes = dict(enumerate(listing.targets.scenes, 1))

    rng = np.random.default_rng(0)
    results = []
    for annotation, other in zip(annotations, rng.permutation(annotations), strict=True):
        found = annotation if rng.random() < 0.7 else other
        results.append(
            {
                "image_id": annotation["image_id"],
                "category_id": annotation["category_id"],
                "score": rng.random(),
                "bbox": (found["bbox"] + rng.normal(0, 1.5, 4)).tolist(),
                "segmentation": run_lengths(
                    found["segmentation"], scenes[1].height, scenes[1].width
                ),
            }
        )
    metrics = average_precisions(scenes, results, 3, iou_type)
    ours = [metric.score(np.arange(len(scenes))) for metric in metrics]
    assert 0.1 < ours[0] <= ours[1] < 1
    assert ours == pytest.approx(coco_stats(file, results, iou_type), abs=1e-12)


def test_bleu_is_sacrebleus_and_goes_by_character_without_spaces():
    import sacrebleu

    output, reference = ["el gato ve una caja roja hoy."], ["el gato ve una caja verde hoy."]
    assert bleu(output, reference).score([0]) == sacrebleu.corpus_bleu(output, [reference]).score
    output, reference = ["猫が赤い箱を見ています"], ["猫が青い箱を見ています"]
    by_character = sacrebleu.corpus_bleu(output, [reference], tokenize="char").score
    assert bleu(output, reference).score([0]) == by_character > 50


def test_the_frechet_distance_follows_the_textbook_formula():
    rng = np.random.default_rng(0)
    a = rng.normal(size=(200, 6))
    b = 1 + rng.normal(size=(300, 6)) @ rng.normal(size=(6, 6))
    cov_a, cov_b = np.cov(a.T), np.cov(b.T)
    trace = np.trace(cov_a + cov_b - 2 * scipy.linalg.sqrtm(cov_a @ cov_b).real)
    assert frechet_distance(a, b) == pytest.approx(np.square(a.mean(0) - b.mean(0)).sum() + trace)
    assert frechet_distance(a[:3], a[:3]) == pytest.approx(0, abs=1e-9)
