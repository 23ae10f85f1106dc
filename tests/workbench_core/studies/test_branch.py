"""Branches, and changes part-way through a run."""

import numpy as np
import pytest

from tests.support.runs import SGD, WITH_DROPOUT, assert_same_run, assert_same_weights
from workbench_core import open_run
from workbench_core.backend.engine.session import Session
from workbench_core.store.commands import rate_command, send_command
from workbench_core.studies.branch import make_branch

# Dropout, augmentation and these tricks all have state that a branch must restore.
STATEFUL = {
    "model.nodes": WITH_DROPOUT,
    "data.augment": ["flip"],
    "tricks": {"schedule": True, "ema": {"decay": 0.5}, "mixup": True},
}


@pytest.fixture
def branch(tmp_path):
    """Branches a run, and trains the branch to its end in this process."""

    def branch(parent, step, values=None):
        out = tmp_path / f"branch-{len(list(tmp_path.glob('branch-*.h5')))}.h5"
        make_branch(parent.path, step, values or {}, out)
        Session(out).resume()
        return open_run(out)

    return branch


@pytest.mark.slow
@pytest.mark.parametrize("kept", [1, 5])
def test_a_branch_without_changes_ends_like_its_parent(fit, branch, kept):
    parent = fit(STATEFUL | {"train.checkpoint_seconds": 0, "train.keep_checkpoints": kept})
    for step in (0, 1, 7, 11, 13, 14):
        assert_same_run(branch(parent, step), parent)


def test_a_change_takes_effect_after_its_step_and_the_branch_reproduces(fit, branch):
    parent = fit(STATEFUL)
    changed = branch(
        parent, 5, {"train.lr": 0.004, "tricks.clipping.limit": 0.1, "tricks.no_decay": True}
    )
    ratio = changed.curve("train/lr")[1] / parent.curve("train/lr")[1]
    np.testing.assert_allclose(ratio, [1] * 5 + [4] * 9)
    same = changed.curve("train/loss")[1] == parent.curve("train/loss")[1]
    assert same.tolist() == [True] * 6 + [False] * 8
    assert changed.tricks["clipping"]["evidence"]["steps"] == 9
    assert_same_run(fit(base=changed.experiment), changed)
    assert_same_run(branch(changed, 3), changed)
    stopped = fit(base=changed.experiment, stop_at=5)
    Session(stopped.path).resume()
    assert_same_run(open_run(stopped.path), changed)


def test_the_optimizer_keeps_its_moments_when_its_groups_change(fit, branch):
    parent = fit({"train.weight_decay": 1e-30})
    assert_same_weights(branch(parent, 6, {"tricks.no_decay": True}), parent)


def test_a_finished_run_is_extended_and_a_batch_is_split_midway(fit, branch):
    settings = SGD | {"model.source": "mlp"}
    longer = branch(fit(settings), 14, {"train.epochs": 3})
    assert_same_run(longer, fit(settings | {"train.epochs": 3}))
    split = branch(longer, 3, {"train.batch_size": 8, "tricks.accumulation.steps": 4})
    assert_same_weights(split, longer, within=1e-5)
    assert branch(fit(settings), 3, {"train.batch_size": 100}).steps == 3 + 2 + 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--at", "15"], "from 0 to 14"),
        (["--at", "3", "--set", "seed=1"], "seed cannot change"),
        (["--at", "3", "--set", "model.source=mlp"], "model cannot change"),
        (["--at", "3", "--set", 'tricks.freeze.layers=["nope"]'], "no such layer"),
    ],
)
def test_what_cannot_be_branched_leaves_no_file(fit, cli, tmp_path, arguments, message):
    assert message in cli("branch", fit().path, *arguments, "--out", tmp_path / "b.h5").wait(2).err
    assert not list(tmp_path.glob("b.h5*"))


def test_a_rate_changed_while_paused_is_recorded_and_reproduces(fit, small, cli, tmp_path):
    path = tmp_path / "live.h5"
    commands_at_step = {1: [rate_command(5e-05), "step"], 2: [rate_command(0.02), "continue"]}

    def watch(records):
        progress = getattr(records[-1], "value", None)
        if isinstance(progress, dict) and progress.get("activity") == "paused":
            for command in commands_at_step.pop(progress["step"], ()):
                send_command(path, command)

    Session(path, watch=watch, single_step=True).start(
        small.with_values({"model.nodes": WITH_DROPOUT})
    )
    run = open_run(path)
    assert run.curve("train/lr")[1].tolist() == [0.001, 5e-05] + [0.02] * 12
    assert_same_run(fit(base=run.experiment), run)
    cli("branch", path, "--at", 1, "--out", tmp_path / "again.h5").wait()
    assert_same_run(open_run(tmp_path / "again.h5"), run)


@pytest.mark.slow
def test_a_distributed_run_can_be_branched(fit, branch):
    parent = fit(STATEFUL | {"tricks.ddp": True})
    assert_same_run(branch(parent, 3), parent)
    _, rates = branch(parent, 3, {"tricks.schedule": False}).curve("train/lr")
    assert rates[3:].tolist() == [0.001] * 5
