"""Two ranks train on two stand-in GPUs. Gloo carries what NCCL would."""

import os
import sys
from unittest.mock import patch

import pytest
from torch import distributed

from tests.support.commands import Call
from tests.support.stand_in import stand_in
from workbench_core import Experiment, open_run
from workbench_core.backend.engine.session import Session


def train_as_a_rank(path, table, rank):
    """Sets what torchrun would, since the engine's own ranks would start without a stand-in."""
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE="2", GLOO_SOCKET_IFNAME="lo")
    os.environ.update(MASTER_ADDR="127.0.0.1")
    store = distributed.FileStore(str(path.with_name("store")), 2)
    with (
        stand_in() as gpu,
        patch.object(distributed, "is_nccl_available", lambda: False),
        patch.object(distributed, "rendezvous", lambda url: iter([(store, rank, 2)])),
    ):
        Session(path).start(Experiment.from_table(table))
        assert gpu.thread.device == rank
    cost = gpu.step_cost()
    assert not cost.waits, cost
    assert cost.operations.total() <= 105, cost


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it names Linux's loopback interface")
def test_a_step_on_two_ranks_never_waits(experiment_for, tmp_path):
    settings = {"train.device": "cuda", "train.steps": 4, "train.batch_size": 4}
    settings |= {"tricks.ddp": True, "tricks.ema": True, "train.threads": 1}
    table = experiment_for("classification").with_values(settings).to_table()
    ranks = [Call(train_as_a_rank, tmp_path / "run.h5", table, rank) for rank in range(2)]
    try:
        for rank in ranks:
            rank.wait()
    finally:
        for rank in ranks:
            rank.kill()
    run = open_run(tmp_path / "run.h5")
    assert run.status == "finished" and run.loader["on_device"]
    assert run.tricks["ddp"]["evidence"]["weights_equal_on_all_ranks"]
