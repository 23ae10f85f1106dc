"""A run survives kills, signals and full disks. These tests use real processes."""

import os
import random
import shutil
import signal
import subprocess
import sys
import time
from functools import partial

import h5py
import psutil
import pytest

from tests.support.runs import WITH_DROPOUT, assert_same_run
from tests.support.waiting import steps_of, wait_for
from workbench_core import open_run
from workbench_core.store.commands import send_command
from workbench_core.store.contents import RunContents
from workbench_core.store.follower import Follower

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
SLOW = pytest.mark.slow
ENDLESS = ("--set", "train.epochs=100000")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.h5"


def read_dataset(name, item):
    if isinstance(item, h5py.Dataset):
        assert item[...].shape == item.shape


def has_reached(path, step):
    return steps_of(path) >= step


def kill_at_a_random_moment(command, path, last_step, randomness):
    """Returns the status that the run has afterwards. Its file must be readable throughout."""
    step = randomness.randrange(max(steps_of(path), 0), last_step + 1)
    wait_for(partial(has_reached, path, step))
    time.sleep(randomness.uniform(0, 0.05))
    command.kill()
    with h5py.File(path) as file:
        file.visititems(read_dataset)
    return open_run(path).status


@pytest.mark.parametrize(
    ("runs", "steps"),
    [(2, 50), pytest.param(4, 80, marks=SLOW), pytest.param(50, 150, marks=pytest.mark.exhaustive)],
)
@pytest.mark.timeout(1200)
def test_runs_killed_at_random_moments_resume_to_the_same_result(
    cli, small, fit, tmp_path, runs, steps
):
    """Each run is killed while it trains or saves, and every other one again while it resumes."""
    tricks = ("histograms", "channels_last", "fused_optimizer", "schedule")
    experiment = small.with_values(
        {"model.nodes": WITH_DROPOUT, "train.steps": steps, "train.checkpoint_seconds": 0.03}
        | {"train.threads": 2}
        | {f"tricks.{name}": True for name in tricks}
    )
    file = tmp_path / "experiment.toml"
    file.write_text(experiment.to_toml())
    uninterrupted = fit({"train.checkpoint_seconds": "auto"}, base=experiment)
    randomness = random.Random(0)
    statuses = []
    for number in range(runs):
        path = tmp_path / f"killed-{number}.h5"
        command = cli("run", file, "--out", path)
        statuses.append(kill_at_a_random_moment(command, path, steps, randomness))
        if number % 2 == 1:
            statuses.append(kill_at_a_random_moment(cli("resume", path), path, steps, randomness))
        cli("resume", path).wait()
        assert_same_run(open_run(path), uninterrupted)
        assert list(tmp_path.glob(f"{path.name}*")) == [path]
    assert set(statuses) <= {"interrupted", "finished"}
    assert statuses.count("interrupted") >= runs / 2


def test_a_kill_keeps_every_record_that_a_viewer_has_seen(cli, small_file, out):
    command = cli("run", small_file, *ENDLESS, "--out", out)
    wait_for(lambda: steps_of(out) > 20)
    seen = open_run(out)
    command.kill()
    after = open_run(out)
    assert (seen.status, after.status) == ("running", "interrupted")
    assert len(after.curve("train/loss")[0]) >= seen.steps


@pytest.mark.parametrize("name", ["SIGINT", pytest.param("SIGTERM", marks=SLOW)])
def test_a_signal_saves_a_checkpoint_and_exits(cli, small_file, out, name):
    command = cli("run", small_file, *ENDLESS, "--out", out)
    wait_for(lambda: steps_of(out) > 0)
    os.kill(command.process.pid, getattr(signal, name))
    assert "trickbench resume" in command.wait(130).err
    run = open_run(out)
    assert run.status == "stopped" and run.weights()["norm1.num_batches_tracked"] == run.steps


def test_any_viewer_can_pause_step_and_stop_and_a_second_writer_is_refused(cli, small_file, out):
    command = cli("run", small_file, *ENDLESS, "--out", out)
    wait_for(lambda: steps_of(out) > 0)
    follower, contents = Follower(out), RunContents()

    def paused_at():
        contents.add(follower.poll())
        progress = contents.facts["progress"]
        return progress["step"] if progress["activity"] == "paused" else None

    assert send_command(out, "pause")
    step = wait_for(paused_at)
    assert "already exists" in cli("run", small_file, "--out", out).wait(2).err
    assert "another process" in cli("resume", out).wait(2).err
    assert paused_at() == step
    send_command(out, "step")
    wait_for(lambda: paused_at() == step + 1)
    send_command(out, "stop")
    command.wait(130)
    contents.add(follower.poll())
    assert contents.tables["metrics/train/loss"]["step"].tolist() == list(range(1, step + 2))
    assert contents.events("command") == ["pause", "step", "stop"]
    assert not follower.live and not send_command(out, "continue")


