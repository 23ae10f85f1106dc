"""What every task must do: resume, evaluate, predict, export, and refuse what does not suit it."""

import csv
from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image

from tests.support.runs import SGD, assert_same_run, assert_same_weights
from tests.support.scripts import export_script, run_script
from tests.support.tasks import OTHER_TASKS, TABLES, tiny
from workbench_core import InputError, load_experiment, open_run
from workbench_core.backend.engine.session import Session
from workbench_core.backend.service.dispatch import handle
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.protocol.base import ignore_progress
from workbench_core.spec.protocol.exports import ExportRequest, SaveScriptRequest
from workbench_core.spec.protocol.inference import (
    EvaluateRequest,
    PredictionPreviewRequest,
    SavePredictionsRequest,
)
from workbench_core.spec.protocol.models import LayerOutputRequest, ShapesRequest
from workbench_core.spec.protocol.tricks import TricksRequest

DETECTORS = ("detection", "instances")
every_task = pytest.mark.parametrize(
    "task",
    [
        pytest.param(task, marks=pytest.mark.slow) if task in DETECTORS else task
        for task in OTHER_TASKS
    ],
)
UNTRACEABLE = (*DETECTORS, "translation")


def augmentation(task):
    """Settings that move the pixels of a task's images, and with them its masks and boxes."""
    if task in TABLES:
        return {}
    return {"data.augment": ["flip", {"op": "shift", "pixels": 3}, "rotation"]}


def ask(request):
    return handle(request, ignore_progress)


def first_loss_curve(run):
    name = "train/discriminator_loss" if run.experiment.task == "gan" else "train/loss"
    return run.curve(name)[1]


@pytest.fixture(scope="module")
def trained(task_data, tmp_path_factory):
    """Returns a short run of a task. Each is trained once, and the tests share it."""
    runs = {}

    def trained(task):
        if task not in runs:
            path = tmp_path_factory.mktemp(task) / "run.h5"
            Session(path).start(tiny(task, task_data, augmentation(task)))
            runs[task] = open_run(path)
        return runs[task]

    return trained


@pytest.mark.parametrize(
    "task",
    [
        task if task == "regression" else pytest.param(task, marks=pytest.mark.slow)
        for task in OTHER_TASKS
    ],
)
def test_a_watched_and_resumed_run_equals_a_plain_one(task, trained, fit):
    stopped = fit({"tricks.histograms.every": 2}, trained(task).experiment, stop_at=2)
    Session(stopped.path).resume()
    resumed = open_run(stopped.path)
    assert_same_run(resumed, trained(task))
    assert resumed.tricks["histograms"]["effective"]
    assert TASKS.get(task).main_metric in resumed.metrics
    with h5py.File(resumed.path) as file:
        assert len(file["images"]) == (2 if task == "language_model" else 1)


@every_task
def test_evaluating_repeats_the_last_validation(task, trained):
    run = trained(task)
    evaluation = ask(EvaluateRequest(run.path, "val"))
    if task == "text_classification":
        assert evaluation.accuracy == pytest.approx(run.metrics["val/accuracy"])
        return
    scores = dict(evaluation.metrics)
    assert evaluation.intervals.keys() == scores.keys()
    for name, bounds in evaluation.intervals.items():
        if task in DETECTORS and name == "loss":  # It has a value for each batch, and there is one.
            assert bounds.low is None and bounds.high is None
        else:
            assert bounds.low <= scores[name] < bounds.high, name
    recorded = {
        name.removeprefix("val/"): value
        for name, value in run.metrics.items()
        if name.startswith("val/")
    }
    if task == "instances":  # Its loss draws proposals at random.
        del scores["loss"], recorded["loss"]
    assert scores == pytest.approx(recorded, rel=1e-4, abs=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "source", "count", "image_column", "size"),
    [
        ("multilabel", "tags/images", 28, None, None),
        ("regression", "friedman.csv", 60, None, None),
        ("autoencoder", "scenes/images/val", 6, "reconstruction", (32, 32)),
        ("gan", None, 3, "image", (32, 32)),
        ("segmentation", "scenes/images/val", 6, "mask", (64, 64)),
        ("detection", "scenes/images/val", 6, None, None),
        ("instances", "scenes/images/val", 6, "mask", (64, 64)),
        ("translation", "pairs.tsv", 60, None, None),
        ("language_model", "story.txt", 12, None, None),
        ("text_classification", "reviews.csv", 60, None, None),
    ],
)
def test_predicting_writes_a_table_with_its_images(
    task, source, count, image_column, size, trained, task_data, tmp_path
):
    inputs = [task_data / source] if source else [Path(str(count))]  # A GAN takes a number.
    out = tmp_path / "predictions.csv"
    saved = ask(SavePredictionsRequest(trained(task).path, inputs, out))
    rows = list(csv.DictReader(out.read_text("utf-8").splitlines()))
    assert saved.count == len({row["path"] for row in rows}) == count
    if image_column:
        files = [row[image_column] for row in rows if row[image_column]]
        assert files
        for file in files:
            with Image.open(tmp_path / file) as image:
                assert image.size == size
    shown = ask(PredictionPreviewRequest(trained(task).path, inputs)).shown
    assert shown and all(prediction.lines for prediction in shown)


