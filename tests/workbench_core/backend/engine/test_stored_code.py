"""A run stores the user's code, and names what has changed before that code is used again."""

import shutil
import subprocess
import sys

import h5py
import pytest

import workbench_core as tb
from tests.support.projects import write_files
from tests.support.runs import assert_same_run, fact
from tests.support.sweeps import plan_of, planned_jobs
from workbench_core.backend.data.identity import identify
from workbench_core.backend.engine.session import Session
from workbench_core.backend.export.report import html_report
from workbench_core.backend.inference.trained import TrainedModel
from workbench_core.backend.service.dataset_cache import preprocessing_for
from workbench_core.cli.backend_calls import handle_here
from workbench_core.spec.experiment import user_code
from workbench_core.spec.protocol.base import ignore_progress
from workbench_core.spec.protocol.inference import EvaluateRequest
from workbench_core.store.hdf5 import replace_fact
from workbench_core.store.run_code import running_code_of
from workbench_core.studies import queue
from workbench_core.studies.branch import make_branch
from workbench_core.studies.job_training import run_job
from workbench_core.studies.jobs import JobFolder

NET = """
import importlib
from torch import nn
from .scale import FACTOR

class Net(nn.Module):
    def __init__(self, classes):
        super().__init__()
        self.head = nn.Linear(28 * 28, classes)
        self.steps = 0

    def forward(self, x):
        self.steps += self.training
        if self.steps == 3:
            importlib.import_module("la" + "te")
        return self.head(x.flatten(1)) * FACTOR
"""
FILES = {
    "adapter.py": "from nets import Net",
    "nets/__init__.py": "from .net import Net",
    "nets/net.py": NET,
    "nets/scale.py": "FACTOR = 1",
    "late.py": "",
}


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setattr(user_code, "trusted", set())
    project = write_files(tmp_path / "project", FILES | {"train.py": "raise SystemExit"})
    user_code.trust([project / "adapter.py"])
    return project


@pytest.fixture
def own(project):
    return {"model.source": f"{project}/adapter.py:Net"}


def scores_of(path, **choice):
    with running_code_of(path, **choice):
        return handle_here(EvaluateRequest(path, "val")).each


def test_an_edited_import_is_named_and_the_stored_copy_scores_as_before(project, own, fit):
    run = fit(own)
    assert run.files == {str(project / name): text for name, text in FILES.items()}
    page = html_report(run.path, None, [])
    assert "5 Python files" in page and "<pre>FACTOR = 1</pre>" in page
    before = scores_of(run.path)
    (project / "train.py").write_text("# The run never imported this.")
    assert scores_of(run.path) == before

    (project / "nets/scale.py").write_text("FACTOR = -1")
    with pytest.raises(tb.InputError, match=r"nets/scale\.py has changed.*--code stored"):
        scores_of(run.path, trust=True)
    with pytest.raises(tb.InputError, match=r"scale\.py has changed"):
        TrainedModel.load(run.path)
    assert scores_of(run.path, code="current", trust=True) != before
    assert scores_of(run.path, code="stored") == before

    assert type(run.model(code="stored")).__name__ == "Net"

    shutil.rmtree(project)
    user_code.trusted.clear()
    with pytest.raises(tb.InputError, match="are missing"):
        scores_of(run.path, trust=True)
    with pytest.raises(tb.InputError, match="only once you trust it"):
        scores_of(run.path, code="stored")
    assert scores_of(run.path, code="stored", trust=True) == before


def test_an_edit_in_a_copy_of_the_project_is_noticed(project, own, small, tmp_path):
    Session(project / "run.h5").start(small.with_values(own))
    copy = shutil.copytree(project, tmp_path / "copy")
    TrainedModel.load(copy / "run.h5")
    (copy / "nets/scale.py").write_text("FACTOR = -1")
    with pytest.raises(tb.InputError, match=r"copy/nets/scale\.py has changed"):
        TrainedModel.load(copy / "run.h5")


def test_a_run_resumes_with_the_code_that_was_chosen(project, own, fit, tmp_path):
    whole, stopped = fit(own), fit(own, stop_at=4)
    other = shutil.copy(stopped.path, tmp_path / "other.h5")
    scale = project / "nets/scale.py"
    scale.write_text("FACTOR = 2")
    with pytest.raises(tb.InputError, match=r"scale\.py has changed"):
        Session(stopped.path, trust=True).resume()

    with running_code_of(stopped.path, code="stored"):
        Session(stopped.path).resume()
    resumed = tb.open_run(stopped.path)
    assert_same_run(resumed, whole)
    assert (resumed.files, resumed.experiment) == (whole.files, whole.experiment)

    with running_code_of(other, code="current", trust=True):
        Session(other).resume()
    edited = tb.open_run(other)
    assert edited.metrics["val/loss"] != whole.metrics["val/loss"]
    assert edited.files == whole.files | {str(scale): "FACTOR = 2"}
    assert fact(edited, "earlier_code") == [{"until_step": 4, "files": whole.files}]
    assert any("scale.py has changed" in warning for warning in edited.warnings)
    make_branch(other, 2, {}, tmp_path / "branch.h5")
    assert tb.open_run(tmp_path / "branch.h5").files == whole.files


