"""Every task's scores by class, worst samples and figures; typed sentences; generated images."""

import csv
import json
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from sklearn import metrics

from tests.support.tasks import OTHER_TASKS, tiny
from workbench_core.api.results.evaluation import Evaluation
from workbench_core.backend.data.dataset import dataset_of
from workbench_core.backend.data.loaders.choice import make_loader
from workbench_core.backend.data.order import in_batches
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.engine.session import Session
from workbench_core.backend.inference.device import CPU
from workbench_core.backend.inference.predict import predict
from workbench_core.backend.inference.trained import TrainedModel
from workbench_core.backend.inference.worst import compare_samples
from workbench_core.backend.service.dispatch import handle
from workbench_core.backend.training.builders import make_task
from workbench_core.errors import InputError
from workbench_core.spec.protocol.base import ignore_progress
from workbench_core.spec.protocol.inference import (
    DirectInputs,
    EvaluateRequest,
    PredictionPreviewRequest,
    SavePredictionsRequest,
)
from workbench_core.store.run import open_run

DETECTORS = ("detection", "instances")


def ask(request):
    """The reply as the window gets it, after a trip through JSON."""
    reply = request.dump_reply(handle(request, ignore_progress))
    return request.load_reply(json.loads(json.dumps(reply, default=str)))