@SLOW
def test_a_worker_saves_and_exits_when_its_parent_is_killed(small_file, out, tmp_path):
    script = tmp_path / "train.py"
    script.write_text(
        "import sys, workbench_core as tb;"
        "tb.train(sys.argv[1], {'train.epochs': 10**5}, out=sys.argv[2])"
    )
    with subprocess.Popen([sys.executable, script, small_file, out]) as parent:
        try:
            wait_for(lambda: steps_of(out) > 0)
            (worker,) = psutil.Process(parent.pid).children()
        finally:
            parent.kill()
    wait_for(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
    assert open_run(out).status == "stopped"


@pytest.mark.parametrize(
    "limit", [400_000, pytest.param(100_000, marks=SLOW), pytest.param(800_000, marks=SLOW)]
)
def test_a_file_size_limit_loses_nothing(cli, small_file, out, fit, limit):
    """The limits are reached at different checkpoints, and while the file is finished."""
    assert "disk is full" in cli("run", small_file, "--out", out, file_limit=limit).wait(1).err
    assert open_run(out).status in ("failed", "interrupted")
    cli("resume", out).wait()
    assert_same_run(open_run(out), fit())


@pytest.fixture
def tiny_disk(tmp_path):
    """A real file system of 2 MB, and a function that mounts it again with other options."""
    folder = tmp_path / "disk"
    folder.mkdir()

    def mount(options):
        command = ["mount", "-t", "tmpfs", "-o", options, "tmpfs", folder]
        return subprocess.run(command, capture_output=True).returncode == 0

    if not shutil.which("mount") or not mount("size=2m"):
        pytest.skip("needs the right to mount")
    yield folder, mount
    subprocess.run(["umount", folder], check=True)


@SLOW
def test_a_full_disk_stops_the_run_and_it_resumes_once_there_is_room(
    cli, small_file, tiny_disk, fit
):
    folder, mount = tiny_disk
    settings = ("--set", "train.checkpoint_seconds=0")
    assert "disk is full" in cli("run", small_file, *settings, "--out", folder / "a.h5").wait(1).err
    run = open_run(folder / "a.h5")
    assert run.status == "failed" and "disk is full" in run.error and run.steps > 0
    assert mount("remount,size=20m")
    cli("resume", run.path).wait()
    assert_same_run(open_run(run.path), fit())


@SLOW
def test_a_read_only_folder_is_named_and_its_runs_still_open(cli, small_file, tiny_disk, fit):
    folder, mount = tiny_disk
    shutil.copy(fit(stop_at=2).path, folder / "old.h5")
    assert mount("remount,ro")
    assert "read-only" in cli("run", small_file, "--out", folder / "a.h5").wait(2).err
    assert "read-only" in cli("resume", folder / "old.h5").wait(2).err
    assert cli("show", folder / "old.h5", "--json").json()["steps"] == 2


@SLOW
def test_a_run_stops_cleanly_when_its_loader_workers_get_the_signal_too(cli, small_file, out):
    command = cli("run", small_file, *ENDLESS, "--set", "data.loader=dataloader", "--out", out)
    wait_for(lambda: steps_of(out) > 15)
    job = psutil.Process(command.process.pid)
    for process in [*job.children(), job]:
        process.terminate()
    command.wait(130)
    assert open_run(out).status == "stopped"


def test_a_new_run_keeps_the_records_of_a_killed_one_that_was_renamed(cli, small_file, out):
    command = cli("run", small_file, *ENDLESS, "--out", out)
    wait_for(lambda: steps_of(out) > 0)
    command.kill()
    steps = steps_of(out)
    old = out.rename(out.with_name("old.h5"))
    assert ".live folder" in open_run(old).warnings[0]
    cli("run", small_file, "--out", out).wait()
    (aside,) = out.parent.glob("out.h5.live.*")
    assert str(aside) in open_run(out).warnings[0]
    aside.rename(old.with_name("old.h5.live"))
    assert steps_of(old) == steps
