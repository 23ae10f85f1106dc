"""Whole scripts, written as their authors would, in processes of their own.

A line that ends in `# watch` is left out of the unwatched script.
"""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest
import torch

import workbench_core as tb
from tests.support.fork_server import ROOT
from tests.support.waiting import wait_for
from workbench_core.store.run import read_contents

NETWORK = """
from torch import nn
from .widths import WIDTH

def network():
    return nn.Sequential(
        nn.Conv2d(1, WIDTH, 3), nn.BatchNorm2d(WIDTH), nn.ReLU(inplace=True), nn.Dropout(),
        nn.Flatten(), nn.Linear(WIDTH * 36, 2),
    )
"""
DATA = """
import torch
from torch.utils.data import DataLoader, TensorDataset
from project.model import network

torch.manual_seed(0)
data = TensorDataset(torch.randn(32, 1, 8, 8), torch.arange(32) % 2)
"""
PLAIN = f"""{DATA}
import workbench_core as tb  # watch
model = network()
optimizer = torch.optim.AdamW(model.parameters())
watcher = tb.watch(model, out="mine.h5")  # watch
for epoch in range(2):
    for index, (images, labels) in enumerate(DataLoader(data, 8, shuffle=True), 1):
        loss = torch.nn.functional.cross_entropy(model(images), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        watcher.log(4 * epoch + index, {{"train/loss": loss}})  # watch
torch.save(model.state_dict(), "weights.pt")
"""
LIGHTNING = f"""import lightning as L
{DATA}
import workbench_core as tb  # watch

class Classifier(L.LightningModule):
    def __init__(self, lr=0.01):
        super().__init__()
        self.save_hyperparameters()
        self.net = network()

    def training_step(self, batch, index):
        loss = torch.nn.functional.cross_entropy(self.net(batch[0]), batch[1])
        self.log("batch_loss", loss, on_epoch=True)
        return loss

    def validation_step(self, batch, index):
        self.log("val_acc", (self.net(batch[0]).argmax(1) == batch[1]).float().mean())

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), self.hparams.lr)

model = Classifier()
trainer = L.Trainer(
    max_epochs=2, accumulate_grad_batches=2, accelerator="cpu", logger=False,
    enable_checkpointing=False, enable_progress_bar=False, enable_model_summary=False,
    callbacks=[tb.WatchCallback("mine.h5")],  # watch
)
trainer.fit(model, DataLoader(data, 4, shuffle=True), DataLoader(data, 16))
torch.save(model.state_dict(), "weights.pt")
print(trainer.callback_metrics["val_acc"].item())
"""
DDP = f"""{DATA}
import os
import torch.distributed as dist
from workbench_core import watch  # watch

dist.init_process_group("gloo", "file://" + os.path.abspath("meeting"), world_size=2,
                        rank=int(os.environ["RANK"]))
model = torch.nn.parallel.DistributedDataParallel(network())
optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)
loader = DataLoader(data, 2, sampler=torch.utils.data.DistributedSampler(data))
watcher = watch(model, "mine.h5")  # watch
for step, (images, labels) in enumerate(loader, 1):
    loss = torch.nn.functional.cross_entropy(model(images), labels)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    watcher.log(step, {{"train/loss": loss}})  # watch
if dist.get_rank() == 0:
    torch.save(model.module.state_dict(), "weights.pt")
    print(dist.group.WORLD._get_sequence_number_for_group())
dist.barrier()
dist.destroy_process_group()
"""


def start(folder, script, rank=None):
    if not folder.exists():
        (folder / "project").mkdir(parents=True)
        (folder / "project" / "__init__.py").write_text("")
        (folder / "project" / "widths.py").write_text("WIDTH = 4\n")
        (folder / "project" / "model.py").write_text(NETWORK)
        (folder / "train.py").write_text(script)
    environment = os.environ | {"PYTHONPATH": ROOT, "OMP_NUM_THREADS": "1"}
    if rank is not None:
        environment |= {"RANK": str(rank)}
        if sys.platform == "linux":
            environment["GLOO_SOCKET_IFNAME"] = "lo"
    command = [sys.executable, str(folder / "train.py")]
    return subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True)


