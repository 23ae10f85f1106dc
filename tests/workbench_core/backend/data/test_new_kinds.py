"""A new kind of input or target takes one class, and the rest of Trickbench then works with it."""

import numpy as np
import pytest

from tests.support.registries import registered
from tests.support.runs import SGD, assert_same_run
from tests.support.scripts import export_script, run_script
from tests.workbench_core.backend.data import toy_kinds
from workbench_core import Experiment, InputError, open_run
from workbench_core.backend.engine.session import Session
from workbench_core.backend.service import dataset_cache
from workbench_core.backend.service.dispatch import handle
from workbench_core.spec.catalog import task_options
from workbench_core.spec.catalog.tasks import ONE_PLAIN_MODEL, TASKS, TaskEntry
from workbench_core.spec.protocol.base import ignore_progress
from workbench_core.spec.protocol.data import AuditRequest, DataSummaryRequest
from workbench_core.spec.protocol.inference import (
    EvaluateRequest,
    SampleImagesRequest,
    SavePredictionsRequest,
)

ENTRY = TaskEntry(
    "locating",
    "Locating",
    f"{toy_kinds.__name__}:Locating",
    task_options.Distance,
    main_metric="val/loss",
    higher_is_better=False,
    takes="An NPZ file of signals and points.",
    models={"main": ("mlp",)},
    reader=f"{toy_kinds.__name__}:READER",
    provides=ONE_PLAIN_MODEL,
)
_GENERATOR = np.random.default_rng(0)
POINTS = _GENERATOR.normal(size=(120, 2)).astype(np.float32)
# Each channel carries one coordinate, far from 0, so that a model learns only if they are scaled.
SIGNALS = (100 + 20 * POINTS[:, :, None] + _GENERATOR.normal(size=(120, 2, 6))).astype(np.float32)


def ask(request):
    return handle(request, ignore_progress)


@pytest.fixture
def file(tmp_path):
    np.savez(tmp_path / "signals.npz", signals=SIGNALS, points=POINTS)
    return tmp_path / "signals.npz"


@pytest.fixture
def experiment(file):
    table = {
        "task": "locating",
        "data": {"source": str(file), "workers": 0},
        "model": {"nodes": [{"id": "flat", "op": "flatten"}, {"id": "head", "op": "linear"}]},
        "train": {"epochs": 8, "batch_size": 12, "device": "cpu"},
    }
    with registered(TASKS, ENTRY):
        yield Experiment.from_table(table).with_values(SGD)


def test_new_kinds_train_alike_with_each_loader_and_resume_exactly(experiment, fit):
    run = fit(base=experiment)
    assert run.metrics["val/loss"] < 0.1
    assert_same_run(fit({"data.loader": "dataloader"}, experiment), run)
    stopped = fit(base=experiment, stop_at=4)
    Session(stopped.path).resume()
    assert_same_run(open_run(stopped.path), run)


def test_new_kinds_are_audited_and_pictured(experiment, fit):
    report = ask(AuditRequest(experiment.with_values({"data.validation": 0})))
    assert (report.samples, report.input_shape, report.sizes) == (120, (2, 6), None)
    assert report.mean == pytest.approx(SIGNALS.mean(axis=(0, 2)), rel=1e-5)
    (sample,) = ask(SampleImagesRequest(fit({"train.steps": 1}, experiment).path, [7]))
    np.testing.assert_array_equal(sample.image.to_array()[..., 0], SIGNALS[7].astype(np.uint8))
    with pytest.raises(InputError, match="Augmentation needs images, not signals"):
        ask(DataSummaryRequest(experiment.with_values({"data.augment": ["flip"]})))


def test_new_kinds_are_evaluated_and_predicted(experiment, fit, file, tmp_path):
    run = fit(base=experiment)
    evaluation = ask(EvaluateRequest(run.path, "val"))
    assert evaluation.metrics["loss"] == pytest.approx(run.metrics["val/loss"])

    ask(SavePredictionsRequest(run.path, [file], tmp_path / "points.csv"))
    predicted = np.loadtxt(tmp_path / "points.csv", delimiter=",", skiprows=1, usecols=(1, 2))
    assert np.square(predicted - POINTS).mean() < 0.1

    np.savez(file, signals=SIGNALS, points=-POINTS)
    dataset_cache.clear()
    with pytest.raises(InputError, match="The data has changed"):
        ask(EvaluateRequest(run.path, "val"))


def test_new_kinds_export_a_script_that_repeats_the_run(experiment, fit, tmp_path):
    run = fit(base=experiment)
    script, notes = export_script(run, tmp_path)
    assert notes == []
    losses, weights = run_script(script)
    np.testing.assert_allclose(losses, run.curve("train/loss")[1], atol=1e-5)
    for key, values in run.weights().items():
        np.testing.assert_allclose(weights[key], values, atol=1e-5, err_msg=key)
