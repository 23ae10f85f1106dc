"""Runs on a real SSH server. Its fixture also fails a test that leaves a process on the host."""

import signal

import numpy as np
import pytest

import workbench_core as tb
from tests.support.runs import assert_same_run
from tests.support.waiting import steps_of, wait_for
from workbench_core import InputError, RunFailed, open_run
from workbench_core.backend.engine.session import Session
from workbench_core.client.hosts.connection import Connection
from workbench_core.client.hosts.packets import Follow, News
from workbench_core.client.hosts.worker import HostWorker, forget_host
from workbench_core.client.library import Library
from workbench_core.store.commands import send_command
from workbench_core.store.follower import Follower
from workbench_core.store.live_folder import LiveFolder
from workbench_core.store.run import read_contents
from workbench_core.store.ticket import host_of, read_ticket, runs_on_hosts


def commands_of(path):
    events = read_contents(path).tables["events"]
    return [text.decode() for text in events["text"][events["kind"] == b"command"]]


def assert_same_records(first, second):
    """Compares the curves and the histograms."""
    ours, theirs = read_contents(first).tables, read_contents(second).tables
    names = [name for name in theirs if name.startswith(("metrics", "histograms"))]
    assert any(name.startswith("histograms") for name in names)
    for name in names:
        for column, values in theirs[name].columns().items():
            np.testing.assert_array_equal(ours[name][column], values, err_msg=name)


def test_a_run_that_is_cut_three_times_ends_like_a_local_one(sshd, begin_paused, fit, tiny):
    remote = begin_paused(tiny)
    follower = Follower(remote.path)
    seen = follower.poll()
    for step in (3, 5, 7):
        send_command(remote.path, "step")  # This one may be on its way at the cut.
        with sshd.down():
            remote.wait_until_connected(False)
            send_command(remote.path, "step")
        remote.wait_until_connected(True)
        remote.wait_until_paused_at(step)
        seen += follower.poll()
    local = fit(base=tiny)

    losses = [each.columns for each in seen if getattr(each, "table", "") == "metrics/train/loss"]
    steps, values = local.curve("train/loss")
    np.testing.assert_array_equal(np.concatenate([each["step"] for each in losses]), steps[:7])
    np.testing.assert_array_equal(np.concatenate([each["value"] for each in losses]), values[:7])
    live = read_contents(remote.path)
    assert live.under("histograms") and live.under("memory")

    send_command(remote.path, "continue")
    remote.worker.follow_to_end()
    run = open_run(remote.path)
    assert_same_run(run, local)
    assert_same_records(remote.path, local.path)
    assert run.experiment == tiny
    assert commands_of(remote.path) == ["step"] * 6 + ["continue"]
    assert sshd.jobs() == [] and not LiveFolder(remote.path).path.exists()


@pytest.mark.slow
def test_a_run_goes_on_while_the_laptop_is_shut(sshd, begin_paused, fit, tiny, on_host, tmp_path):
    remote = begin_paused(on_host, "behind-jump")
    path = remote.path
    with pytest.raises(InputError, match="following"):
        HostWorker.attach(path).follow_to_end()
    remote.worker.shut_down()
    assert open_run(path).status == Library(tmp_path).list()[0].status == "detached"
    assert runs_on_hosts(tmp_path) == [path] and host_of(path) == "behind-jump"
    with pytest.raises(InputError, match="trickbench attach"):
        Session(path).resume()
    with pytest.raises(InputError, match="trickbench attach"):
        HostWorker("lab").train_to_end(path, None)

    # A command that is sent again, because its reply was lost, acts once.
    job = read_ticket(path).job
    call = Follow(job=job, session=None, offset=0, commands=[("a" * 16, "step")], stop=False)
    connection = Connection("lab")
    connection.call(call, News)
    connection.call(call, News)
    connection.close()
    remote.worker = HostWorker.attach(path)
    remote.wait_until_paused_at(2)
    remote.worker.shut_down()

    (on_the_host,) = sshd.home.glob("runs/*/*/remote.h5")
    send_command(on_the_host, "continue")
    wait_for(lambda: not sshd.processes())
    assert open_run(on_the_host).status == "finished" and steps_of(path) == 2
    assert_same_run(tb.resume(path, progress=False), fit(base=tiny))
    assert commands_of(path) == ["step", "continue"]
    assert sshd.jobs() == [] and host_of(path) is None


