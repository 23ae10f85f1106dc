"""Each arm that is timed has a process of its own."""

from collections import defaultdict
from itertools import groupby

import psutil
import pytest
import torch

from workbench_core.spec.experiment.user_code import trust
from workbench_core.studies.timing import time_pairs

WITNESS = """
import os
from dataclasses import dataclass

@dataclass
class Witness:
    arm: str = "a"

    def change_batch(self, inputs, targets, step):
        with open({log!r}, "a") as log:
            print(self.arm, os.getpid(), file=log)
        return inputs, targets
"""


def witnessed_arms(experiment, folder, names):
    """An arm for each name, and a function that lists the arm and the process of each step."""
    file, log = folder / "witness.py", folder / "steps.txt"
    file.write_text(WITNESS.format(log=str(log)))
    trust([file])
    arms = [experiment.with_values({"plugins": [file], "tricks.witness.arm": n}) for n in names]
    return arms, lambda: [tuple(line.split()) for line in log.read_text().splitlines()]


def test_arms_take_turns_in_processes_that_serve_no_other_arm(runner, table, tmp_path):
    (a, b, c), steps = witnessed_arms(table, tmp_path, "abc")
    time_pairs(runner, a, b, pairs=2, seconds=60)
    turns = [arm for arm, _ in groupby(arm for arm, _ in steps())]
    assert turns == ["a", "b", "a", "b", "a"]  # The first trials, and then a, b, b, a.

    time_pairs(runner, a, c, pairs=1, seconds=60)
    arms_of = defaultdict(set)
    for arm, pid in steps():
        arms_of[int(pid)].add(arm)
    assert sorted(map(sorted, arms_of.values())) == [["a"], ["b"], ["c"]]
    # On a GPU, each of them would hold memory.
    assert [arms for pid, arms in arms_of.items() if psutil.pid_exists(pid)] == [{"a"}, {"c"}]
    runner.whole_runs([], "Training")
    assert not any(map(psutil.pid_exists, arms_of))


@pytest.mark.gpu
def test_an_arm_that_waits_holds_no_tensors_on_the_gpu(runner, small):
    wide = [
        {"id": "conv", "op": "conv2d", "out_channels": 4096},
        {"id": "relu", "op": "relu"},
        {"id": "pool", "op": "global_avg_pool"},
        {"id": "flat", "op": "flatten"},
        {"id": "head", "op": "linear"},
    ]
    arm = small.with_values({"train.device": "cuda", "model.nodes": wide, "train.batch_size": 64})
    peak = runner.first_trial(arm).peak_bytes
    # The readings are close together, since other tests take and free memory on the same GPU.
    free_while_waiting, _ = torch.cuda.mem_get_info(0)
    runner.arms.release()
    free_afterwards, _ = torch.cuda.mem_get_info(0)
    assert peak > 1.3 * 2**30
    assert free_afterwards - free_while_waiting < peak  # What it does keep is a CUDA context.
