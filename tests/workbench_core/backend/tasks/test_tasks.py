"""What every task must do. A new one is tested by being registered."""

import csv
import runpy
from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image

from tests.support.runs import SGD, assert_same_run, assert_same_weights
from tests.support.tasks import OTHER_TASKS, tiny
from workbench_core import InputError, load_experiment, open_run
from workbench_core.backend.engine.session import Session
from workbench_core.backend.export.kinds import export
from workbench_core.backend.service.questions import QUESTIONS
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.catalog.tricks import TRICKS
from workbench_core.spec.protocol.base import ignore_progress

MOVING = ["flip", {"op": "shift", "pixels": 3}, "rotation"]
every_task = pytest.mark.parametrize("task", OTHER_TASKS)


def augmented(task):
    return {} if task in ("regression", "translation") else {"data.augment": MOVING}


def ask(question, run, **details):
    return QUESTIONS[question](run.experiment, ignore_progress, run=str(run.path), **details)


@pytest.fixture(scope="module")
def trained(task_data, tmp_path_factory):
    runs = {}

    def trained(task):
        if task not in runs:
            Session(path := tmp_path_factory.mktemp(task) / "run.h5").start(
                tiny(task, task_data, augmented(task))
            )
            runs[task] = open_run(path)
        return runs[task]

    return trained


@every_task
def test_a_watched_and_resumed_run_equals_a_plain_one(task, trained, fit):
    stopped = fit({"tricks.histograms.every": 2}, trained(task).experiment, stop_at=2)
    Session(stopped.path).resume()
    assert_same_run(resumed := open_run(stopped.path), trained(task))
    assert resumed.tricks["histograms"]["effective"]
    assert TASKS.get(task).main_metric in resumed.metrics
    with h5py.File(resumed.path) as file:
        assert len(file["images"]) == 1


@every_task
def test_evaluating_repeats_the_last_validation(task, trained):
    scores = ask("evaluate", run := trained(task), split="val")["metrics"]
    recorded = {k[4:]: v for k, v in run.metrics.items() if k.startswith("val/")}
    if task == "instances":  # Its loss draws proposals at random.
        del scores["loss"], recorded["loss"]
    assert scores == pytest.approx(recorded, rel=1e-4, abs=1e-6)


@every_task
def test_predicting_needs_no_training_data(task, trained, task_data, tmp_path):
    given = {"regression": "friedman.csv", "translation": "pairs.tsv"}.get(
        task, "scenes/images/val"
    )
    inputs = ["3"] if task == "gan" else [str(task_data / given)]
    answer = ask("predictions", trained(task), inputs=inputs, out=str(out := tmp_path / "p.csv"))
    rows = list(csv.DictReader(out.open(encoding="utf-8")))
    assert answer["count"] == len({row["path"] for row in rows}) in (3, 6, 60)
    for column, size in (("mask", (64, 64)), ("image", (32, 32)), ("reconstruction", (32, 32))):
        for row in (row for row in rows if row.get(column)):
            with Image.open(tmp_path / row[column]) as image:
                assert image.size == size
    assert all(each["lines"] for each in ask("guesses", trained(task), inputs=inputs)["shown"])


@every_task
@pytest.mark.parametrize(
    "kind",
    ["safetensors", "report", *(pytest.param(k, marks=pytest.mark.slow) for k in ("pt2", "onnx"))],
)
def test_each_format_holds_the_model_or_says_why_not(task, kind, trained, tmp_path):
    out = tmp_path / "model"
    if kind in ("pt2", "onnx") and task in ("detection", "instances", "translation"):
        with pytest.raises(InputError, match=f"{kind} cannot hold this model: .* traced"):
            export(trained(task).path, kind, out, ignore_progress)
        assert not out.exists()
    else:
        notes = export(trained(task).path, kind, out, ignore_progress)["notes"]
        assert out.stat().st_size > 1000
        assert notes == [] if kind == "report" else "differ from the model's" in notes[0]


def script_losses(run, folder, monkeypatch):
    notes = export(run.path, "script", script := folder / "train.py", ignore_progress)["notes"]
    assert "workbench_core" not in script.read_text("utf-8")
    monkeypatch.chdir(folder)
    runpy.run_path(str(script), run_name="__main__")
    return np.loadtxt(folder / "train-losses.txt"), notes


@every_task
def test_the_script_repeats_the_losses(task, trained, tmp_path, monkeypatch):
    losses, notes = script_losses(run := trained(task), tmp_path, monkeypatch)
    ours = run.curve("train/discriminator_loss" if task == "gan" else "train/loss")[1]
    np.testing.assert_allclose(losses[:2], ours[:2], rtol=1e-5)
    np.testing.assert_allclose(
        losses, ours, rtol=2e-2 if task in ("detection", "instances") else 1e-4
    )
    assert not notes


@pytest.mark.parametrize(
    ("task", "settings"),
    [
        (
            "segmentation",
            {
                "tricks": {
                    "accumulation": {"steps": 2},
                    "class_weights": True,
                    "label_smoothing": True,
                }
            },
        ),
        ("translation", {"tricks": {"accumulation": {"steps": 2}, "label_smoothing": True}}),
        (
            "regression",
            {
                "task_options.loss": "huber",
                "tricks": {
                    "best_weights": True,
                    "anomaly": True,
                    "per_sample_gradients": {"every": 2},
                },
            },
        ),
        (
            "gan",
            {"task_options": {"loss": "wgan_gp", "critic_steps": 2}, "tricks.channels_last": True},
        ),
    ],
)
def test_the_script_holds_the_tasks_options_and_tricks(
    task, settings, fit, task_data, tmp_path, monkeypatch
):
    run = fit(SGD | settings | augmented(task), tiny(task, task_data))
    losses, notes = script_losses(run, tmp_path, monkeypatch)
    ours = run.curve("train/discriminator_loss" if task == "gan" else "train/loss")[1]
    np.testing.assert_allclose(losses, ours, rtol=1e-4)
    assert not notes
    if task == "gan":
        assert run.curve("train/generator_loss")[0].tolist() == [1, 3, 5]