@pytest.mark.slow
@every_task
def test_the_report_shows_the_main_metric_and_the_previews(task, trained, tmp_path):
    out = tmp_path / "report.html"
    assert ask(ExportRequest(trained(task).path, "report", out)).notes == []
    page = out.read_text("utf-8")
    assert f"<td>{TASKS.get(task).main_metric}</td>" in page
    assert ("<figure>" in page) == (task not in TABLES)
    assert ("<th>Reference</th>" in page) == (task == "translation")
    assert ("<p>Step 5</p>" in page) == (task == "language_model")
    has_curves = task in ("multilabel", "text_classification")
    assert ('alt="ROC, precision-recall and calibration"' in page) == has_curves
    assert ('alt="Predicted against true values"' in page) == (task == "regression")
    if task in ("segmentation", *DETECTORS):
        breakdown = ask(EvaluateRequest(trained(task).path, "val")).breakdown
        key, title = next(iter(breakdown.titles.items()))
        row = next(row for row in breakdown.rows if row.scores[key] is not None)
        assert f"<th>Class</th><th>{title}</th>" in page
        assert f"<td>{row.name}</td><td>{row.scores[key]:.3f} (" in page


def model_formats():
    for task in OTHER_TASKS:
        yield pytest.param(
            task, "safetensors", marks=[pytest.mark.slow] if task in DETECTORS else []
        )
        if task not in UNTRACEABLE:
            yield pytest.param(task, "pt2", marks=pytest.mark.slow)
            yield pytest.param(task, "onnx", marks=pytest.mark.slow)


@pytest.mark.parametrize(("task", "kind"), list(model_formats()))
def test_the_model_is_exported_and_read_back(task, kind, trained, tmp_path):
    out = tmp_path / "model"
    (note,) = ask(ExportRequest(trained(task).path, kind, out)).notes
    assert out.stat().st_size > 1000
    assert "differ from the model's" in note
    assert ("the discriminator stays in the run file" in note) == (task == "gan")


@pytest.mark.parametrize("task", UNTRACEABLE)
@pytest.mark.parametrize("kind", ["pt2", "onnx"])
def test_a_traced_format_says_why_it_cannot_hold_a_model(task, kind, trained, tmp_path):
    with pytest.raises(InputError, match=f"{kind} cannot hold this model: .* traced"):
        ask(ExportRequest(trained(task).path, kind, tmp_path / "model"))
    assert not (tmp_path / "model").exists()


@every_task
def test_the_script_repeats_the_losses(task, trained, tmp_path):
    script, notes = export_script(trained(task), tmp_path)
    losses, _ = run_script(script)
    expected = first_loss_curve(trained(task))
    np.testing.assert_allclose(losses[:2], expected[:2], rtol=1e-5)
    np.testing.assert_allclose(losses, expected, rtol=2e-2 if task in DETECTORS else 1e-4)
    assert not notes


TWO_MICRO_BATCHES = {"accumulation": {"steps": 2}}
OPTIONS_AND_TRICKS = {
    "multilabel": {
        "tricks": TWO_MICRO_BATCHES
        | dict.fromkeys(("class_weights", "label_smoothing", "mixup", "cutmix"), True)
        | {"per_sample_gradients": {"every": 2}}
    },
    "segmentation": {
        "tricks": TWO_MICRO_BATCHES | {"class_weights": True, "label_smoothing": True}
    },
    "translation": {"tricks": TWO_MICRO_BATCHES | {"label_smoothing": True}},
    "language_model": {
        "tricks": TWO_MICRO_BATCHES | {"label_smoothing": True, "best_weights": True}
    },
    "text_classification": {
        "tricks": TWO_MICRO_BATCHES | {"class_weights": True, "label_smoothing": True}
    },
    "regression": {
        "task_options.loss": "huber",
        "tricks": {"best_weights": True, "anomaly": True, "per_sample_gradients": {"every": 2}},
    },
    "gan": {"task_options": {"loss": "wgan_gp", "critic_steps": 2}, "tricks.channels_last": True},
}


@pytest.mark.slow
@pytest.mark.parametrize("task", OPTIONS_AND_TRICKS)
def test_the_script_holds_the_tasks_options_and_tricks(task, fit, task_data, tmp_path):
    run = fit(SGD | OPTIONS_AND_TRICKS[task] | augmentation(task), tiny(task, task_data))
    script, notes = export_script(run, tmp_path)
    losses, _ = run_script(script)
    np.testing.assert_allclose(losses, first_loss_curve(run), rtol=1e-4)
    assert not notes
    if task == "gan":
        assert run.curve("train/generator_loss")[0].tolist() == [1, 3, 5]