def train_both_ways(tmp_path, script, ranks=(None,)):
    """Returns the watched run, and what the script printed, which must not depend on watching."""
    lines = script.splitlines()
    unwatched = [line for line in lines if not line.endswith("# watch")]
    assert len(lines) - len(unwatched) <= 3
    assert "watch" not in "".join(unwatched).lower()
    processes = [
        start(tmp_path / name, text, rank)
        for name, text in (("watched", script), ("unwatched", "\n".join(unwatched)))
        for rank in ranks
    ]
    printed = [process.communicate(timeout=200)[0] for process in processes]
    assert not any(process.returncode for process in processes)
    assert printed[: len(ranks)] == printed[len(ranks) :]

    run = tb.open_run(tmp_path / "watched" / "mine.h5")
    assert (run.status, run.steps, run.warnings) == ("finished", 8, [])
    expected, watched = (
        torch.load(tmp_path / name / "weights.pt") for name in ("unwatched", "watched")
    )
    assert expected.keys() == watched.keys() == run.weights().keys()
    for key, value in run.weights().items():
        assert expected[key].numpy().tobytes() == watched[key].numpy().tobytes() == value.tobytes()
    contents = read_contents(run.path)
    assert len(contents.under("histograms/activations")) == 6
    assert len(contents.under("histograms/gradients")) == 6
    assert {"images/batch", "memory/process", "timing"} <= contents.tables.keys()
    assert run.curve("train/loss")[0].tolist() == list(range(1, 9))
    assert contents.facts["files"][str(tmp_path / "watched/project/widths.py")] == "WIDTH = 4\n"
    return run, printed[0]


def test_a_plain_loop_with_a_package(tmp_path):
    train_both_ways(tmp_path, PLAIN)


@pytest.mark.slow
def test_a_lightning_module_with_all_that_it_logs(tmp_path):
    run, printed = train_both_ways(tmp_path, LIGHTNING)
    assert run.score == float(printed)
    assert run.curve("val_acc")[0].tolist() == run.curve("batch_loss_epoch")[0].tolist() == [4, 8]
    assert run.curve("batch_loss_step")[0].tolist() == list(range(1, 9))
    by_epoch = run.curve("train/loss")[1].reshape(2, 4).mean(axis=1)
    np.testing.assert_allclose(by_epoch, run.curve("batch_loss_epoch")[1], rtol=1e-5)
    assert "lr = 0.01" in read_contents(run.path).facts["experiment"]


@pytest.mark.slow
def test_ddp_with_one_run_and_no_further_collectives(tmp_path):
    _, collectives = train_both_ways(tmp_path, DDP, ranks=(0, 1))
    assert int(collectives) > 8
    assert len(list(tmp_path.rglob("*.h5*"))) == 1


def test_a_kill_loses_nothing_that_was_written(tmp_path):
    script = PLAIN + "watcher.log(8, {'val/loss': 0.5})\nimport time\ntime.sleep(200)\n"
    path = tmp_path / "killed" / "mine.h5"
    with start(path.parent, script) as process:
        try:
            wait_for(lambda: path.exists() and "val/loss" in tb.open_run(path).metrics, 100)
            assert tb.open_run(path).status == "running"
        finally:
            process.kill()
    assert process.returncode == (1 if sys.platform == "win32" else -signal.SIGKILL)
    run = tb.open_run(path)
    assert (run.status, run.steps, len(run.curve("train/loss")[0])) == ("interrupted", 8, 8)
    assert "histograms/gradients/0" in read_contents(path).tables


@pytest.mark.slow
@pytest.mark.cold_start
def test_without_a_with_block_an_uncaught_exception_still_fails_the_run(tmp_path):
    with start(tmp_path / "broken", PLAIN + "raise ValueError('no such label')") as process:
        assert process.wait(200) == 1
    run = tb.open_run(tmp_path / "broken" / "mine.h5")
    assert run.status == "failed" and "no such label" in run.error
