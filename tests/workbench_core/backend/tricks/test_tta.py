"""Test-time augmentation, in every place where a run's model predicts."""

import json

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from tests.support.runs import WITH_DROPOUT, assert_same_weights
from tests.support.scripts import export_script, score_of_the_runs_weights
from tests.support.tasks import tiny
from workbench_core import InputError
from workbench_core.backend.data.dataset import dataset_of
from workbench_core.backend.export.model_files import export_model
from workbench_core.backend.inference.trained import TrainedModel
from workbench_core.backend.service.dispatch import handle
from workbench_core.backend.tricks.tta import ViewAverage
from workbench_core.spec.protocol.base import ignore_progress
from workbench_core.spec.protocol.inference import EvaluateRequest
from workbench_core.store.run import read_contents
from workbench_core.store.sample_scores import read_sample_scores

CNN = {"model.nodes": WITH_DROPOUT, "train.lr": 0.01}
SHIFTED = {"tricks.tta.views": "mirror_shift"}


def six_views(model, images):
    """The average as airbench's paper describes it."""

    def mirrored(view):
        return (model(view) + model(view.flip(3))) / 2

    padded = functional.pad(images, (1, 1, 1, 1), "reflect")
    corners = mirrored(padded[..., :-2, :-2]) + mirrored(padded[..., 2:, 2:])
    return mirrored(images) / 2 + corners / 4


def validation_split(run):
    dataset = dataset_of(run.experiment)
    images = np.stack([dataset.read(index) for index in dataset.val]).reshape(-1, 1, 28, 28)
    return torch.tensor(images) / 255, torch.tensor(dataset.labels[dataset.val])


@torch.no_grad()
def test_final_scores_and_predictions_average_the_views_and_training_does_not(fit):
    with torch.enable_grad():
        plain, run = fit(CNN), fit(CNN | SHIFTED)
    assert_same_weights(run, plain)
    images, labels = validation_split(run)
    logits = six_views(plain.model(), images)
    is_right = (logits.argmax(dim=1) == labels).numpy()

    first_loss, last_loss = run.curve("val/loss")[1]
    assert first_loss == plain.curve("val/loss")[1][0]
    assert last_loss == pytest.approx(functional.cross_entropy(logits, labels).item(), abs=1e-6)
    assert last_loss != pytest.approx(plain.metrics["val/loss"], abs=1e-3)
    np.testing.assert_array_equal(
        read_sample_scores(read_contents(run.path), "all").values, is_right
    )
    evaluation = handle(EvaluateRequest(run.path, "val", device="cpu"), ignore_progress)
    assert evaluation.accuracy == pytest.approx(is_right.mean())
    torch.testing.assert_close(run.model()(images), logits)
    answers = TrainedModel.load(run.path).answers(images, [])
    predicted = np.stack([answer.probabilities for answer in answers])
    np.testing.assert_allclose(predicted, logits.softmax(dim=1), atol=1e-6)


def test_every_validation_has_the_views_if_another_trick_compares_them(fit):
    every = fit(CNN | {"tricks.tta.validations": "every"})
    last = fit(CNN | {"tricks.tta.validations": "last", "tricks.best_weights": True})
    np.testing.assert_array_equal(last.curve("val/loss"), every.curve("val/loss"))
    assert "unfair lead" in last.warnings[0]


def test_maps_are_moved_back_onto_the_image():
    images = torch.randn(2, 3, 9, 7)
    averaged = ViewAverage(nn.Identity(), shift=2).eval()(images)
    torch.testing.assert_close(averaged[..., 2:-2, 2:-2], images[..., 2:-2, 2:-2])


def test_a_shift_beyond_the_image_is_refused(fit):
    with pytest.raises(InputError, match="whole image"):
        fit(SHIFTED | {"tricks.tta.shift": 28})


@pytest.mark.slow
def test_exports_score_as_the_run_did(fit, tmp_path):
    run = fit(CNN | SHIFTED)
    trained = TrainedModel.load(run.path)
    notes = {
        kind: export_model(trained, kind, tmp_path / f"model.{kind}")
        for kind in ("pt2", "onnx", "safetensors")
    }
    assert "includes" in notes["onnx"] and "only weights" in notes["safetensors"]
    extras = {"tricks.json": ""}
    module = torch.export.load(tmp_path / "model.pt2", extra_files=extras).module()
    assert json.loads(extras["tricks.json"])["tta"]["views"] == "mirror_shift"
    images, labels = validation_split(run)
    loss = functional.cross_entropy(module(images), labels).item()
    assert loss == pytest.approx(run.metrics["val/loss"], abs=1e-6)
    script, _ = export_script(run, tmp_path, "short-script")
    scores = score_of_the_runs_weights(script, run)
    assert scores["accuracy"] == pytest.approx(run.metrics["val/accuracy"])


@pytest.mark.slow
@pytest.mark.parametrize("task", ["segmentation", "multilabel"])
def test_evaluate_repeats_the_final_scores_of_other_tasks(fit, task_data, task):
    run = fit(SHIFTED | {"train.steps": 2}, tiny(task, task_data))
    evaluation = handle(EvaluateRequest(run.path, "val", device="cpu"), ignore_progress)
    assert run.tricks["tta"]["effective"]
    assert evaluation.metrics["loss"] == pytest.approx(run.metrics["val/loss"], abs=1e-6)
