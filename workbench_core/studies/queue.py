"""The operations on the queue that the window and the command line share."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import JsonValue

from workbench_core.client.library import summarise
from workbench_core.spec.experiment.changes import describe_values
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.machine import QueueDevicesRequest
from workbench_core.store.lock import WriterLock
from workbench_core.studies.cluster import Cluster, make_executor, mark_ended_jobs, submit, withdraw
from workbench_core.studies.jobs import OPEN_STATES, Job, JobFolder
from workbench_core.studies.runner import dispatch
from workbench_core.studies.trial_runner import TrialRunner


@dataclass(frozen=True)
class QueueRow:
    """A job and its run so far. `dataclasses.asdict` gives what `queue --json` prints."""

    id: str
    name: str
    values: dict[str, JsonValue]
    """The dotted keys that this job changes in its sweep's experiment."""
    state: str
    run: str | None
    """The run file, once it exists."""
    steps: int
    metric: str
    value: float | None
    """The run's latest score on `metric`."""
    error: str

    @property
    def title(self) -> str:
        return describe_values(self.values) or self.name

    @property
    def is_open(self) -> bool:
        """True until the job has finished, stopped or failed."""
        return self.state in OPEN_STATES


def list_jobs(folder: JobFolder, sweep: str | None = None) -> list[QueueRow]:
    """Every job in the order it was queued, or only those of one sweep."""
    mark_ended_jobs(folder)
    return [_row(folder, job) for job in folder.jobs() if sweep is None or job.sweep == sweep]


def _row(folder: JobFolder, job: Job) -> QueueRow:
    out = Path(job.out)
    run = summarise(out) if out.exists() else None
    return QueueRow(
        id=job.id,
        name=job.experiment["name"],
        values=job.values,
        state=folder.state(job),
        run=job.out if run else None,
        steps=run.steps if run else 0,
        metric=run.metric if run else "",
        value=run.value if run else None,
        error=job.error,
    )


def assign_devices(runner: TrialRunner, experiment: Experiment, jobs: list[Job]) -> None:
    """Lets each job that names no device of its own run on any that suits the experiment."""
    devices = runner.ask(QueueDevicesRequest(experiment))
    for job in jobs:
        if not job.devices:
            job.devices = devices


def enqueue(folder: JobFolder, jobs: list[Job], cluster: Cluster | None = None) -> None:
    """Saves the jobs and starts them, on this machine or on `cluster`."""
    if cluster is None:
        for job in jobs:
            job.cluster = ""
            folder.save(job)
        dispatch(folder)
        return
    executor = make_executor(folder, cluster)  # If there is no cluster, nothing is queued.
    for job in jobs:
        job.cluster = "pending"
        folder.save(job)
    submit(folder, jobs, executor)


def send_to_cluster(folder: JobFolder, cluster: Cluster) -> int:
    """Sends every waiting job, and returns their number.

    The cluster's machines must see the runs folder and this installation.
    """
    jobs = folder.waiting_jobs()
    enqueue(folder, jobs, cluster)
    return len(jobs)


def cancel(folder: JobFolder, ids: list[str]) -> None:
    """A running job stops with a checkpoint. Any other leaves the queue, and its run is kept."""
    for job_id in ids:
        job = folder.read(job_id)
        if job is None:
            continue
        lock = WriterLock(folder.lock_file(job.id))
        if lock.acquire(timeout=0.1):
            if not job.outcome:
                withdraw(folder, job)
            folder.remove(job)
            lock.release()
        else:
            folder.cancel_file(job.id).touch()


def retry(folder: JobFolder) -> None:
    """Queues the stopped and failed jobs again. Each resumes from its last checkpoint."""
    for job in folder.jobs():
        if folder.state(job) in ("stopped", "failed"):
            folder.cancel_file(job.id).unlink(missing_ok=True)
            folder.slurm_id_file(job.id).unlink(missing_ok=True)
            job.outcome = ""
            job.error = ""
            job.attempts = 0
            job.cluster = ""
            folder.save(job)
    dispatch(folder)


def clear(folder: JobFolder) -> None:
    """Removes the jobs that have ended, except those that an unfinished search learns from."""
    jobs = folder.jobs()
    searching = {job.sweep for job in jobs if job.search and not job.outcome}
    cancel(folder, [job.id for job in jobs if job.outcome and job.sweep not in searching])