@pytest.mark.parametrize(("task", "trick"), [("gan", "ema"), ("segmentation", "best_weights")])
def test_the_script_names_what_it_leaves_out(task, trick, task_data, tmp_path):
    experiment = tiny(task, task_data, {f"tricks.{trick}": True})
    (note,) = QUESTIONS["script"](experiment, ignore_progress, out=str(tmp_path / "train.py"))[
        "notes"
    ]
    assert note.startswith(f"The trick '{trick}' is left out.")


def with_tricks(fit, task, task_data, without):
    names = [entry.name for entry in TRICKS if entry.name not in without]
    options = {
        "ema": {"decay": 0.5},
        "accumulation": {"steps": 2},
        "lr_finder": {"steps": 10, "use": False},
    }
    run = fit({"tricks": {name: options.get(name, True) for name in names}}, tiny(task, task_data))
    assert run.status == "finished"
    for name in names:
        assert run.tricks[name]["effective"] or run.tricks[name]["evidence"]["reason"], name
    for name, reason in TASKS.get(task).unsuited.items():
        assert name in without or f"The trick '{name}' has no effect. {reason}" in run.warnings
    return run


@pytest.mark.parametrize(
    "task",
    [
        pytest.param(t, marks=[pytest.mark.slow] * (t in ("detection", "instances")))
        for t in OTHER_TASKS
    ],
)
def test_every_trick_works_or_says_why_not(task, fit, task_data):
    apart = (
        "ddp",
        "compile",
        "amp",
        "cudnn_benchmark",
        "early_stopping",
        "freeze",
        "profiler",
        "tensorboard",
    )
    run = with_tricks(fit, task, task_data, apart)
    assert all(
        run.tricks[n]["effective"] for n in ("schedule", "ema", "accumulation", "histograms")
    )


@pytest.mark.slow
@every_task
def test_so_do_the_dear_ones(task, fit, task_data):
    dear = {"ddp", "amp", "freeze", "early_stopping", "profiler", "tensorboard", "checkpointing"}
    dear |= {"compile"} if task in ("gan", "translation", "regression") else set()
    run = with_tricks(fit, task, task_data, {entry.name for entry in TRICKS} - dear)
    assert all(run.tricks[name]["effective"] for name in ("ddp", "amp", "freeze"))


@pytest.mark.parametrize("task", ["regression", "autoencoder", "translation"])
def test_accumulation_equals_one_batch(task, fit, task_data):
    base = tiny(
        task,
        task_data,
        SGD | ({"model.arguments": {"dropout": 0.0}} if task == "translation" else {}),
    )
    parts = {"train.batch_size": base.train.batch_size // 4, "tricks.accumulation.steps": 4}
    assert_same_weights(fit({}, base), fit(parts, base), within=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "source"),
    [(t.name, s) for t in TASKS if t.name in OTHER_TASKS for s in t.models.get("main", ())[1:]],
)
def test_every_model_on_offer_trains(task, source, fit, task_data, tmp_path):
    settings = {"model.source": source, "train.steps": 1, "train.batch_size": 2, "train.lr": 1e-5}
    if task == "regression":
        files = sorted((task_data / "scenes/images/train").iterdir())
        (table := tmp_path / "t.csv").write_text(
            "".join(f"{f},{n}.5\n" for n, f in enumerate(files))
        )
        settings["data.source"] = str(table)
    assert np.isfinite(fit(settings, tiny(task, task_data)).metrics["val/loss"])


@every_task
def test_the_editor_gets_shapes_code_features_and_the_tricks_that_suit(task, task_data):
    experiment = tiny(task, task_data)
    shapes = QUESTIONS["shapes"](experiment, ignore_progress)
    assert [each["faults"] for each in shapes.values()] == [[]] * len(experiment.models)
    answers = {each["name"]: each for each in QUESTIONS["tricks"](experiment, ignore_progress)}
    assert answers["mixup"]["reason"] == TASKS.get(task).unsuited["mixup"]
    layer = {
        "gan": "discriminator.down1",
        "translation": "encoder",
        "detection": "backbone.features.0",
        "instances": "backbone",
    }
    layer |= {"regression": "hidden1", "autoencoder": "latent", "segmentation": "head"}
    assert sum(
        QUESTIONS["features"](experiment, ignore_progress, layer=layer[task], run=None)["counts"]
    )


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
        ("segmentation", {"model.source": "torchvision:resnet18"}, "no 'resnet18' for this task"),
        ("autoencoder", {"data.image_size": 30}, "puts out 3x32x32, and the task needs 3x30x30"),
        ("gan", {"data.image_size": 64}, "Set data.image_size to 32"),
        ("gan", {"data.augment": ["normalise"]}, "Take 'normalise' out"),
        ("detection", {"data.augment": ["normalise"]}, "Take 'normalise' out"),
        ("regression", {"data.source": "fashion-mini"}, "reads a CSV"),
        ("translation", {"data.source": "fashion-mini"}, "a tab and its translation"),
    ],
)
def test_what_does_not_suit_is_refused_with_the_fix(task, settings, message, fit, task_data):
    with pytest.raises(InputError, match=message):
        fit(settings, tiny(task, task_data))
