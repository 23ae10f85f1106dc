"""What the window and the command line do with the queue."""

from pathlib import Path
from typing import Any

from workbench_core.client.library import summarise
from workbench_core.store.lock import WriterLock
from workbench_core.studies.cluster import Cluster, make_executor, reap, submit, withdraw
from workbench_core.studies.jobs import OPEN, Job, JobFolder
from workbench_core.studies.runner import dispatch


def overview(folder: JobFolder, sweep: str | None = None) -> list[dict[str, Any]]:
    reap(folder)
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
    executor = cluster and make_executor(folder, cluster)
    for job in jobs:
        job.cluster = "pending" * bool(cluster)
        folder.save(job)
    if executor:
        submit(folder, jobs, executor)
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
            if not job.outcome:
                withdraw(folder, job)
            folder.remove(job)
            lock.release()
        else:
            folder.let_go(job.id).touch()


def retry(folder: JobFolder) -> None:
    """Queue the stopped and failed jobs again."""
    for job in folder.jobs():
        if folder.state(job) in ("stopped", "failed"):
            folder.let_go(job.id).unlink(missing_ok=True)
            folder.ticket(job.id).unlink(missing_ok=True)
            job.outcome, job.error, job.attempts, job.cluster = "", "", 0, ""
            folder.save(job)
    dispatch(folder)


def clear(folder: JobFolder) -> None:
    """A search that is under way keeps its finished jobs, since it learns from them."""
    jobs = folder.jobs()
    searching = {job.sweep for job in jobs if job.search and folder.state(job) in OPEN}
    cancel(folder, [j.id for j in jobs if folder.state(j) not in OPEN and j.sweep not in searching])
