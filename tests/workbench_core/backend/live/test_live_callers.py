"""Live objects from real callers: an IPython shell, and a script beside its package."""

import json
import os
import subprocess
import sys

import pytest
import torch

import workbench_core as tb
from tests.support.commands import in_a_process
from tests.support.fork_server import ROOT
from tests.support.live import PLAIN, Net, run_cells, splits
from tests.support.runs import assert_same_weights, fact
from workbench_core.client.live import live_experiment
from workbench_core.spec.experiment import live
from workbench_core.spec.protocol.sweeps import SweepPlan
from workbench_core.studies.jobs import JobFolder
from workbench_core.studies.runner import serve
from workbench_core.studies.sweeps.planning import plan_sweep

pytestmark = pytest.mark.slow

MODEL_CELL = """class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(5, 3)

    def forward(self, rows):
        return self.layer(rows) * GAIN
"""
CELLS = (
    "import torch, workbench_core as tb\nfrom torch import nn\nGAIN = 2",
    MODEL_CELL,
    """
class Rows(torch.utils.data.Dataset):
    def __init__(self, count):
        self.rows = torch.randn(count, 5, generator=torch.Generator().manual_seed(count))
    def __len__(self):
        return len(self.rows)
    def __getitem__(self, index):
        return {"features": self.rows[index], "label": int(self.rows[index, :3].argmax())}
""",
    """
net, data = Net(), {"train": Rows(48), "val": Rows(16)}
run = tb.train("starter", {"train.epochs": 2}, model=net, data=data, out="cell.h5")
trained = run.model()
assert isinstance(trained, Net)
""",
    # The notebook's class must still see the notebook's own variables.
    "GAIN = 0\nassert not net(data['val'].rows).any()\nGAIN = 2",
    """
right = [trained(item["features"]).argmax() == item["label"] for item in data["val"]]
assert abs(sum(right) / 16 - run.metrics["val/accuracy"]) < 1e-6
""",
)

PACKAGE = {
    "__init__.py": "",
    "blocks.py": "from torch import nn\ndef block(width):\n    return nn.Linear(5, width)\n",
    "nets.py": """
from torch import nn
from .blocks import block

class Net(nn.Module):
    def __init__(self, num_classes):
        super().__init__()
        self.block = block(num_classes)

    def forward(self, rows):
        return self.block(rows)
""",
}
SCRIPT = """
import json, sys, torch, workbench_core as tb
from app_models.nets import Net

class Rows(torch.utils.data.Dataset):
    def __len__(self):
        return 64
    def __getitem__(self, index):
        return ROWS[index], int(ROWS[index, :3].argmax())

def stack(items):
    rows, labels = zip(*items)
    return torch.stack(rows) * 2, torch.tensor(labels)

print("The script runs once.")
ROWS = torch.tensor(json.load(open("rows.json")))
plain = tb.Experiment.from_table({"train": {"epochs": 1, "device": "cpu", "optimizer": "sgd"}})
objects = {"model": Net, "data": {"train": Rows(), "val": Rows()}, "collate": stack}
workers = {"data.loader": "dataloader", "data.workers": 1}
tb.train(plain, {"train.batch_size": 16, **workers}, out="workers.h5", **objects)
tb.train(plain, {"train.batch_size": 8, "tricks.ddp": {"ranks": 2}}, out="ranks.h5", **objects)
"""


def test_classes_from_notebook_cells_train_and_their_text_is_kept(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.chdir(tmp_path)
    in_a_process(run_cells, CELLS)
    run = tb.open_run(tmp_path / "cell.h5")
    assert run.status == "finished" and run.tricks["schedule"]["effective"]
    assert run.live_code["Net"].strip() == MODEL_CELL.strip()
    assert run.live_code["Rows"].startswith("class Rows(")


def test_a_script_without_a_guard_reaches_loader_workers_and_ranks(tmp_path):
    project = tmp_path / "project"
    (project / "app_models").mkdir(parents=True)
    for name, text in PACKAGE.items():
        (project / "app_models" / name).write_text(text)
    (project / "train.py").write_text(SCRIPT)
    (project / "rows.json").write_text(json.dumps(torch.randn(64, 5).tolist()))
    git = ["git", "-C", str(project), "-c", "user.name=A", "-c", "user.email=a@example.org"]
    for command in (["init"], ["add", "."], ["commit", "-m", "Begin"]):
        subprocess.run([*git, *command], check=True, capture_output=True)
    environment = os.environ | {"PYTHONPATH": ROOT}
    printed = subprocess.check_output([sys.executable, "train.py"], cwd=project, env=environment)

    assert printed.count(b"The script runs once.") == 1
    workers, ranks = (tb.open_run(project / name) for name in ("workers.h5", "ranks.h5"))
    assert workers.loader["name"] == "dataloader" and ranks.tricks["ddp"]["effective"]
    assert_same_weights(workers, ranks, within=1e-6)
    assert fact(ranks, "files")[str(project / "app_models" / "blocks.py")] == PACKAGE["blocks.py"]
    commit = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    assert fact(ranks, "git") == {"folder": str(project), "commit": commit, "clean": True}


def test_a_sweeps_jobs_wait_for_the_owner_of_their_objects(home, monkeypatch):
    folder = JobFolder()
    folder.path.mkdir(parents=True)

    def queue_job(experiment):
        (job,) = plan_sweep(experiment, SweepPlan(seeds=1), study="")
        job.devices = ["cpu"]
        folder.save(job)
        return job.id

    with live_experiment(PLAIN, model=Net, data=splits()) as experiment:
        first = queue_job(experiment)
        with monkeypatch.context() as another_process:
            another_process.setattr(live, "offered", {})
            serve(folder, "cpu")
        assert folder.state(folder.read(first)) == "waiting"
        serve(folder, "cpu")
        assert folder.read(first).outcome == "finished"
        orphan = queue_job(experiment)
    serve(folder, "cpu")
    assert folder.read(orphan).outcome == "failed"
    assert "live object" in folder.read(orphan).error


def test_a_verdict_reuses_runs_only_for_the_same_objects():
    def reused(model, data):
        settings = {"seeds": 2, "only": "quality", "progress": False}
        return tb.verdict(PLAIN, {"train.lr": 0.2}, model=model, data=data, **settings).reused

    module = Net()
    assert reused(module, splits()) == 0
    assert reused(module, splits()) == 4
    with torch.no_grad():
        module.head.bias[0] += 1
    assert reused(module, splits()) == 0
