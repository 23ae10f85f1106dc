"""Hands the queue's jobs to SLURM, through submitit."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from workbench_core.errors import InputError, first_line
from workbench_core.studies.jobs import Job, JobFolder
from workbench_core.studies.runner import run_job

_ENDED = ("FAILED", "CANCELLED", "TIMEOUT", "NODE_FAIL", "OUT_OF_MEMORY", "COMPLETED", "BOOT_FAIL")


@dataclass(frozen=True)
class Cluster:
    kind: str = "slurm"
    """Or `local`, which runs the same jobs as processes of this machine, to try things out."""
    partition: str = ""
    minutes: int = 60
    gpus: int = 1
    cpus: int = 4


def make_executor(folder: JobFolder, cluster: Cluster) -> Any:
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


def submit(folder: JobFolder, jobs: list[Job], executor: Any) -> None:
    """As one array. A job that a search chooses for sees those that have finished by then."""
    try:
        sent = executor.map_array(run_job, [str(folder.path)] * len(jobs), [job.id for job in jobs])
    except Exception as error:  # sbatch's own complaint, as submitit wraps it.
        for job in jobs:
            folder.save(replace(job, cluster=""))
        folder.pause(True)
        raise InputError(
            f"The cluster refused the jobs: {first_line(error)} They wait here, and the "
            "queue is paused."
        ) from None
    if executor.cluster == "slurm":
        for job, ticket in zip(jobs, sent, strict=True):
            folder.ticket(job.id).write_text(ticket.job_id, "utf-8")


def reap(folder: JobFolder) -> None:
    """A job that SLURM has ended, as at its time limit, counts as failed and can be retried."""
    for job in folder.jobs():
        if folder.state(job) == "submitted" and (there := _on_slurm(folder, job)):
            ended = next((state for state in _ENDED if there.state.startswith(state)), None)
            if ended and (now := folder.read(job.id)) and folder.state(now) == "submitted":
                error = f"SLURM ended it as {ended}. Retry it, and it resumes."
                folder.save(replace(now, outcome="failed", error=error))


def withdraw(folder: JobFolder, job: Job) -> None:
    if there := _on_slurm(folder, job):
        with suppress(OSError):  # No scancel here. The job will find nothing to do.
            there.cancel(check=False)


def _on_slurm(folder: JobFolder, job: Job) -> Any:
    try:
        ticket = folder.ticket(job.id).read_text("utf-8")
        import submitit
    except (OSError, ImportError):
        return None
    return submitit.SlurmJob(folder.path / "cluster", ticket)
