import numpy as np
import pytest

from tests.support.runs import SGD, WITH_DROPOUT, assert_same_run, assert_same_weights
from workbench_core import open_run
from workbench_core.backend.engine.session import Session
from workbench_core.store.commands import rate_command, send_command
from workbench_core.studies.branch import make_branch

BUSY = {
    "model.nodes": WITH_DROPOUT,
    "data.augment": ["flip"],
    "tricks": {"schedule": True, "ema": {"decay": 0.5}, "mixup": True},
}


@pytest.fixture
def branch(tmp_path):
    def branch(parent, step, values=None):
        out = tmp_path / f"branch-{len(list(tmp_path.glob('branch-*.h5')))}.h5"
        make_branch(parent.path, step, values or {}, out)
        Session(out).resume()
        return open_run(out)

    return branch


@pytest.mark.parametrize("kept", [1, 5])
def test_with_no_change_it_ends_like_its_parent_from_any_step(fit, branch, kept):
    parent = fit(BUSY | {"train.checkpoint_seconds": 0, "train.keep_checkpoints": kept})
    for step in (0, 1, 7, 11, 13, 14):
        assert_same_run(branch(parent, step), parent)


def test_a_change_takes_effect_after_its_step_and_the_branch_reproduces(fit, branch):
    parent = fit(BUSY)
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
    path, orders = (
        tmp_path / "live.h5",
        {1: [rate_command(5e-05), "step"], 2: [rate_command(0.02), "continue"]},
    )

    def watch(records):
        progress = getattr(records[-1], "value", None)
        if isinstance(progress, dict) and progress.get("activity") == "paused":
            for command in orders.pop(progress["step"], ()):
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
def test_two_ranks_branch_too(fit, branch):
    parent = fit(BUSY | {"tricks.ddp": True})
    assert_same_run(branch(parent, 3), parent)
    assert (
        branch(parent, 3, {"tricks.schedule": False}).curve("train/lr")[1][3:].tolist()
        == [0.001] * 5
    )
