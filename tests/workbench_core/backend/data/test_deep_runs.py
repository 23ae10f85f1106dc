"""The pixel range and the channels travel with a run: to predictions, exports and resuming."""

import json
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch
from PIL import Image
from safetensors import safe_open

from tests.support.deep_images import noise, windowed, write_folder, write_npz, write_pages
from tests.support.predictions import predicted_rows
from tests.support.runs import assert_same_weights
from tests.support.scripts import export_script, run_script
from tests.support.tasks import tiny
from workbench_core import open_run
from workbench_core.backend.data.generated import scenes
from workbench_core.backend.engine.session import Session
from workbench_core.backend.export.kinds import export
from workbench_core.backend.service.dispatch import handle
from workbench_core.spec.protocol.base import ignore_progress
from workbench_core.spec.protocol.inference import (
    EvaluateRequest,
    PredictionPreviewRequest,
    SavePredictionsRequest,
)
from workbench_core.store.run import read_contents

OLD_RUN = Path(__file__).parents[3] / "fixtures" / "format-1-data" / "deep-images.zip"
LINEAR = [
    {"id": "flat", "op": "flatten", "inputs": ["input"]},
    {"id": "head", "op": "linear", "inputs": ["flat"], "out_features": "classes"},
]
SCANS = noise(-1000, 3000, "int16", (8, 10, 5))


@pytest.fixture
def settings(tmp_path):
    source = write_folder(tmp_path / "scans", SCANS, write_pages)
    train = {"train.steps": 4, "train.batch_size": 4, "train.threads": 1}
    return {"data.source": str(source), "data.validation": 0.3, "model.nodes": LINEAR, **train}


def warnings_of(run, source):
    out = source.with_suffix(".csv")
    return handle(SavePredictionsRequest(run.path, [source], out), ignore_progress).warnings


