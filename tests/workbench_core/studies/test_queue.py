"""The queue's job files, its runners and its commands."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import pytest

from tests.support.fork_server import ROOT
from tests.support.runs import assert_same_run
from tests.support.sweeps import plan_of, planned_jobs, runners
from tests.support.waiting import wait_for
from workbench_core import open_run
from workbench_core.studies import queue
from workbench_core.studies.job_training import run_job
from workbench_core.studies.jobs import JobFolder

FIRST_RELEASE_QUEUE = Path(ROOT) / "tests" / "fixtures" / "format-1" / "queue"
MLP = ("--set=model.source=mlp", "--set=train.threads=1")


def states(rows):
    return [row["state"] for row in rows]


def test_a_job_of_the_first_release_opens_whole_and_runs(tmp_path, monkeypatch):
    folder = JobFolder(shutil.copytree(FIRST_RELEASE_QUEUE, tmp_path / "queue"))
    (file,) = folder.path.iterdir()
    (job,) = folder.jobs()
    stored = json.loads(file.read_text("utf-8"))
    assert {key: asdict(job)[key] for key in stored} == stored
    monkeypatch.chdir(tmp_path)  # The job's paths are relative.
    run_job(str(folder.path), job.id, "cpu")
    (row,) = queue.list_jobs(folder)
    assert (row.state, row.steps, row.error) == ("finished", 3, "")
    experiment = open_run("run.h5").experiment
    assert "mixup" in experiment.tricks
    assert 1e-4 <= experiment.train.lr <= 1e-2 and experiment.train.lr == row.values["train.lr"]
    assert experiment.train.batch_size in range(8, 17)


def test_a_damaged_job_file_hides_no_other_job(folder, mlp):
    folder.pause(True)
    jobs = planned_jobs(plan_of(seeds=3), mlp)
    queue.enqueue(folder, jobs)
    (folder.path / f"{jobs[0].id}.json").write_text('{"id": ')
    (folder.path / f"{jobs[1].id}.json").write_text("[]")
    assert folder.jobs() == jobs[2:]


def test_jobs_are_cancelled_retried_and_cleared(folder, mlp):
    folder.pause(True)
    cancelled, failed, finished = jobs = planned_jobs(plan_of(seeds=3), mlp)
    failed.outcome = "failed"
    failed.error = "It died."
    finished.outcome = "finished"
    queue.enqueue(folder, jobs)
    queue.cancel(folder, [cancelled.id])
    queue.retry(folder)
    queue.clear(folder)
    (row,) = queue.list_jobs(folder)
    assert (row.id, row.state, row.error) == (failed.id, "waiting", "")


@pytest.mark.slow
def test_the_queue_outlives_its_command_and_survives_a_kill(cli, fit, folder, mlp, small_file):
    arguments = [*MLP, "--set=train.steps=600", "--grid=train.lr=0.01,0.002", "--detach", "--json"]
    rows = cli("sweep", small_file, *arguments, "--confirm=0").json()
    out = Path(folder.read(rows[0]["id"]).out)
    wait_for(lambda: out.exists() and open_run(out).steps, 120)
    assert [folder.state(job) for job in folder.jobs()] == ["running", "waiting"]
    (runner,) = runners(folder)
    for process in (runner, *runner.children()):
        process.kill()
    wait_for(lambda: open_run(out).status == "interrupted", 10)
    assert states(cli("queue", "wait", "--json").json()) == ["finished", "finished"]
    assert_same_run(open_run(out), fit({"train.steps": 600, "train.lr": 0.01}, base=mlp))
    assert cli("queue", "clear", "--json").json() == []
    assert open_run(out).steps == 600


@pytest.mark.slow
def test_a_search_goes_through_submitit_and_a_failure_is_named(cli, folder, small_file):
    arguments = ["--search=train.lr=1e-4..1e-2:log", "--trials=1", "--grid=data.image_size=28,1"]
    command = cli(
        "sweep", small_file, *arguments, "--cluster", "local", "--confirm=0", "--json"
    ).wait(1)
    good, bad = folder.jobs()
    assert good.outcome == "finished" and 1e-4 <= open_run(good.out).experiment.train.lr <= 1e-2
    assert bad.outcome == "failed" and "cannot take" in command.out


@pytest.mark.slow
def test_a_job_that_is_cancelled_as_it_starts_stops(cli, folder, small_file):
    (row,) = cli("sweep", small_file, "--set=train.steps=1000000", "--detach", "--json").json()
    wait_for(lambda: folder.state(folder.read(row["id"])) == "running", 60)
    cli("queue", "cancel").wait()
    assert states(cli("queue", "wait", "--json").json()) == ["stopped"]


@pytest.mark.slow
def test_a_live_run_is_steered_from_the_command_line(cli, folder, small_file):
    cli("sweep", small_file, *MLP, "--set=train.steps=1000000", "--detach").wait()
    out = Path(folder.jobs()[0].out)
    wait_for(lambda: out.exists() and open_run(out).steps, 120)
    cli("steer", out, "lr=0.0005").wait()
    wait_for(lambda: open_run(out).experiment.changes, 60)
    cli("steer", out, "stop").wait()
    cli("queue", "wait").wait()
    run = open_run(out)
    assert run.status == "stopped" and run.experiment.after(1).train.lr == 0.0005
