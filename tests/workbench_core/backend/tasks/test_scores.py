"""Scores against independent references, and each template against the trivial answer."""

import csv
import json

import numpy as np
import pytest
import scipy.linalg
from PIL import Image
from sklearn.metrics import jaccard_score, mean_absolute_error, r2_score

from tests.support.tasks import tiny
from workbench_core import load_experiment
from workbench_core.backend.data.dataset import dataset_of
from workbench_core.backend.data.generated import generated
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.data.sources.coco import read
from workbench_core.backend.data.targets.objects import run_lengths
from workbench_core.backend.service.questions import QUESTIONS
from workbench_core.backend.tasks.coco_scores import average_precision
from workbench_core.backend.tasks.features import frechet_distance
from workbench_core.backend.tasks.translation import bleu
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.base import ignore_progress


def predicted(run, given):
    out = run.path.with_suffix(".csv")
    QUESTIONS["predictions"](
        run.experiment, ignore_progress, run=str(run.path), inputs=[str(given)], out=str(out)
    )
    return list(csv.DictReader(out.open(encoding="utf-8")))


def coco_stats(file, results, kind):
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    truth = COCO(file)
    truth.dataset["info"] = {}
    scoring = COCOeval(truth, truth.loadRes(results), kind)
    for stage in (scoring.evaluate, scoring.accumulate, scoring.summarize):
        stage()
    return scoring.stats[:2].tolist()


def test_mae_and_r2_are_scikit_learns_in_the_tables_own_units(fit, tmp_path):
    x = np.random.default_rng(0).random(40)
    y = 1e9 + 500 * x
    rows = (
        f"{a};{b};{'val' if n < 10 else 'train'}" for n, (a, b) in enumerate(zip(x, y, strict=True))
    )
    (table := tmp_path / "t.csv").write_text("x;target;split\n" + "\n".join(rows).replace(".", ","))
    run = fit({"data.source": table}, tiny("regression", tmp_path))
    guesses = [float(row["prediction"]) for row in predicted(run, table)[:10]]
    assert run.metrics["val/mae"] == pytest.approx(mean_absolute_error(y[:10], guesses), rel=1e-4)
    assert run.metrics["val/r2"] == pytest.approx(r2_score(y[:10], guesses), abs=1e-4)


def test_miou_is_scikit_learns(fit, task_data):
    run = fit({"data.image_size": 64, "train.steps": 30}, tiny("segmentation", task_data))
    rows = predicted(run, task_data / "scenes/images/val")
    guesses = [np.asarray(Image.open(run.path.parent / row["mask"])) for row in rows]
    true = [np.asarray(Image.open(row["path"].replace("/images/", "/masks/"))) for row in rows]
    expected = jaccard_score(np.ravel(true), np.ravel(guesses), average="macro")
    assert run.metrics["val/miou"] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("kind", ["bbox", "segm"])
def test_map_is_what_pycocotools_gets_from_the_file(kind, task_data):
    document = json.loads((task_data / "scenes/annotations/instances_train.json").read_text())
    document["annotations"][0]["iscrowd"] = 1
    document["annotations"][1]["segmentation"] = [[5, 5, 40, 8, 30, 44]]
    (file := task_data / f"scenes/annotations/{kind}.json").write_text(json.dumps(document))
    for image in document["images"]:
        image["file_name"] = f"images/train/{image['file_name']}"
    file.write_text(json.dumps(document))
    scenes = dict(
        enumerate(read(file, DataOptions(), ignore_progress, masks=True).targets.scenes, 1)
    )
    draws, results = np.random.default_rng(0), []
    for each, other in zip(
        document["annotations"], draws.permutation(document["annotations"]), strict=True
    ):
        shape = each if draws.random() < 0.7 else other
        results.append(
            {
                "image_id": each["image_id"],
                "category_id": each["category_id"],
                "score": draws.random(),
                "bbox": (shape["bbox"] + draws.normal(0, 1.5, 4)).tolist(),
                "segmentation": run_lengths(shape, scenes[1]),
            }
        )
    ours = average_precision(scenes, results, 3, kind)
    assert 0.1 < ours[0] <= ours[1] < 1
    assert ours == pytest.approx(coco_stats(file, results, kind), abs=1e-12)


