"""Hands the queue's jobs to SLURM, through submitit."""

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from workbench_core.errors import InputError, first_line
from workbench_core.spec.protocol.sweeps import Cluster
from workbench_core.studies.jobs import Job, JobFolder
from workbench_core.studies.runner import run_job

if TYPE_CHECKING:
    from submitit import AutoExecutor, SlurmJob

_ENDINGS = (
    "FAILED",
    "CANCELLED",
    "TIMEOUT",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "COMPLETED",
    "BOOT_FAIL",
)


def make_executor(folder: JobFolder, cluster: Cluster) -> "AutoExecutor":
    """Raises `InputError` if submitit or the cluster is missing."""
    try:
        import submitit
    except ImportError:
        raise InputError(
            "SLURM needs submitit. Install Trickbench with its 'slurm' extra."
        ) from None
    try:
        executor = submitit.AutoExecutor(folder.path / "cluster", cluster=cluster.kind)
    except (RuntimeError, ValueError) as error:
        raise InputError(
            f"There is no SLURM here ({first_line(error)}). Submit from a login node."
        ) from None
    executor.update_parameters(name="trickbench", timeout_min=cluster.minutes)
    if cluster.kind == "slurm":
        wanted = {
            "slurm_partition": cluster.partition,
            "gpus_per_node": cluster.gpus,
            "cpus_per_task": cluster.cpus,
        }
        executor.update_parameters(**{key: value for key, value in wanted.items() if value})
    return executor


def submit(folder: JobFolder, jobs: list[Job], executor: "AutoExecutor") -> None:
    """Sends the jobs as one array. Each job of a search learns from those that ended before it."""
    try:
        sent = executor.map_array(run_job, [str(folder.path)] * len(jobs), [job.id for job in jobs])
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
    """Marks as failed each job that SLURM has ended, as at its time limit, so it can be retried."""
    for job in folder.jobs():
        if folder.state(job) != "submitted":
            continue
        ending = _slurm_ending(folder, job)
        if ending is None:
            continue
        latest = folder.read(job.id)  # It may have finished properly while SLURM was being asked.
        if latest and folder.state(latest) == "submitted":
            error = f"SLURM ended it as {ending}. Retry it, and it resumes."
            folder.save(replace(latest, outcome="failed", error=error))


def withdraw(folder: JobFolder, job: Job) -> None:
    """Cancels the job in SLURM, if it was sent there."""
    if slurm_job := _slurm_job(folder, job):
        with suppress(OSError):  # Without scancel, the job starts and finds nothing to do.
            slurm_job.cancel(check=False)


def _slurm_ending(folder: JobFolder, job: Job) -> str | None:
    """The state in which SLURM ended the job, or None if it has not."""
    slurm_job = _slurm_job(folder, job)
    if slurm_job is None:
        return None
    state = slurm_job.state
    return next((ending for ending in _ENDINGS if state.startswith(ending)), None)


def _slurm_job(folder: JobFolder, job: Job) -> "SlurmJob[None] | None":
    try:
        slurm_id = folder.slurm_id_file(job.id).read_text("utf-8")
        import submitit
    except (OSError, ImportError):
        return None
    return submitit.SlurmJob(folder.path / "cluster", slurm_id)
