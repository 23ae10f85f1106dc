"""A cluster's job at its time limit: with the real signal, and on a real SLURM."""

import os
import signal
import sys
from pathlib import Path

import psutil
import pytest

from tests.support.runs import assert_same_run, sessions
from tests.support.slurm import one_node_cluster, slurm
from tests.support.sweeps import plan_of, planned_jobs
from tests.support.waiting import wait_for
from workbench_core import open_run
from workbench_core.backend.engine.interrupts import StopRequest, stop_on_signals
from workbench_core.spec.experiment import user_code
from workbench_core.spec.protocol.sweeps import Cluster
from workbench_core.studies import cluster, queue
from workbench_core.studies.conduct import conduct
from workbench_core.studies.saved.question import Question

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")

SLOW_AT_FIRST = """
import os
import time


class Slow:
    def before_update(self, model, step):
        if "SUBMITIT_FOLDER" in os.environ and not os.path.exists({hurry!r}):
            time.sleep(0.1)
        return {{"step": step}}
"""


@pytest.fixture
def lasting(tmp_path, tiny):
    """On a cluster it takes 100 s, or next to nothing once the file `hurry` exists."""
    plugin = tmp_path / "slow.py"
    plugin.write_text(SLOW_AT_FIRST.format(hurry=str(tmp_path / "hurry")))
    user_code.trust([plugin])
    return tiny.with_values({"plugins": [str(plugin)], "tricks.slow": True, "train.steps": 1000})


def wait_for_steps(job):
    wait_for(lambda: Path(job.out).exists() and open_run(job.out).steps, 120)


@pytest.mark.parametrize("name", ["SIGUSR1", "SIGUSR2"])
def test_a_schedulers_warning_asks_a_run_to_stop(name):
    request = StopRequest()
    with stop_on_signals(request):
        signal.raise_signal(signal.Signals[name])
    assert request.reason == name


@pytest.mark.slow
def test_the_time_limits_signal_saves_and_requeues_a_job(fit, folder, lasting, tmp_path):
    experiment = lasting.with_values({"train.steps": 200})
    (job,) = planned_jobs(plan_of(), experiment)
    earlier = set(psutil.Process().children())
    queue.enqueue(folder, [job], Cluster("local"))
    wait_for_steps(job)
    (controller,) = set(psutil.Process().children()) - earlier
    for process in controller.children(recursive=True):  # As SLURM does.
        process.send_signal(signal.SIGUSR2)
    wait_for(lambda: open_run(job.out).status == "stopped", 30)
    (tmp_path / "hurry").touch()
    controller.wait(120)
    ended = folder.read(job.id)
    assert (ended.outcome, ended.attempts) == ("finished", 0)
    assert sessions(job.out) == ["started", "resumed"]
    assert_same_run(open_run(job.out), fit(base=experiment))


@pytest.mark.slow
def test_a_login_node_sends_a_gpu_sweep_with_its_memory(folder, tiny, tmp_path, monkeypatch):
    """The programs are stand-ins, which accept a job as number 7 and then forget it."""
    programs = tmp_path / "programs"
    programs.mkdir()
    for name, body in {"sbatch": "echo Submitted batch job 7", "srun": "", "squeue": ""}.items():
        (programs / name).write_text(f"#!/bin/sh\n{body}\n")
        (programs / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(programs), prepend=os.pathsep)
    monkeypatch.setattr(cluster, "_next_question", 0)
    plan = plan_of(cluster=cluster.cluster_of("slurm", "gpu", 30, 1, "16G"))
    experiment = tiny.with_values({"train.device": "cuda"})
    conduct(Question(kind="sweep", experiment=experiment, sweep=plan))
    (job,) = folder.jobs()
    assert folder.state(job) == "submitted" and job.experiment["train"]["device"] == "cuda"
    script = (folder.path / "cluster" / "7_submission.sh").read_text().splitlines()
    for flag in ("mem=16384M", "requeue", "signal=USR2@120", "gpus-per-node=1", "time=30"):
        assert f"#SBATCH --{flag}" in script
    (row,) = queue.list_jobs(folder)
    assert (row.state, row.error) == ("failed", "SLURM ended it (job 7). Retry it, and it resumes.")


@pytest.mark.exhaustive
@pytest.mark.cold_start
@pytest.mark.timeout(900)
def test_slurm_requeues_a_job_at_its_time_limit(fit, folder, lasting, tmp_path, monkeypatch):
    with one_node_cluster(monkeypatch):
        first, cancelled = jobs = planned_jobs(plan_of(seeds=2), lasting)
        queue.enqueue(folder, jobs, cluster.cluster_of("slurm", "main", 2, 0, "2G"))
        first_id, cancelled_id = (folder.slurm_id_file(job.id).read_text() for job in jobs)
        slurm("scancel", cancelled_id)
        wait_for_steps(first)
        assert "MinMemoryNode=2G" in slurm("scontrol", "show", "job", first_id)
        wait_for(lambda: open_run(first.out).status != "running", 150)
        assert open_run(first.out).status == "stopped"
        (tmp_path / "hurry").touch()
        for _ in queue.follow(folder):
            pass
        assert "Restarts=1" in slurm("scontrol", "show", "job", first_id)
    assert (folder.read(first.id).outcome, folder.read(first.id).attempts) == ("finished", 0)
    assert folder.read(cancelled.id).error.startswith("SLURM ended it")
    assert sessions(first.out) == ["started", "resumed"]
    assert_same_run(open_run(first.out), fit(base=lasting))