def test_predictions_use_the_range_of_training(tmp_path, fit, settings):
    run = fit(settings)
    new = noise(0, 500, "int16", (8, 10, 5), count=2, seed=1)
    weight, bias = (torch.tensor(run.weights()[f"head.{name}"]) for name in ("weight", "bias"))
    inputs = torch.tensor(windowed(new, -1000, 3000).round() / 255).float().permute(0, 3, 1, 2)
    expected = (inputs.flatten(1) @ weight.T + bias).softmax(dim=1).amax(dim=1)
    for source in (write_folder(tmp_path / "new", new), write_npz(tmp_path / "new.npz", new)):
        confidences = [float(row["confidence"]) for row in predicted_rows(run, source)]
        assert confidences == pytest.approx(expected.tolist(), abs=1e-3)
        run.path.with_suffix(".csv").unlink()
    assert not warnings_of(run, tmp_path / "new")
    for name, values, message in (
        (
            "bright",
            new.astype(np.uint16) * 100,
            "far outside the model's pixel range, [-1000, 3000]",
        ),
        ("scaled", new / 500, "fill almost none of it"),
        ("bytes", (new // 2).astype(np.uint8), "has 8 bits"),
    ):
        assert message in warnings_of(run, write_folder(tmp_path / name, values))[0]

    export(run.path, "safetensors", tmp_path / "model.safetensors", ignore_progress)
    with safe_open(tmp_path / "model.safetensors", "pt") as file:
        steps = json.loads(file.metadata()["preprocessing"])
    assert steps["pixel_range"]["ranges"] == [[-1000, 3000]] and steps["colour"] == "5 channels"


@pytest.mark.slow
def test_a_run_resumes_and_is_evaluated_with_its_range(fit, settings):
    whole, stopped = fit(settings), fit(settings, stop_at=2)
    assert Session(stopped.path).resume() == "finished"
    assert_same_weights(whole, open_run(stopped.path))
    scores = handle(EvaluateRequest(whole.path, "val"), ignore_progress)
    assert scores.accuracy == pytest.approx(whole.curve("val/accuracy")[1][-1])


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["stacks", "arrays", "dim photographs"])
def test_a_script_reads_the_pixels_that_the_run_read(tmp_path, fit, settings, kind):
    steps = ("flip", "colour", "trivial_augment", "normalise")
    settings |= {"data.augment": [{"op": name} for name in steps]}
    settings |= {"data.image_size": 8, "data.resize": "pad"}
    if kind == "arrays":
        settings["data.source"] = str(write_npz(tmp_path / "scans.npz", SCANS))
    elif kind == "dim photographs":
        dim = noise(0, 20, "uint8")
        folder = write_folder(
            tmp_path / "dim", dim, lambda p, x: Image.fromarray(x).save(p), ".jpg"
        )
        settings |= {"data.source": str(folder), "data.pixel_range": [0, 20]}
    run = fit(settings)
    script, _ = export_script(run, tmp_path)
    losses, _ = run_script(script)
    np.testing.assert_allclose(losses, run.curve("train/loss")[1], rtol=1e-5)


@pytest.mark.slow
def test_an_imported_model_takes_any_number_of_channels(fit, settings):
    del settings["model.nodes"]
    run = fit(settings | {"model.source": "torchvision:squeezenet1_1", "data.image_size": 32})
    assert run.weights()["features.0.weight"].shape[1] == 5


@pytest.mark.slow
@pytest.mark.parametrize("task", ["segmentation", "detection", "instances", "autoencoder", "gan"])
def test_each_task_trains_on_deep_bands_and_pictures_them(tmp_path, fit, task):
    scenes.write_scenes(tmp_path / "scenes", (10, 4))
    files = sorted((tmp_path / "scenes" / "images").rglob("*.png"))
    for file in files:  # The format is taken from the content, so the annotations still fit.
        colours = np.array(Image.open(file).convert("RGB"), np.uint16) * 16
        write_pages(file, np.dstack([colours, colours[..., :2]]))
    run = fit(base=tiny(task, tmp_path, {"train.steps": 2}))
    contents = read_contents(run.path)
    assert contents.facts["plan"]["input_shape"] == [5, 32, 32]
    assert contents.facts["plan"]["details"]["pixels"]["window"] == [[0, 4095]]
    with h5py.File(run.path) as file:
        assert file["images/batch/pixels"].shape[-1] == 3
    (shown,) = handle(PredictionPreviewRequest(run.path, files[:1]), ignore_progress).shown
    assert shown.image.shape[2] == 3 and predicted_rows(run, files[0])


def test_a_run_of_the_first_release_keeps_its_pixels(tmp_path):
    """It joins 12-bit PNGs, two-page TIFFs and 12-bit arrays. The values are from d647c65."""
    with zipfile.ZipFile(OLD_RUN) as archive:
        archive.extractall(tmp_path / "deep-images")
    run = open_run(tmp_path / "deep-images" / "run.h5")
    for source, expected in (
        ("files", [0.704948, 0.702268, 0.649761, 0.664183]),
        ("pages", [0.984194, 0.878242, 0.991595, 0.746825]),
        ("arrays.npz", [0.717028, 0.718351, 0.717197, 0.721882]),
    ):
        rows = predicted_rows(run, run.path.with_name(source))[:4]
        assert [float(row["confidence"]) for row in rows] == pytest.approx(expected, abs=2e-6)
        run.path.with_suffix(".csv").unlink()
    worst = handle(EvaluateRequest(run.path, "val"), ignore_progress).worst
    expected = [0.9841942, 0.8782424, 0.6656095, 0.6479587]
    assert [each.confidence for each in worst] == pytest.approx(expected, abs=2e-6)
    assert Session(run.path).resume() == "finished"
    losses = open_run(run.path).curve("train/loss")[1]
    assert losses[3:] == pytest.approx([0.7021104, 0.3905996, 0.4766466], abs=2e-6)
