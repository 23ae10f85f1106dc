"""The formats that export what a run recorded: its metrics, its report and its trace."""

import csv
import gzip
import json
import re
import shutil

import numpy as np
import pytest

from tests.support.runs import SGD
from workbench_core import InputError
from workbench_core.backend.export.kinds import export
from workbench_core.backend.service.dispatch import handle
from workbench_core.spec.protocol.base import ignore_progress
from workbench_core.spec.protocol.inference import EvaluateRequest


def test_the_csv_has_a_row_for_each_step(fit, tmp_path):
    run = fit()
    export(run.path, "csv", tmp_path / "metrics.csv", ignore_progress)
    rows = list(csv.DictReader((tmp_path / "metrics.csv").read_text().splitlines()))
    assert [float(row["train/loss"]) for row in rows] == run.curve("train/loss")[1].tolist()
    assert [row["step"] for row in rows if row["val/loss"]] == ["7", "14"]


def test_the_parameters_csv_has_each_tensors_norms_and_histogram(fit, tmp_path):
    out = tmp_path / "parameters.csv"
    settings = SGD | {"model.source": "mlp", "train.steps": 1}
    earlier = fit(settings)
    with pytest.raises(InputError, match="Train with histograms on"):
        export(earlier.path, "parameters", out, ignore_progress)
    run = fit(settings | {"train.steps": 2, "tricks.histograms.every": 1})
    export(run.path, "parameters", out, ignore_progress)
    rows = [row for row in csv.DictReader(out.read_text().splitlines()) if row["step"] == "2"]
    before, after = earlier.weights(), run.weights()
    assert {row["name"] for row in rows} == set(before)
    for row in rows:
        weights = before[row["name"]].astype(float)
        assert float(row["norm"]) == pytest.approx(np.linalg.norm(weights))
        assert float(row["update"]) == pytest.approx(np.linalg.norm(after[row["name"]] - weights))
        assert (row["layer"], int(row["total"])) == (row["name"].split(".")[0], weights.size)
    counts = [int(rows[-1][f"bin_{number}"]) for number in range(1, 49)]
    assert counts == np.histogram(before[rows[-1]["name"]].astype(float), 48)[0].tolist()


def test_tensorboard_gets_the_curves_and_the_graph(fit, tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    run = fit({"train.steps": 3})
    assert export(run.path, "tensorboard", tmp_path / "events", ignore_progress).notes == []
    events = EventAccumulator(str(tmp_path / "events")).Reload()
    losses = [event.value for event in events.Scalars("train/loss")]
    assert losses == pytest.approx(run.curve("train/loss")[1])
    assert any("conv2" in node.name for node in events.Graph().node)


def test_the_trace_is_the_profilers_and_needs_that_trick(fit, tmp_path):
    out = tmp_path / "trace.json.gz"
    with pytest.raises(InputError, match="Train with the profiler trick on"):
        export(fit({"train.steps": 1}).path, "trace", out, ignore_progress)
    run = fit({"train.steps": 3, "tricks.profiler": {"start": 2, "steps": 1}})
    export(run.path, "trace", out, ignore_progress)
    events = json.loads(gzip.decompress(out.read_bytes()))["traceEvents"]
    assert any(event.get("name") == "aten::conv2d" for event in events)


def test_the_report_escapes_text_and_says_why_it_has_no_evaluation(fit, small_data, tmp_path):
    data = shutil.copytree(small_data, tmp_path / "data")
    run = fit({"name": "<b>bold</b>", "data.source": data, "tricks.clipping": True})
    assert export(run.path, "report", tmp_path / "whole.html", ignore_progress).notes == []
    page = (tmp_path / "whole.html").read_text("utf-8")
    assert "<b>" not in page and "<h1>&lt;b&gt;bold&lt;/b&gt;</h1>" in page
    assert re.findall("<h2>(.*)</h2>", page) == [
        "Results",
        "Curves",
        "Tricks",
        "Evaluation",
        "The last batch",
        "The experiment",
        "The machine",
    ]
    assert 'alt="Confusion matrix"' in page and "<td>clipping</td>" in page
    assert 'alt="ROC, precision-recall and calibration"' in page
    overall = handle(EvaluateRequest(run.path, "val")).curves.overall
    scores = "".join(f"<td>{each:.3f}</td>" for each in (overall.auc, overall.ap, overall.ece))
    assert f"<td>All classes</td>{scores}" in page

    shutil.rmtree(data)
    (note,) = export(run.path, "report", tmp_path / "part.html", ignore_progress).notes
    assert note.startswith("The evaluation is left out")
    page = (tmp_path / "part.html").read_text("utf-8")
    assert "The evaluation is left out" in page and "Confusion matrix" not in page