def test_bleu_is_sacrebleus_and_goes_by_character_without_spaces():
    import sacrebleu

    written, true = ["el gato ve una caja roja hoy."], ["el gato ve una caja verde hoy."]
    assert bleu(written, true) == sacrebleu.corpus_bleu(written, [true]).score
    written, true = ["猫が赤い箱を見ています"], ["猫が青い箱を見ています"]
    assert bleu(written, true) == sacrebleu.corpus_bleu(written, [true], tokenize="char").score > 50


def test_the_frechet_distance_is_the_textbooks():
    draws = np.random.default_rng(0)
    a, b = draws.normal(size=(200, 6)), 1 + draws.normal(size=(300, 6)) @ draws.normal(size=(6, 6))
    first, second = np.cov(a.T), np.cov(b.T)
    spread = np.trace(first + second - 2 * scipy.linalg.sqrtm(first @ second).real)
    assert frechet_distance(a, b) == pytest.approx(np.square(a.mean(0) - b.mean(0)).sum() + spread)
    assert frechet_distance(a[:3], a[:3]) == pytest.approx(0, abs=1e-9)


@pytest.mark.slow
def test_the_regression_template_halves_the_error_of_the_mean(fit):
    dataset = dataset_of(experiment := load_experiment("regression"))
    values = dataset.targets.values
    trivial = np.abs(values[dataset.val] - values[dataset.train].mean()).mean()
    found = fit({}, experiment).metrics["val/mae"]
    print(f"MAE {found:.3f}, against {trivial:.3f}")
    assert found < trivial / 2


@pytest.mark.slow
@pytest.mark.parametrize("source", ["transposed", "upsample", "shuffle"])
def test_each_autoencoder_halves_the_error_of_the_mean(fit, source):
    preprocessing = Preprocessing(
        dataset := dataset_of(experiment := load_experiment("autoencoder"))
    )
    train, val = (
        np.stack([preprocessing.base(i, None) for i in s]) / 255
        for s in (dataset.train, dataset.val)
    )
    trivial = np.square(val - train.mean(axis=0)).mean() ** 0.5
    found = fit({"model.source": f"autoencoder-{source}"}, experiment).metrics["val/rmse"]
    print(f"RMSE {found:.3f}, against {trivial:.3f}")
    assert found < trivial / 2


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize("loss", ["dcgan", "wgan_gp"])
def test_the_gan_halves_the_untrained_distance(fit, loss):
    experiment = load_experiment("gan").with_values({"task_options.loss": loss})
    untrained, found = (
        fit(settings, experiment).metrics["val/feature_distance"]
        for settings in ({"train.steps": 30, "train.lr": 0}, {})  # Its norms settle in those.
    )
    print(f"Distance {found:.3f}, against {untrained:.3f}")
    assert found < untrained / 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "metric", "least"), [("segmentation", "miou", 0.5), ("translation", "bleu", 30)]
)
def test_the_template_learns(fit, name, metric, least):
    print(found := fit({}, load_experiment(name)).metrics[f"val/{metric}"])
    assert found > least


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize("name", ["detection", "instances"])
def test_the_detector_learns_by_pycocotools_own_count(fit, name):
    from pycocotools.mask import encode

    run, scenes = fit({}, load_experiment(name)), generated("fashion-scenes", ignore_progress)
    results = []
    for row in (row for row in predicted(run, scenes / "images/val") if row["label"]):
        result = {"image_id": int(row["path"][-8:-4]), "score": float(row["confidence"])}
        result["category_id"] = run.classes.index(row["label"]) + 1
        if name == "instances":
            mask = np.asfortranarray(Image.open(run.path.parent / row["mask"]), np.uint8)
            results.append(result | {"segmentation": encode(mask.clip(0, 1))})
        else:
            results.append(
                result | {"bbox": [float(row[k]) for k in ("x", "y", "width", "height")]}
            )
    kind, prefix = ("segm", "val/mask_") if name == "instances" else ("bbox", "val/")
    ours = [run.metrics[prefix + each] for each in ("map", "map50")]
    theirs = coco_stats(scenes / "annotations/instances_val.json", results, kind)
    print(ours, theirs)
    assert ours[1] > 0.5
    assert ours == pytest.approx(theirs, abs=0.01)  # predict leaves out the least sure.
