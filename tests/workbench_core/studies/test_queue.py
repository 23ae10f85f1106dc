from pathlib import Path

import psutil
import pytest

from tests.support.runs import assert_same_run
from tests.support.waiting import wait_for
from workbench_core import InputError, open_run
from workbench_core.studies.jobs import JobFolder
from workbench_core.studies.sweep import parse_space, plan_sweep, suggest


def runners(folder):
    """Found by the test's own folder in their command line."""
    return [
        p for p in psutil.process_iter(["cmdline"]) if str(folder.path) in (p.info["cmdline"] or ())
    ]


@pytest.fixture
def folder():
    yield (folder := JobFolder())
    folder.pause(True)
    wait_for(lambda: not runners(folder), 60)


def test_spaces():
    lines = ["a=0.1, 1e-3", "b=sgd,adam", "c=1e-4..1e-1:log", "d=2..8", "e={steps=2},false"]
    assert parse_space(lines) == {
        "a": [0.1, 0.001],
        "b": ["sgd", "adam"],
        "c": {"low": 1e-4, "high": 0.1, "log": True},
        "d": {"low": 2, "high": 8, "log": False},
        "e": [{"steps": 2}, False],
    }


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ("train.lr=0.1,fast", "must be a number"),
        ("train.lr=0..1", "belongs in a search"),
        ("lr", "not KEY=VALUES"),
    ],
)
def test_a_bad_value_is_refused_before_anything_is_queued(small, grid, message):
    with pytest.raises(InputError, match=message):
        plan_sweep(small, ["cpu"], grid=parse_space([grid]))


@pytest.mark.slow
def test_the_queue_outlives_its_command_and_survives_a_kill(cli, fit, folder, small_file):
    rows = cli(
        "sweep",
        small_file,
        "--set",
        "train.steps=250",
        "--grid",
        "train.lr=0.01,0.002",
        "--detach",
        "--json",
    ).json()
    first = folder.read(rows[0]["id"])
    wait_for(lambda: list(folder.path.parent.glob("*.h5")) and open_run(first.out).steps, 120)
    assert [folder.state(job) for job in folder.jobs()] == ["running", "waiting"]
    (runner,) = runners(folder)
    for process in (runner, *runner.children()):
        process.kill()
    wait_for(lambda: open_run(first.out).status == "interrupted", 10)
    rows = cli("queue", "wait", "--json").json()
    assert [row["state"] for row in rows] == ["finished"] * 2
    assert_same_run(open_run(rows[0]["run"]), fit({"train.steps": 250, "train.lr": 0.01}))
    assert cli("queue", "clear", "--json").json() == [] and open_run(first.out).steps == 250


@pytest.mark.slow
def test_a_search_goes_through_submitit_and_a_failure_is_named(cli, folder, small_file):
    arguments = (
        "--search",
        "train.lr=1e-4..1e-2:log",
        "--trials",
        1,
        "--grid",
        "data.image_size=28,1",
    )
    done = cli("sweep", small_file, *arguments, "--cluster", "local", "--json").wait(1)
    good, bad = folder.jobs()
    assert good.outcome == "finished" and 1e-4 <= open_run(good.out).experiment.train.lr <= 1e-2
    assert bad.outcome == "failed" and "cannot take" in done.out


def test_a_search_learns_from_the_finished_runs(fit, small):
    jobs = plan_sweep(
        small,
        ["cpu"],
        search=parse_space(["train.lr=1e-9..1e-2:log", "train.optimizer=adam,adamw"]),
        trials=14,
    )
    for job in jobs:
        job.values |= suggest(job, jobs)
        job.out, job.outcome = str(fit(job.values | {"model.source": "mlp"}).path), "finished"
    rates = [job.values["train.lr"] for job in jobs]
    assert len(set(rates)) == 14 and sorted(rates[7:])[3] > 5e-5


@pytest.mark.slow
def test_a_job_cancelled_before_its_run_exists_stops(cli, folder, small_file):
    (row,) = cli("sweep", small_file, "--set", "train.steps=1000000", "--detach", "--json").json()
    wait_for(lambda: folder.state(folder.read(row["id"])) == "running", 60)
    cli("queue", "cancel").wait()
    assert [row["state"] for row in cli("queue", "wait", "--json").json()] == ["stopped"]


def test_whole_ends_of_a_range_do_not_make_a_fraction_whole(small):
    space = parse_space(["train.weight_decay=0..1", "train.batch_size=8..32"])
    (job,) = plan_sweep(small, ["cpu"], search=space, trials=1)
    values = suggest(job, [])
    assert 0 < values["train.weight_decay"] < 1 and isinstance(values["train.batch_size"], int)


def test_a_key_is_varied_once(small):
    with pytest.raises(InputError, match="seed is varied twice"):
        plan_sweep(small, ["cpu"], seeds=2, grid=parse_space(["seed=1,2"]))


@pytest.mark.slow
def test_a_live_run_is_steered_from_the_command_line(cli, folder, small_file):
    cli("sweep", small_file, "--set", "train.steps=1000000", "--detach").wait()
    out = Path(folder.jobs()[0].out)
    wait_for(lambda: out.exists() and open_run(out).steps, 120)
    cli("steer", out, "lr=0.0005").wait()
    wait_for(lambda: open_run(out).experiment.changes, 60)
    cli("steer", out, "stop").wait()
    cli("queue", "wait").wait()
    run = open_run(out)
    assert run.status == "stopped" and run.experiment.after(1).train.lr == 0.0005
