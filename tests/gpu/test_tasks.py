"""Every task trains, resumes, evaluates and predicts on a GPU."""

from pathlib import Path

import numpy as np
import pytest

from tests.support.datasets import write_image
from tests.support.predictions import predicted_rows
from tests.support.runs import WITH_DROPOUT, assert_same_run
from workbench_core import open_run
from workbench_core.backend.engine.session import Session
from workbench_core.backend.service.dispatch import handle
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.protocol.inference import EvaluateRequest

DRAW_ON_THE_DEVICE = ("gan", "detection", "instances", "translation", "text_classification")
"""Their loss depends on random numbers, which differ between a CPU and a GPU."""
DETECTORS = ("detection", "instances")
"""A last bit can change which boxes they pick, and an untrained one may find none."""


def losses(run):
    names = [name for name in run.metrics if name.startswith("train/") and name.endswith("loss")]
    return np.concatenate([run.curve(name)[1] for name in names])


def new_samples(task, run, folder):
    if task == "gan":
        return Path("3")
    if task in ("regression", "translation", "language_model", "text_classification"):
        return Path(run.experiment.data.source)
    return write_image(folder / "new" / "image.png", size=(32, 32))


@pytest.mark.parametrize("task", TASKS.names())
def test_a_task_trains_resumes_evaluates_and_predicts(device, fit, task_experiment, task, tmp_path):
    experiment = task_experiment(task).with_values({"train.device": device})
    run = fit(base=experiment)
    assert run.status == "finished" and run.environment["device"] == "cuda:0"
    assert np.isfinite(losses(run)).all()
    if task not in DRAW_ON_THE_DEVICE:
        on_cpu = fit({"train.device": "cpu"}, experiment)
        assert losses(run)[0] == pytest.approx(losses(on_cpu)[0], rel=1e-3)
        np.testing.assert_allclose(losses(run), losses(on_cpu), rtol=0.05)

    stopped = fit(base=experiment, stop_at=2)
    assert Session(stopped.path).resume() == "finished"
    tolerance = 0.25 if task in DETECTORS else 0.02
    np.testing.assert_allclose(losses(open_run(stopped.path)), losses(run), rtol=tolerance)

    scores = handle(EvaluateRequest(run.path, "val"))
    assert (scores.device, scores.device_warning) == ("cuda:0", None)
    metrics = {"accuracy": scores.accuracy} if task.endswith("classification") else scores.metrics
    recorded = {name: run.metrics[f"val/{name}"] for name in metrics}
    assert metrics and metrics == pytest.approx(recorded, rel=0.01, abs=0.025)

    rows = predicted_rows(run, new_samples(task, run, tmp_path))
    assert rows or task in DETECTORS
    assert not any("nan" in row.values() for row in rows)


@pytest.mark.parametrize("dtype", ["bf16", "fp16"])
def test_a_deterministic_run_resumes_bit_for_bit(device, fit, dtype):
    tricks = dict.fromkeys(["deterministic", "channels_last", "ema", "mixup", "schedule"], True)
    settings = {
        "train.device": device,
        "model.nodes": WITH_DROPOUT,
        "data.augment": ["flip", "shift"],
        "tricks": tricks | {"amp": {"dtype": dtype}},
    }
    stopped = fit(settings, stop_at=9)
    Session(stopped.path).resume()
    assert_same_run(open_run(stopped.path), fit(settings))
