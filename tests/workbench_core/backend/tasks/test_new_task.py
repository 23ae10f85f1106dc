"""A new task takes one module and one entry, and the rest of Trickbench then works with it."""

import csv

import numpy as np
import pytest

from tests.support.registries import registered
from tests.support.runs import SGD
from tests.support.scripts import export_script, run_script
from tests.workbench_core.backend.tasks import toy_task
from workbench_core import Experiment
from workbench_core.backend.service.dispatch import handle
from workbench_core.spec.catalog.tasks import ONE_PLAIN_MODEL, TASKS, TaskEntry
from workbench_core.spec.protocol.base import ignore_progress
from workbench_core.spec.protocol.exports import ExportRequest
from workbench_core.spec.protocol.inference import EvaluateRequest, SavePredictionsRequest

ENTRY = TaskEntry(
    "quantile",
    "Quantile regression",
    f"{toy_task.__name__}:Quantile",
    toy_task.QuantileOptions,
    main_metric="val/coverage",
    higher_is_better=True,
    takes="A CSV file of numbers, with a column to predict.",
    models={"main": ("mlp",)},
    data="friedman",
    reader="values",
    provides=ONE_PLAIN_MODEL,
)


@pytest.fixture
def fit_quantile(fit, task_data):
    def fit_quantile(quantile, tricks):
        table = {
            "task": "quantile",
            "task_options": {"quantile": quantile},
            "data": {"source": str(task_data / "friedman.csv")},
            "train": {"epochs": 4, "batch_size": 8, "device": "cpu"},
            "tricks": tricks,
        }
        return fit(SGD, Experiment.from_table(table))

    with registered(TASKS, ENTRY):
        yield fit_quantile


def test_a_new_task_trains_evaluates_and_predicts(fit_quantile, task_data, tmp_path):
    low = fit_quantile(0.1, {})
    high = fit_quantile(0.9, {})
    assert low.metrics["val/coverage"] < 0.5 < high.metrics["val/coverage"]

    scores = handle(EvaluateRequest(high.path, "val"), ignore_progress).metrics
    recorded = {name: high.metrics[f"val/{name}"] for name in ("loss", "coverage")}
    assert scores == pytest.approx(recorded)

    means = []
    for run in (low, high):
        out = run.path.with_suffix(".csv")
        handle(SavePredictionsRequest(run.path, [task_data / "friedman.csv"], out), ignore_progress)
        rows = list(csv.DictReader(out.read_text("utf-8").splitlines()))
        assert len(rows) == 60
        means.append(np.mean([float(row["bound"]) for row in rows]))
    assert means[0] < means[1]


def test_a_new_task_gets_the_tricks_that_it_provides_for_and_exports(fit_quantile, tmp_path):
    tricks = {"accumulation": {"steps": 2}, "best_weights": True, "mixup": True}
    run = fit_quantile(0.9, tricks)
    assert run.tricks["accumulation"]["effective"]
    assert "best_coverage" in run.tricks["best_weights"]["evidence"]
    assert "the task 'quantile' does not have" in run.tricks["mixup"]["evidence"]["reason"]

    script, (note,) = export_script(run, tmp_path)
    assert note.startswith("The trick 'mixup' is left out.")
    losses, weights = run_script(script)
    np.testing.assert_allclose(losses, run.curve("train/loss")[1], atol=1e-5)
    for key, values in run.weights().items():
        np.testing.assert_allclose(weights[key], values, atol=1e-4, err_msg=key)

    request = ExportRequest(run.path, "safetensors", tmp_path / "weights.safetensors")
    assert "differ from the model's by at most 0." in handle(request, ignore_progress).notes[0]
