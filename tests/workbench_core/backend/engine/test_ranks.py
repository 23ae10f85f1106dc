"""DDP, with real process groups that torch's launcher starts."""

import socket
import subprocess
import sys
import time

import h5py
import numpy as np
import psutil
import pytest

from tests.support.runs import SGD, WITH_DROPOUT, assert_same_run, assert_same_weights
from tests.support.waiting import wait_for
from workbench_core import InputError, RunFailed, open_run
from workbench_core.backend.engine.hardware import pick_device
from workbench_core.backend.engine.session import Session
from workbench_core.backend.training.ranks import ranks_on_gpus
from workbench_core.spec.catalog.trick_options import Ddp
from workbench_core.spec.experiment.user_code import trust

MLP = SGD | {"model.source": "mlp"}
FAILS_ON_RANK_1 = """\
import os
class Odd:
    def after_step(self, model, step):
        if step == 3 and os.environ["RANK"] == "1": raise ValueError("only here")
"""
LONG_RUN_STEPS = 120


def test_one_batch_accumulation_and_two_ranks_reach_the_same_weights(fit):
    one_batch = fit(MLP | {"train.batch_size": 64})
    accumulated = fit(MLP | {"train.batch_size": 16, "tricks.accumulation": True})
    ranks = fit(MLP | {"train.batch_size": 32, "tricks.ddp.ranks": 2, "tricks.histograms.every": 2})
    assert_same_weights(accumulated, one_batch, within=1e-5)
    assert_same_weights(ranks, one_batch, within=1e-5)
    np.testing.assert_allclose(ranks.curve("train/loss"), one_batch.curve("train/loss"), atol=1e-5)
    with h5py.File(ranks.path) as file:
        assert file["histograms/gradients/head/step"][:].tolist() == [1, 2, 4, 6, 8]
        for rank in (0, 1):
            assert file[f"ranks/{rank}/memory"][-1] > 0
            assert file[f"ranks/{rank}/samples_per_second"][-1] > 0


@pytest.mark.slow
def test_unequal_shards_neither_hang_nor_count_a_sample_twice(fit, tmp_path):
    """Each epoch's last step has one sample, and 1 of the 5 validation samples is mislabelled."""
    labels = np.arange(9) % 2
    rows = np.array([[-1.0, 1], [1, -1]], np.float32)[labels]
    np.savez(
        tmp_path / "few.npz", x_train=rows, y_train=labels, x_val=rows[:5], y_val=[0, 1, 0, 1, 1]
    )
    settings = MLP | {
        "data.source": tmp_path / "few.npz",
        "train.epochs": 8,
        "tricks.class_weights": True,
    }
    run = fit(
        settings | {"train.batch_size": 2, "tricks.accumulation.steps": 2, "tricks.ddp": True}
    )
    assert run.metrics["val/accuracy"] == 0.8
    assert run.tricks["ddp"]["evidence"]["exchanges_saved_by_no_sync"] == 8
    assert_same_weights(run, fit(settings | {"train.batch_size": 8}), within=1e-5)


@pytest.mark.slow
def test_sync_batch_norm_and_staged_thawing_equal_one_process(fit):
    settings = SGD | {
        "tricks.freeze": {"layers": ["conv1"], "thaw": {"conv1": 3}},
        "train.steps": 6,
    }
    run = fit(settings | {"tricks.ddp.sync_batch_norm": True, "tricks.checkpointing": True})
    assert_same_weights(run, fit(settings | {"train.batch_size": 64}), within=1e-4)


@pytest.mark.slow
def test_three_ranks_resume_exactly(fit):
    settings = {"model.nodes": WITH_DROPOUT, "tricks.ddp.ranks": 3}
    stopped = fit(settings, stop_at=2)
    Session(stopped.path).resume()
    assert_same_run(open_run(stopped.path), fit(settings))