@pytest.fixture(scope="module")
def run_of(task_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")

    def run_of(task):
        path = folder / f"{task}.h5"
        if not path.exists():
            Session(path).start(tiny(task, task_data, {"train.steps": 2}))
        return path

    return run_of


def rows_of(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.mark.slow
@pytest.mark.parametrize("task", [task for task in OTHER_TASKS if task != "text_classification"])
def test_every_task_lists_its_worst_samples_and_saves_each_view(task, run_of, tmp_path):
    """A text classifier is evaluated like any classifier, which its own tests show."""
    scores = ask(EvaluateRequest(run_of(task), "val"))
    assert len(scores.worst) == len(scores.pictures) == min(scores.samples, 24)
    ranked = [sample.score for sample in scores.worst]
    lowest_first = task in ("segmentation", "translation", "gan")
    assert ranked == sorted(ranked, reverse=not lowest_first)
    result = Evaluation(scores)
    printed = result.to_json()
    assert all(hasattr(result, key) for key in printed) and "pixels" not in json.dumps(printed)
    has_breakdown = task in ("regression", "segmentation", "multilabel", *DETECTORS)
    assert ("classes" in result.views) == has_breakdown
    for view in result.views:
        assert rows_of(result.save(tmp_path / f"{view}.csv", view))
        if view == "worst" and task in ("regression", "translation", "language_model"):
            with pytest.raises(InputError, match="no pictures"):
                result.figure(view)
        else:
            assert result.figure(view).axes
    with pytest.raises(InputError, match="no view 'confusion'"):
        result.table("confusion")


def test_a_classifiers_curves_are_those_of_its_predictions(fit):
    run = fit({"model.source": "mlp", "train.threads": 1})
    scores = ask(EvaluateRequest(run.path, "val"))
    dataset, trained = dataset_of(run.experiment), TrainedModel.load(run.path)
    probabilities = trained.probabilities(np.stack([dataset.read(i) for i in dataset.val]))
    labels = dataset.labels[dataset.val]
    theirs = [metrics.roc_auc_score(labels == i, probabilities[:, i]) for i in range(10)]
    assert [each.auc for each in scores.curves.classes] == pytest.approx(theirs)
    for mistake, pictures in zip(scores.worst, scores.pictures, strict=True):
        assert mistake.path == dataset.store.name(pictures.sample)
        assert np.array_equal(pictures.image.to_array(), dataset.read(pictures.sample))


def test_too_many_probabilities_leave_out_only_the_curves(fit, monkeypatch):
    monkeypatch.setattr("workbench_core.backend.inference.evaluate.MOST_PROBABILITIES", 499)
    run = fit({"model.source": "mlp", "train.steps": 1})
    result = Evaluation(ask(EvaluateRequest(run.path, "val")))
    assert result.curves is None and "too many samples" in " ".join(result.notes)
    assert result.views == ["confusion", "classes", "worst"]


def test_a_regressions_errors_are_scikit_learns(run_of):
    scores = ask(EvaluateRequest(run_of("regression"), "val"))
    trained = TrainedModel.load(run_of("regression"))
    dataset = dataset_of(trained.experiment)
    rows = np.stack([dataset.read(index) for index in dataset.val])
    answers = trained.answers(trained.inputs.to_tensor(rows, trained.scaling), [])
    true, predicted = dataset.targets.values[dataset.val], np.ravel([a.rows for a in answers])
    (row,) = scores.breakdown.rows
    expected = {
        "mae": metrics.mean_absolute_error(true, predicted),
        "rmse": metrics.root_mean_squared_error(true, predicted),
        "r2": metrics.r2_score(true, predicted),
        "bias": np.mean(predicted - true),
    }
    assert row.scores == pytest.approx(expected, abs=1e-4)
    worst = np.abs(true - predicted).argmax()
    assert scores.worst[0].path == dataset.store.name(dataset.val[worst])
    assert float(scores.worst[0].truth) == pytest.approx(true[worst])
    assert float(scores.worst[0].prediction) == pytest.approx(predicted[worst], rel=1e-4)


@pytest.mark.slow
def test_the_worst_masks_have_the_scores_that_they_are_listed_with(run_of):
    scores = ask(EvaluateRequest(run_of("segmentation"), "val"))
    for sample, pictures in zip(scores.worst, scores.pictures, strict=True):
        true, predicted = pictures.truth.mask.to_array(), pictures.prediction.mask.to_array()
        theirs = metrics.jaccard_score(true[true >= 0], predicted[true >= 0], average="macro")
        assert sample.score == pytest.approx(theirs)
    ious = [row.scores["iou"] for row in scores.breakdown.rows if row.scores["iou"] is not None]
    assert np.mean(ious) == pytest.approx(scores.metrics["miou"])


@pytest.mark.slow
def test_the_worst_reconstruction_has_the_error_that_it_is_listed_with(run_of):
    scores = ask(EvaluateRequest(run_of("autoencoder"), "val"))
    trained = TrainedModel.load(run_of("autoencoder"))
    image, output = scores.pictures[0].image.to_array(), scores.pictures[0].output.to_array()
    (answer,) = trained.answers(trained.inputs.to_tensor(image[None].copy(), trained.scaling), [])
    ((rmse, reconstruction),) = answer.rows
    assert scores.worst[0].score == pytest.approx(rmse, rel=1e-3)
    assert np.abs(np.reshape(reconstruction, output.shape).astype(int) - output).max() <= 1


def test_a_typed_sentence_keeps_its_words_and_the_unknown_ones_are_named(run_of, tmp_path):
    run = run_of("translation")
    trained = TrainedModel.load(run)
    known = next(token.strip() for token in trained.task.source.tokens if token[1:].islower())
    sentences = (f"{known} zebra {known.upper()}", known)
    preview = ask(PredictionPreviewRequest(run, [], direct=DirectInputs(sentences=sentences)))
    assert [each.lines[0] for each in preview.shown] == list(sentences)
    assert [each.lines[2] for each in preview.shown] == [f"zebra, {known.upper()}", ""]
    (warning,) = preview.warnings
    assert f"lacks 'zebra', '{known.upper()}' (it has '" in warning

    (tmp_path / "new.txt").write_text("\n".join(sentences))
    saved = ask(SavePredictionsRequest(run, [tmp_path / "new.txt"], tmp_path / "out.csv"))
    written = [[row["source"], row["translation"]] for row in rows_of(tmp_path / "out.csv")]
    assert written == [each.lines[:2] for each in preview.shown]
    assert saved.warnings == [warning] and saved.images is None


def test_a_gan_makes_the_same_images_from_the_same_seed(run_of, tmp_path):
    run = run_of("gan")

    def generate(count, seed):
        direct = DirectInputs(generated=count, seed=seed)
        preview = ask(PredictionPreviewRequest(run, [], direct=direct, most=3))
        assert preview.has_more == (count > 3) and "discriminator" in preview.explanation
        return np.stack([each.image.to_array() for each in preview.shown]).astype(int)

    images = generate(3, 7)
    assert np.abs(generate(5, 7) - images).max() <= 1
    assert not np.array_equal(generate(3, 8), images)
    assert np.array_equal(generate(3, None), generate(3, open_run(run).experiment.seed))
    direct = DirectInputs(generated=3, seed=7)
    saved = ask(SavePredictionsRequest(run, [], tmp_path / "out.csv", direct=direct))
    files = [np.asarray(Image.open(path)) for path in sorted(saved.images.iterdir())]
    assert np.array_equal(np.reshape(files, images.shape), images)


@pytest.mark.parametrize(
    ("task", "direct", "message"),
    [
        ("regression", {"sentences": ["hello"]}, "and not text"),
        ("regression", {"generated": 3}, "generates nothing"),
        ("translation", {"sentences": ["a"], "seed": 1}, "only to images that a GAN generates"),
        ("translation", {"sentences": [" "]}, "a sentence must have 1 to"),
        ("gan", {"generated": 3, "seed": -1}, "whole number from 0"),
    ],
)
def test_inputs_that_do_not_suit_the_task_are_refused(task, direct, message, run_of):
    trained = TrainedModel.load(run_of(task))
    with pytest.raises(InputError, match=message):
        list(predict(trained, [], [], ignore_progress, [], DirectInputs(**direct)))


@pytest.mark.slow
def test_the_commands_translate_generate_and_save_a_view(run_of, cli, tmp_path):
    translated = cli("predict", run_of("translation"), "--text", "the zebra").wait()
    assert "the zebra" in translated.out and "'zebra'" in translated.err
    out = tmp_path / "made.csv"
    made = cli("predict", run_of("gan"), "2", "--seed", "5", "--out", out).wait()
    assert "made-images" in made.out and len(rows_of(out)) == 2
    table, figure = tmp_path / "roc.csv", tmp_path / "roc.svg"
    arguments = ("--view", "roc", "--out", table, "--out", figure, "--json")
    printed = json.loads(cli("evaluate", run_of("multilabel"), *arguments).wait().out)
    assert printed["curves"]["overall"]["ap"] == pytest.approx(printed["metrics"]["map"])
    assert "False positive rate" in rows_of(table)[0] and figure.exists()


@pytest.mark.slow
def test_a_predicted_mask_reaches_the_window_apart_from_its_image(run_of):
    scores = ask(EvaluateRequest(run_of("segmentation"), "val"))
    request = PredictionPreviewRequest(run_of("segmentation"), [Path(scores.worst[0].path)])
    (predicted,) = ask(request).shown
    assert predicted.shows_input and predicted.image == scores.pictures[0].image
    masks = (each.mask.to_array() for each in (predicted.marks, scores.pictures[0].prediction))
    assert np.mean(np.equal(*masks)) > 0.9  # One was resized to the image's own size and back.


@pytest.mark.parametrize("task", DETECTORS)
def test_a_detector_that_finds_the_true_objects_is_drawn_just_like_them(task, task_data):
    experiment = tiny(task, task_data)
    preprocessing = Preprocessing(dataset_of(experiment))
    index = int(preprocessing.dataset.val[0])
    with closing(make_loader("fast", preprocessing, CPU, torch.contiguous_format)) as loader:
        (batch,) = loader.load(in_batches(np.array([index]), 1))
    found = dict(batch.data["targets"][0])
    found["scores"] = torch.full([len(found["labels"])], 0.75)
    if "masks" in found:
        found["masks"] = found["masks"][:, None].float()
    models = {"main": lambda inputs: [found]}
    worst = compare_samples(make_task(experiment, preprocessing), models, [batch], {index: 0.0})
    (sample,), (pictures,) = worst
    view = preprocessing.dataset.targets.view(index)
    assert sample.truth == sample.prediction and view.boxes
    for marks in (pictures.truth, pictures.prediction):
        assert [box.class_index for box in marks.boxes] == [box.class_index for box in view.boxes]
        assert [box.left for box in marks.boxes] == pytest.approx([box.left for box in view.boxes])
        if task == "instances":
            assert np.array_equal(marks.mask.to_array(), view.one_mask())
    assert pictures.prediction.confidences == [0.75] * len(view.boxes)
