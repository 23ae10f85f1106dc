import csv
import json

import numpy as np
import onnxruntime
import pytest
import torch
from PIL import Image
from safetensors import safe_open

from tests.support.datasets import fashion
from tests.support.graphs import MODELS
from workbench_core import RunFailed
from workbench_core.backend.export.kinds import export
from workbench_core.spec.experiment.user_code import trust
from workbench_core.spec.protocol.base import ignore_progress

VALIDATION = [array[1000:1050] for array in fashion("train")]


def accuracy(logits):
    return (np.asarray(logits).argmax(1) == VALIDATION[1]).mean()


def prepared(about):
    """As somebody would who has only the file."""
    steps = json.loads(about)
    pixels = VALIDATION[0][:, None] / steps["divide_by"]
    return ((pixels - steps["mean"][0]) / steps["std"][0]).astype(np.float32)


@pytest.fixture
def run(fit):
    return fit({"data.augment": ["normalise"], "train.epochs": 4, "tricks.channels_last": True})


@pytest.mark.slow
def test_each_format_holds_the_model_its_classes_and_its_preprocessing(run, cli, tmp_path):
    for kind in ("safetensors", "pt2", "onnx"):
        done = cli("export", run.path, "--to", kind, "--out", tmp_path / f"m.{kind}").wait()
        assert "differ from the model's by at most" in done.out
    with safe_open(tmp_path / "m.safetensors", "np") as file:
        assert json.loads(file.metadata()["classes"]) == run.classes
        np.testing.assert_array_equal(
            file.get_tensor("conv2.weight"), run.weights()["conv2.weight"]
        )
    extras = {"preprocessing.json": ""}
    module = torch.export.load(tmp_path / "m.pt2", extra_files=extras).module()
    assert (
        accuracy(module(torch.from_numpy(prepared(extras["preprocessing.json"]))).detach())
        == run.metrics["val/accuracy"]
    )
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    inputs = prepared(session.get_modelmeta().custom_metadata_map["preprocessing"])
    assert accuracy(session.run(None, {"inputs": inputs})[0]) == run.metrics["val/accuracy"]
    assert (
        "never overwritten" in cli("export", run.path, "--to", "pt2", "--out", run.path).wait(2).err
    )
    assert "'onnx'" in cli("export", run.path, "--to", "onx", "--out", tmp_path / "x").wait(2).err


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["pt2", "onnx"])
@pytest.mark.parametrize(
    "model", ["resnet", "small-vit", "u-net", "torchvision:mobilenet_v3_small"]
)
def test_other_models_export(fit, tmp_path, kind, model):
    export(
        fit({"model.source": model, "train.steps": 2}).path, kind, tmp_path / "out", ignore_progress
    )
    assert (tmp_path / "out").stat().st_size


def test_what_a_format_cannot_hold_leaves_no_file(fit, tmp_path):
    (file := tmp_path / "models.py").write_text(MODELS)
    trust([file])
    with pytest.raises(RunFailed, match="pt2 cannot hold this model"):
        export(
            fit({"model.source": f"{file}:Branching"}).path,
            "pt2",
            tmp_path / "out" / "m.pt2",
            ignore_progress,
        )
    assert not list((tmp_path / "out").iterdir())


def read(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_predictions_are_those_of_validation_and_bad_files_are_named(run, cli, tmp_path):
    (folder := tmp_path / "new, images").mkdir()
    for number, pixels in enumerate(VALIDATION[0]):
        Image.fromarray(pixels).convert("RGB").save(folder / f"{number:02}.png")
    (folder / "cut.png").write_bytes((folder / "00.png").read_bytes()[:80])
    assert "cut.png" in cli("predict", run.path, folder, "--out", tmp_path / "p.csv").wait().err
    rows = read(tmp_path / "p.csv")
    assert list(rows[0]) == ["path", "label", "confidence"] and rows[0]["path"] == str(
        folder / "00.png"
    )
    right = [
        row["label"] == run.classes[label] for row, label in zip(rows, VALIDATION[1], strict=True)
    ]
    assert np.mean(right) == run.metrics["val/accuracy"]
    assert (
        "nothing to predict"
        in cli("predict", run.path, folder / "cut.png", "--out", tmp_path / "q.csv").wait(2).err
    )


def test_a_tables_columns_are_found_by_name_and_labels_stay_text(fit, cli, tmp_path):
    rows = np.random.default_rng(0).normal(0, 1, (200, 2))
    (tmp_path / "t.csv").write_text(
        "a,b,label\n" + "".join(f"{a},{b},{'=1+1' if a > b else '-1'}\n" for a, b in rows)
    )
    run = fit({"data.source": tmp_path / "t.csv", "model.source": "mlp"})
    (tmp_path / "t.csv").write_text("note;b;a\nx;-2,5;2\ny;2;-2\nz;;1\n")
    assert (
        "line 4"
        in cli("predict", run.path, tmp_path / "t.csv", "--out", tmp_path / "p.csv").wait().err
    )
    assert [row["label"] for row in read(tmp_path / "p.csv")] == ["'=1+1", "-1"]