@pytest.mark.slow
def test_an_error_on_one_rank_is_the_runs_error(fit, tmp_path):
    file = tmp_path / "odd.py"
    file.write_text(FAILS_ON_RANK_1)
    trust([file])
    with pytest.raises(RunFailed, match=r"Rank 1: .*ValueError at line 4: only here"):
        fit({"plugins": [file], "tricks.odd": True, "tricks.ddp": True})
    assert "only here" in open_run(tmp_path / "run-0.h5").error


@pytest.fixture
def long_run(cli, small_file, tmp_path):
    """A two-rank run that has taken some steps: its command, its path, and its processes."""
    out = tmp_path / "long_run.h5"
    settings = ("--set", "tricks.ddp=true", "--set", f"train.steps={LONG_RUN_STEPS}")
    command = cli("run", small_file, *settings, "--out", out)
    wait_for(lambda: out.exists() and open_run(out).steps > 2, 120)
    (launcher,) = psutil.Process(command.process.pid).children()
    ranks = sorted(launcher.children(), key=lambda process: process.environ()["RANK"])
    return command, out, {"launcher": launcher, "rank 0": ranks[0], "rank 1": ranks[1]}


def all_gone(processes):
    def gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(gone, processes.values()))


@pytest.mark.slow
@pytest.mark.parametrize("victim", ["rank 1", "rank 0"])
def test_a_killed_rank_ends_the_rest_and_the_run_resumes(long_run, cli, victim):
    command, out, processes = long_run
    processes[victim].kill()
    killed = time.monotonic()
    assert f"{victim.capitalize()} died (Killed)" in command.wait(1).err
    assert time.monotonic() - killed < 20 and all_gone(processes)
    cli("resume", out).wait()
    assert open_run(out).curve("train/loss")[0].tolist() == list(range(1, LONG_RUN_STEPS + 1))


@pytest.mark.slow
@pytest.mark.parametrize("victim", ["command", "launcher"])
def test_no_rank_outlives_what_started_it(long_run, victim):
    command, out, processes = long_run
    if victim == "command":
        command.process.kill()
    else:
        processes[victim].kill()
    wait_for(lambda: all_gone(processes), 30)
    assert open_run(out).status == "stopped"


@pytest.mark.slow
def test_torchrun_trains_across_two_nodes_with_one_writer(fit, small, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    nodes = []
    for node in range(2):
        folder = tmp_path / f"node{node}"
        folder.mkdir()
        (folder / "e.toml").write_text(small.with_values(MLP).to_toml())
        launcher = f"--nnodes 2 --node-rank {node} --master-addr 127.0.0.1 --master-port {port}"
        command = (
            f"-m torch.distributed.run {launcher} -m workbench_core run e.toml --set seed=1 "
            "--out r.h5"
        )
        nodes.append(subprocess.Popen([sys.executable, *command.split()], cwd=folder))
    assert [node.wait(150) for node in nodes] == [0, 0]
    assert [path.name for path in (tmp_path / "node1").iterdir()] == ["e.toml"]
    run = open_run(tmp_path / "node0" / "r.h5")
    assert run.tricks["ddp"]["effective"] and run.tricks["ddp"]["evidence"]["ranks"] == 2
    assert_same_weights(run, fit(MLP | {"seed": 1, "train.batch_size": 64}), within=1e-5)


def test_more_nccl_ranks_than_gpus_are_refused():
    assert ranks_on_gpus(Ddp(), 4) == 4
    with pytest.raises(InputError, match="3 ranks, 2 GPUs"):
        ranks_on_gpus(Ddp(ranks=3), 2)


def test_a_gpu_is_chosen_by_name():
    devices = {"cuda:0": "NVIDIA T4", "cuda:1": "NVIDIA A100 80GB", "cpu": "AMD EPYC"}
    assert pick_device("a100", devices) == "cuda:1"
    assert pick_device("auto", devices) == "cuda:0"
    assert pick_device("cuda:1", devices) == "cuda:1"
    with pytest.raises(InputError, match=r"cuda:0 \(NVIDIA T4\)"):
        pick_device("EPYC", devices)
