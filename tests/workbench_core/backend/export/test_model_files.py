"""Exported model files hold the model, and all that is needed to use it without Trickbench."""

import json

import numpy as np
import pytest
import torch
from safetensors import safe_open

from tests.support.datasets import fashion
from tests.support.graphs import MODELS
from workbench_core import Experiment, RunFailed, open_run
from workbench_core.backend.engine.session import Session
from workbench_core.backend.export import model_files
from workbench_core.backend.export.kinds import export
from workbench_core.spec.experiment.user_code import trust
from workbench_core.spec.protocol.base import ignore_progress

IMAGES, LABELS = (array[1000:1050] for array in fashion("train"))
"""The validation split of the `small_data` fixture."""


def accuracy(logits):
    return (np.asarray(logits).argmax(1) == LABELS).mean()


def preprocessed(metadata):
    """The validation images, prepared as somebody would who has only the exported file."""
    steps = json.loads(metadata)
    pixels = IMAGES[:, None] / steps["divide_by"]
    return ((pixels - steps["mean"][0]) / steps["std"][0]).astype(np.float32)


def exported(run, kind, folder):
    out = folder / f"model.{kind}"
    (note,) = export(run.path, kind, out, ignore_progress).notes
    assert "differ from the model's by at most" in note
    return out


@pytest.fixture(scope="module")
def run(small_data, tmp_path_factory):
    table = {
        "data": {"source": str(small_data), "augment": ["normalise"]},
        "train": {"epochs": 4, "batch_size": 32, "device": "cpu"},
        "tricks": {"channels_last": True},
    }
    path = tmp_path_factory.mktemp("model_files") / "run.h5"
    Session(path).start(Experiment.from_table(table))
    return open_run(path)


def test_safetensors_holds_the_weights_and_the_classes(run, tmp_path):
    with safe_open(exported(run, "safetensors", tmp_path), "np") as file:
        assert json.loads(file.metadata()["classes"]) == run.classes
        for key, values in run.weights().items():
            np.testing.assert_array_equal(file.get_tensor(key), values, err_msg=key)


def test_pt2_scores_as_the_run_did(run, tmp_path):
    extra_files = {"preprocessing.json": ""}
    module = torch.export.load(exported(run, "pt2", tmp_path), extra_files=extra_files).module()
    inputs = torch.from_numpy(preprocessed(extra_files["preprocessing.json"]))
    assert accuracy(module(inputs).detach()) == run.metrics["val/accuracy"]


def test_onnx_scores_as_the_run_did(run, tmp_path):
    import onnxruntime

    session = onnxruntime.InferenceSession(exported(run, "onnx", tmp_path))
    inputs = preprocessed(session.get_modelmeta().custom_metadata_map["preprocessing"])
    (logits,) = session.run(["logits"], {"inputs": inputs})
    assert accuracy(logits) == run.metrics["val/accuracy"]


def test_the_command_exports_and_refuses_an_existing_file_or_an_unknown_format(run, cli, tmp_path):
    done = cli("export", run.path, "--to", "safetensors", "--out", tmp_path / "weights").wait()
    assert "differ from the model's by at most" in done.out
    existing = cli("export", run.path, "--to", "pt2", "--out", run.path).wait(2)
    assert "never overwritten" in existing.err
    misspelt = cli("export", run.path, "--to", "onx", "--out", tmp_path / "x").wait(2)
    assert "'onnx'" in misspelt.err


@pytest.mark.slow
@pytest.mark.parametrize(
    "model", ["resnet", "small-vit", "u-net", "torchvision:mobilenet_v3_small"]
)
def test_other_models_pass_the_check_in_both_traced_formats(fit, tmp_path, model):
    run = fit({"model.source": model, "train.steps": 1, "train.batch_size": 4})
    for kind in ("pt2", "onnx"):
        assert exported(run, kind, tmp_path).stat().st_size > 1000


def test_a_model_that_a_format_cannot_hold_leaves_no_file(fit, tmp_path):
    file = tmp_path / "models.py"
    file.write_text(MODELS)
    trust([file])
    run = fit({"model.source": f"{file}:Branching"})
    with pytest.raises(RunFailed, match="pt2 cannot hold this model"):
        export(run.path, "pt2", tmp_path / "out" / "model.pt2", ignore_progress)
    assert not list((tmp_path / "out").iterdir())


def test_a_file_whose_outputs_differ_from_the_models_is_not_kept(run, tmp_path, monkeypatch):
    monkeypatch.setattr(model_files, "load_whole", lambda model, weights: None)
    with pytest.raises(RunFailed, match="outputs differed from the model's"):
        export(run.path, "safetensors", tmp_path / "out" / "weights", ignore_progress)
    assert not list((tmp_path / "out").iterdir())