@pytest.mark.slow
def test_a_run_moves_between_the_machines(sshd, begin_paused, fit, tiny, cli, tmp_path):
    remote = begin_paused(tiny)
    cli("steer", remote.path, "stop").wait()
    remote.worker.follow_to_end()
    assert (remote.worker.status, steps_of(remote.path)) == ("stopped", 1)
    local = fit(base=tiny)
    Session(remote.path).resume()
    assert_same_run(open_run(remote.path), local)

    stopped = fit(base=tiny, stop_at=4).path
    cli("resume", stopped, "--on", "lab").wait()
    assert_same_run(open_run(stopped), local)
    assert open_run(stopped).experiment == tiny

    change = ["--at", 5, "--set", "train.lr=0.01"]
    cli("branch", local.path, *change, "--on", "lab", "--out", tmp_path / "there.h5").wait()
    cli("branch", local.path, *change, "--out", tmp_path / "here.h5").wait()
    assert_same_run(open_run(tmp_path / "there.h5"), open_run(tmp_path / "here.h5"))
    assert sshd.jobs() == []


@pytest.mark.slow
def test_a_closed_terminal_leaves_the_run_and_ctrl_c_stops_it(sshd, cli, on_host, tmp_path):
    file, path = tmp_path / "long.toml", tmp_path / "long.h5"
    file.write_text(on_host.with_values({"train.epochs": 10_000}).to_toml())
    command = cli("run", file, "--on", "lab", "--out", path)
    wait_for(lambda: steps_of(path) > 0)
    cli("steer", path, "pause").wait()
    wait_for(lambda: read_contents(path).facts["progress"]["activity"] == "paused")
    command.process.send_signal(signal.SIGTERM)
    assert f"trickbench attach {path}" in command.wait(130).err
    assert "trickbench attach" in cli("steer", path, "stop").wait(2).err

    command = cli("attach", path)
    wait_for(lambda: open_run(path).status == "running")
    command.process.send_signal(signal.SIGINT)
    assert f"trickbench resume {path} --on lab" in command.wait(130).err
    assert commands_of(path) == ["pause", "stop"]
    assert open_run(path).status == "stopped" and sshd.jobs() == []


@pytest.mark.slow
def test_a_run_whose_host_was_restarted_comes_home_and_resumes(sshd, begin_paused, fit, tiny):
    remote = begin_paused(tiny)
    with sshd.down():
        for process in sshd.processes():
            process.kill()
    with pytest.raises(RunFailed, match="ended without warning"):
        remote.worker.follow_to_end()
    assert open_run(remote.path).status == "interrupted" and sshd.jobs() == []
    Session(remote.path).resume()
    assert_same_run(open_run(remote.path), fit(base=tiny))


@pytest.mark.slow
def test_a_run_outlasts_a_full_disk_and_an_unwritable_folder_at_home(sshd, cli, on_host, tmp_path):
    file, path = tmp_path / "a.toml", tmp_path / "a.h5"
    file.write_text(on_host.with_values({"tricks.tensorboard.folder": f"{file}/board"}).to_toml())
    error = cli("run", file, "--on", "lab", "--out", path, file_limit=4000).wait(2).err
    assert "the disk is full" in error and f"trickbench attach {path}" in error

    HostWorker.attach(path).follow_to_end()
    run, beside_run = open_run(path), tmp_path / "a.output-0"
    assert run.status == "finished" and str(beside_run) in run.warnings[-1]
    assert list(beside_run.glob("a/events.*")) and sshd.jobs() == []


@pytest.mark.slow
def test_a_host_that_is_gone_can_be_forgotten(sshd, begin_paused, on_host):
    remote = begin_paused(on_host)
    remote.worker.shut_down()
    with sshd.down():
        for process in sshd.processes():
            process.kill()
        with pytest.raises(InputError, match=r"Cannot reach lab.*still on lab"):
            HostWorker.attach(remote.path).follow_to_end()
    forget_host(remote.path)
    assert (open_run(remote.path).status, steps_of(remote.path)) == ("interrupted", 1)


@pytest.mark.slow
def test_a_run_that_the_host_refuses_leaves_nothing(sshd, on_host, tmp_path):
    with pytest.raises(InputError, match="On lab: The device 'cuda:7' is not on") as refusal:
        tb.train(on_host, {"train.device": "cuda:7"}, on="lab", out=tmp_path / "a.h5")
    assert refusal.value.key == "train.device"
    assert sshd.jobs() == [] and list(tmp_path.glob("a.h5*")) == []


@pytest.mark.slow
def test_a_run_that_fails_on_the_host_comes_home(sshd, on_host, tmp_path):
    diverging = {"train.optimizer": "sgd", "train.lr": 1e30}
    with pytest.raises(RunFailed, match="On lab: ") as failure:
        tb.train(on_host, diverging, on="lab", out=tmp_path / "a.h5", progress=False)
    run = open_run(tmp_path / "a.h5")
    assert run.status == "failed" and run.error in str(failure.value) and sshd.jobs() == []


@pytest.mark.slow
@pytest.mark.cold_start
def test_a_job_outlives_the_sshd_session_that_started_it(sshd, begin_paused, fit, tiny, on_host):
    remote = begin_paused(on_host)
    send_command(remote.path, "continue")
    sshd.cut()
    remote.worker.follow_to_end()
    assert_same_run(open_run(remote.path), fit(base=tiny))
