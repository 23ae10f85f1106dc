"""What the window and the command line do with the queue."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from workbench_core.client.library import summarise
from workbench_core.errors import InputError, first_line
from workbench_core.store.commands import send_command
from workbench_core.store.lock import WriterLock
from workbench_core.studies.jobs import OPEN, Job, JobFolder
from workbench_core.studies.runner import dispatch, run_job


@dataclass(frozen=True)
class Cluster:
    kind: str = "slurm"
    """Or `local`, which runs the same jobs as processes of this machine, to try things out."""
    partition: str = ""
    minutes: int = 60
    gpus: int = 1
    cpus: int = 4


def overview(folder: JobFolder, sweep: str | None = None) -> list[dict[str, Any]]:
    rows = []
    for job in folder.jobs():
        if sweep in (None, job.sweep):
            run = summarise(Path(job.out)) if Path(job.out).exists() else None
            rows.append(
                {
                    "id": job.id,
                    "name": job.experiment["name"],
                    "values": job.values,
                    "state": folder.state(job),
                    "run": job.out if run else None,
                    "steps": run.steps if run else 0,
                    "metric": run.metric if run else "",
                    "value": run and run.value,
                    "error": job.error,
                }
            )
    return rows


def enqueue(folder: JobFolder, jobs: list[Job], cluster: Cluster | None = None) -> None:
    executor = cluster and _executor(folder, cluster)
    for job in jobs:
        job.cluster = "pending" * bool(cluster)
        folder.save(job)
    if executor:
        _submit(folder, jobs, executor)
    else:
        dispatch(folder)


def send_to_cluster(folder: JobFolder, cluster: Cluster) -> int:
    """All waiting jobs. The cluster's machines must see the runs folder and this installation."""
    jobs = [job for job in folder.jobs() if folder.state(job) == "waiting"]
    enqueue(folder, jobs, cluster)
    return len(jobs)


def cancel(folder: JobFolder, names: list[str]) -> None:
    """A running job stops with a checkpoint. Any other leaves the queue, and its run stays."""
    for job in filter(None, map(folder.read, names)):
        lock = WriterLock(folder.lock(job.id))
        if lock.acquire(patience=0.1):
            folder.remove(job)
            lock.release()
        else:
            send_command(Path(job.out), "stop")


def retry(folder: JobFolder) -> None:
    """Queue the stopped and failed jobs again, and take back any that a cluster has not started."""
    for job in folder.jobs():
        if folder.state(job) in ("stopped", "failed", "submitted"):
            job.outcome, job.error, job.attempts, job.cluster = "", "", 0, ""
            folder.save(job)
    dispatch(folder)


def clear(folder: JobFolder) -> None:
    cancel(folder, [job.id for job in folder.jobs() if folder.state(job) not in OPEN])


def _executor(folder: JobFolder, cluster: Cluster) -> Any:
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


def _submit(folder: JobFolder, jobs: list[Job], executor: Any) -> None:
    """As one array. A job that a search chooses for sees those that have finished by then."""
    try:
        executor.map_array(run_job, [str(folder.path)] * len(jobs), [job.id for job in jobs])
    except Exception as error:  # sbatch's own complaint, as submitit wraps it.
        for job in jobs:
            folder.save(replace(job, cluster=""))
        folder.pause(True)
        raise InputError(
            f"The cluster refused the jobs: {first_line(error)} They wait here, and the "
            "queue is paused."
        ) from None