@pytest.mark.slow
def test_a_stored_dataset_finds_its_data_and_predicting_does_not_need_it(tmp_path, fit):
    rows = (
        "import pathlib, shift\n"
        "values = pathlib.Path(__file__).with_name('values.txt').read_text().split()\n"
        "Rows = [([float(v) + shift.BY, 1.0], i % 2) for i, v in enumerate(values)]"
    )
    files = {"rows.py": rows, "shift.py": "BY = 0", "values.txt": "1 2 3 4 5 " * 8}
    project = write_files(tmp_path / "project", files)
    user_code.trust([project / "rows.py"])
    run = fit({"data.source": f"{project}/rows.py:Rows", "model.source": "mlp", "data.augment": []})
    before = scores_of(run.path)
    (project / "rows.py").write_text(rows + "  # This changes no sample.")
    assert scores_of(run.path, code="current", trust=True) == before
    (project / "shift.py").write_text("BY = 5")
    TrainedModel.load(run.path)
    with pytest.raises(tb.InputError, match=r"rows\.py, .*shift\.py have changed"):
        scores_of(run.path)
    with pytest.raises(tb.InputError, match="data"):
        scores_of(run.path, code="current", trust=True)
    assert scores_of(run.path, code="stored") == before


def test_a_run_that_stores_only_the_named_file_takes_its_imports_as_they_are(project, own, fit):
    run = fit(own)
    before = scores_of(run.path)
    adapter = str(project / "adapter.py")
    with h5py.File(run.path, "r+") as file:
        replace_fact(file, "files", {adapter: run.files[adapter]})
    assert scores_of(run.path) == before
    (project / "adapter.py").write_text("Net = None")
    with pytest.raises(tb.InputError, match=r"adapter\.py has changed"):
        scores_of(run.path)
    assert scores_of(run.path, code="stored") == before


def test_cached_and_reused_data_follow_an_imported_file(tmp_path, small):
    rows = "import shift\nRows = [([i + shift.BY, 1.0], i % 2) for i in range(20)]"
    write_files(tmp_path, {"rows.py": rows})
    experiment = small.with_values({"data.source": "rows:Rows", "data.augment": []}, tmp_path)
    datasets = []
    for text in ("BY = 0.5", "BY = 1.5"):
        write_files(tmp_path, {"shift.py": text})
        user_code.trust(experiment.python_files())
        datasets.append(preprocessing_for(experiment, ignore_progress, allow_stale=True).dataset)
    assert datasets[0].fingerprint != datasets[1].fingerprint
    before = identify(datasets[1])
    write_files(tmp_path, {"shift.py": "BY = 1.5  # No sample shows this edit."})
    assert identify(datasets[1]) != before


@pytest.mark.slow
def test_a_queued_job_does_not_run_an_import_that_was_edited(project, own, small):
    folder = JobFolder()
    folder.pause(True)
    job, _ = jobs = planned_jobs(plan_of(seeds=2), small.with_values(own))
    queue.enqueue(folder, jobs)
    user_code.trusted.clear()
    (project / "nets/scale.py").write_text("FACTOR = 1\nopen(__file__ + '.ran', 'w').close()")
    run_job(str(folder.path), job.id, "cpu")
    row = queue.list_jobs(folder)[0]
    assert row.state == "failed" and "scale.py is Python code" in row.error
    assert not list(project.rglob("*.ran"))


@pytest.mark.slow
def test_the_commands_take_a_module_and_the_choice(project, cli, small_file, tmp_path, monkeypatch):
    run, script = tmp_path / "run.h5", tmp_path / "script.py"
    arguments = ("--set", "model.source=nets:Net", "--out", run, "--trust")
    monkeypatch.chdir(project)
    cli("run", small_file, *arguments).wait()
    monkeypatch.chdir(tmp_path)
    shown = cli("show", run, "--json").json()
    assert str(project / "nets/scale.py") in shown["files"] and shown["git"] is None
    (project / "nets/scale.py").write_text("FACTOR = -1")
    assert "scale.py has changed" in cli("evaluate", run, "--trust").wait(2).err

    stored = ("--trust", "--code", "stored")
    cli("branch", run, "--at", 2, "--out", tmp_path / "branch.h5", *stored).wait()
    assert_same_run(tb.open_run(tmp_path / "branch.h5"), tb.open_run(run))
    cli("export", run, "--to", "script", "--out", script, *stored).wait()
    subprocess.run([sys.executable, script], cwd=tmp_path, check=True, capture_output=True)
