"""Hands the queue's jobs to SLURM, through submitit."""

import math
import os
import subprocess
import time
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from workbench_core.errors import InputError, first_line
from workbench_core.spec.protocol.sweeps import Cluster
from workbench_core.studies.cluster_job import ClusterJob
from workbench_core.studies.jobs import Job, JobFolder
from workbench_core.studies.tuning.memory import parse_budget

if TYPE_CHECKING:
    from submitit import AutoExecutor

_NAME = "trickbench"
_MOST_REQUEUES = {"slurm": 1000, "local": 5}
"""submitit starts a local job six times at most."""
_WARNING_SECONDS = 120
"""How long before its time limit a job is told to save. A short job gets a quarter of its time."""
_ASKING_SECONDS = 15
"""SLURM serves a whole cluster, so it is asked about our jobs no more often than this."""
_ENDINGS = (
    "FAILED",
    "CANCELLED",
    "TIMEOUT",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "COMPLETED",
    "BOOT_FAIL",
)
_next_question = 0.0


def cluster_of(kind: str, partition: str, minutes: int, gpus: int, memory: str) -> Cluster:
    """`memory` is text such as `16G`, or "" for the cluster's default."""
    return Cluster(kind, partition, minutes, gpus, memory=parse_budget(memory) if memory else None)


def make_executor(folder: JobFolder, cluster: Cluster) -> "AutoExecutor":
    """Raises `InputError` if submitit or the cluster is missing."""
    try:
        import submitit
    except ImportError:
        raise InputError(
            "SLURM needs submitit. Install Trickbench with its 'slurm' extra."
        ) from None
    try:
        executor = submitit.AutoExecutor(
            folder.path / "cluster",
            cluster=cluster.kind,
            slurm_max_num_timeout=_MOST_REQUEUES["slurm"],
            local_max_num_timeout=_MOST_REQUEUES["local"],
        )
    except (RuntimeError, ValueError) as error:
        raise InputError(
            f"There is no SLURM here ({first_line(error)}). Submit from a login node."
        ) from None
    executor.update_parameters(name=_NAME, timeout_min=cluster.minutes)
    if cluster.kind == "slurm":
        wanted = {
            "slurm_partition": cluster.partition,
            "gpus_per_node": cluster.gpus,
            "cpus_per_task": cluster.cpus,
            "slurm_mem": cluster.memory and f"{math.ceil(cluster.memory / 2**20)}M",
            "slurm_signal_delay_s": min(_WARNING_SECONDS, 60 * cluster.minutes // 4),
            "slurm_additional_parameters": {"requeue": True},
        }
        executor.update_parameters(**{key: value for key, value in wanted.items() if value})
    return executor


def submit(folder: JobFolder, jobs: list[Job], executor: "AutoExecutor") -> None:
    """Sends the jobs as one array. Each job of a search learns from those that ended before it."""
    paths = [str(folder.path)] * len(jobs)
    try:
        sent = executor.map_array(ClusterJob(), paths, [job.id for job in jobs])
    except Exception as error:  # submitit wraps sbatch's own complaint in various types.
        for job in jobs:
            folder.save(replace(job, cluster=""))
        folder.pause(True)
        raise InputError(
            f"The cluster refused the jobs: {first_line(error)} They wait here, and the "
            "queue is paused."
        ) from None
    if executor.cluster == "slurm":
        for job, slurm_job in zip(jobs, sent, strict=True):
            folder.slurm_id_file(job.id).write_text(slurm_job.job_id, "utf-8")


def mark_ended_jobs(folder: JobFolder) -> None:
    """Marks as failed each job that SLURM has ended for good, so that it can be retried."""
    global _next_question
    if time.monotonic() < _next_question:
        return
    submitted = [job for job in folder.jobs() if folder.state(job) == "submitted"]
    slurm_ids = {job.id: slurm_id for job in submitted if (slurm_id := _slurm_id(folder, job))}
    if not slurm_ids:
        return
    _next_question = time.monotonic() + _ASKING_SECONDS
    states = _slurm_states()
    if states is None:
        return
    for job_id, slurm_id in slurm_ids.items():
        state = states.get(slurm_id)  # SLURM forgets a job some minutes after it has ended.
        if state is not None and state not in _ENDINGS:
            continue
        latest = folder.read(job_id)  # It may have finished properly while SLURM was being asked.
        if latest and folder.state(latest) == "submitted":
            ending = f" as {state}" if state else ""
            error = f"SLURM ended it{ending} (job {slurm_id}). Retry it, and it resumes."
            folder.save(replace(latest, outcome="failed", error=error))


def withdraw(folder: JobFolder, job: Job) -> None:
    """Cancels the job in SLURM, if it was sent there."""
    if slurm_id := _slurm_id(folder, job):
        with suppress(OSError):  # Without scancel, the job starts and finds nothing to do.
            subprocess.run(["scancel", slurm_id], capture_output=True, check=False)


def _slurm_states() -> dict[str, str] | None:
    """The state of each of our jobs by SLURM's id, or None if SLURM cannot be asked.

    submitit would ask `sacct`, which knows nothing on a cluster that keeps no accounts.
    """
    command = ["squeue", "--noheader", "--all", "--array", "--states=all", "--format=%i %T"]
    # The user's own defaults for squeue could hide a job, which would then count as ended.
    environment = {key: value for key, value in os.environ.items() if not key.startswith("SQUEUE_")}
    try:
        listing = subprocess.run(
            [*command, f"--name={_NAME}"],
            env=environment,
            capture_output=True,
            text=True,
            timeout=30,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return None
    words = listing.stdout.split()
    return dict(zip(words[::2], words[1::2], strict=False))


def _slurm_id(folder: JobFolder, job: Job) -> str:
    """It is "" for a job that was not sent to SLURM."""
    try:
        return folder.slurm_id_file(job.id).read_text("utf-8")
    except OSError:
        return ""