@pytest.mark.parametrize(
    ("task", "trick", "reason"),
    [
        ("gan", "ema", "Its lines are for one model and one optimizer."),
        ("segmentation", "best_weights", "The script's validation does not compute miou."),
    ],
)
def test_the_script_names_what_it_leaves_out(task, trick, reason, task_data, tmp_path):
    experiment = tiny(task, task_data, {f"tricks.{trick}": True})
    notes = ask(SaveScriptRequest(experiment, tmp_path / "train.py")).notes
    assert notes == [f"The trick '{trick}' is left out. {reason}"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "task", ["regression", "autoencoder", "translation", "text_classification"]
)
def test_accumulation_equals_one_batch(task, fit, task_data):
    base = tiny(task, task_data, SGD)
    if task == "translation":
        base = base.with_values({"model.arguments": {"dropout": 0.0}})
    in_parts = {"train.batch_size": base.train.batch_size // 4, "tricks.accumulation.steps": 4}
    assert_same_weights(fit({}, base), fit(in_parts, base), within=1e-5)


def other_models_on_offer():
    """Each task's models but its default, which the other tests train."""
    for task in OTHER_TASKS:
        for source in TASKS.get(task).models.get("main", ())[1:]:
            yield task, source


@pytest.mark.slow
@pytest.mark.parametrize(("task", "source"), list(other_models_on_offer()))
def test_every_model_on_offer_trains(task, source, fit, task_data, tmp_path):
    settings = {"model.source": source, "train.steps": 1, "train.batch_size": 2, "train.lr": 1e-5}
    if task == "regression":  # These models take images.
        files = sorted((task_data / "scenes/images/train").iterdir())
        table = tmp_path / "images.csv"
        table.write_text("".join(f"{file},{number}.5\n" for number, file in enumerate(files)))
        settings["data.source"] = str(table)
    if task in DETECTORS:  # The thousands of proposals that are usual take most of the time.
        settings["model.arguments"] = {
            "rpn_post_nms_top_n_train": 20,
            "rpn_post_nms_top_n_test": 20,
            "box_detections_per_img": 5,
        }
    assert np.isfinite(fit(settings, tiny(task, task_data)).metrics["val/loss"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "layer"),
    [
        ("regression", "hidden1"),
        ("autoencoder", "latent"),
        ("gan", "discriminator.down1"),
        ("segmentation", "head"),
        ("detection", "backbone.features.0"),
        ("instances", "backbone"),
        ("translation", "encoder"),
        ("language_model", "embed"),
    ],
)
def test_the_editor_gets_shapes_layer_outputs_and_the_tricks_that_suit(task, layer, task_data):
    experiment = tiny(task, task_data)
    reports = ask(ShapesRequest(experiment))
    assert list(reports) == list(experiment.models)
    assert not any(report.faults for report in reports.values())
    tricks = {trick.name: trick for trick in ask(TricksRequest(experiment))}
    assert not tricks["mixup"].available
    assert tricks["mixup"].reason.startswith("It needs one class label for each sample")
    assert tricks["clipping"].available
    assert sum(ask(LayerOutputRequest(experiment, layer)).counts) > 0


@pytest.mark.parametrize("task", TASKS.names())
def test_a_tasks_template_is_for_that_task(task):
    assert load_experiment(TASKS.get(task).template).task == task


def test_changing_the_task_brings_its_model_and_data_but_keeps_the_users_own(tmp_path):
    gan = load_experiment().with_values({"task": "gan", "task_options.noise": 8})
    assert list(gan.models) == ["generator", "discriminator"]
    assert gan.with_values({"task": "translation"}).data.source == "toy-spanish"
    own = gan.with_values(
        {"data.source": tmp_path, "model.source": "small-cnn", "task": "regression"}
    )
    assert (Path(own.data.source), own.models["main"].source) == (tmp_path, "small-cnn")


@pytest.mark.parametrize(
    ("task", "settings", "message"),
    [
        ("detection", {"model.source": "small-cnn"}, "does not suit this task"),
        ("segmentation", {"model.source": "seq2seq"}, "does not suit this task"),
        ("language_model", {"model": {"source": "seq2seq"}}, "does not suit this task"),
        ("segmentation", {"model.source": "torchvision:resnet18"}, "no 'resnet18' for this task"),
        ("autoencoder", {"data.image_size": 30}, "puts out 3x32x32, and the task needs 3x30x30"),
        ("gan", {"data.image_size": 64}, "Set data.image_size to 32"),
        ("gan", {"data.augment": ["normalise"]}, "Take 'normalise' out"),
        ("detection", {"data.augment": ["normalise"]}, "Take 'normalise' out"),
        ("multilabel", {"data.source": "fashion-mini"}, "holds no tags.* task to classification"),
        ("regression", {"data.source": "fashion-mini"}, "no numbers to predict. Name a CSV"),
        ("text_classification", {"model.source": "seq2seq"}, "does not suit this task"),
        ("translation", {"data.source": "fashion-mini"}, "a tab and its translation"),
    ],
)
def test_what_does_not_suit_is_refused_with_the_fix(task, settings, message, fit, task_data):
    with pytest.raises(InputError, match=message):
        fit(settings, tiny(task, task_data))
