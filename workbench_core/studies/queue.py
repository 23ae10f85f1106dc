"""The operations on the queue that the window and the command line share."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import JsonValue

from workbench_core.client.library import summarise
from workbench_core.errors import InputError
from workbench_core.spec.experiment.changes import describe_values
from workbench_core.spec.experiment.experiment import DISTRIBUTED_KEY, Experiment
from workbench_core.spec.experiment.formatting import describe_metric
from workbench_core.spec.protocol.machine import QueueDevicesRequest
from workbench_core.spec.protocol.sweeps import Cluster
from workbench_core.spec.protocol.whole_runs import THIS_MACHINE
from workbench_core.store.lock import WriterLock
from workbench_core.store.sample_scores import PART_NAMES, Part
from workbench_core.studies.cluster import make_executor, mark_ended_jobs, submit, withdraw
from workbench_core.studies.hosts import by_host, on_host
from workbench_core.studies.job_training import is_on_host, takes_all_devices
from workbench_core.studies.jobs import OPEN_STATES, Job, JobFolder, with_index
from workbench_core.studies.runner import dispatch
from workbench_core.studies.saved.study import study_folder
from workbench_core.studies.trial_runner import TrialRunner

_POLL_SECONDS = 0.5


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
    study: str | None
    """The id of its sweep's saved study."""
    score: float | None
    """The finished run's score on the samples that its sweep compares runs on."""
    scored_on: Part | None
    """Which of the validation samples those are."""
    host: str = ""
    """The host that it trains on, or has trained on. It is empty for this machine."""

    @property
    def title(self) -> str:
        return describe_values(self.values) or self.name

    @property
    def score_text(self) -> str:
        """Its score, with the samples that it is on. Until it ends, its latest validation."""
        if self.score is None or self.scored_on is None:
            latest = " so far" if self.is_open else ""
            return "" if self.value is None else describe_metric(self.metric, self.value) + latest
        return f"{describe_metric(self.metric, self.score)} ({PART_NAMES[self.scored_on]})"

    @property
    def is_open(self) -> bool:
        """True until the job has finished, stopped or failed."""
        return self.state in OPEN_STATES


def list_jobs(folder: JobFolder) -> list[QueueRow]:
    """Every job in the queue, in the order it was queued."""
    mark_ended_jobs(folder)
    return [_row(folder, job) for job in folder.jobs()]


def list_study_jobs(folder: JobFolder, study_id: str) -> list[QueueRow]:
    return [_row(folder, job) for job in jobs_of_study(folder, study_id)]


def jobs_of_study(folder: JobFolder, study_id: str) -> list[Job]:
    """A sweep's jobs in their order, including those that have left the queue."""
    # The queue is read first, so that a job that is moved meanwhile is not missed.
    jobs = {job.id: job for job in (*folder.jobs(study_id), *_past_jobs(study_id).jobs())}
    return [jobs[job_id] for job_id in sorted(jobs)]


def _past_jobs(study_id: str) -> JobFolder:
    return JobFolder(study_folder(study_id) / "jobs")


def follow(folder: JobFolder, study_id: str = "") -> Iterator[list[str]]:
    """Keeps the queue going, and yields the states of its jobs, or of one study's, now and then.

    It ends once each of them has ended, or can only wait because the queue is paused.
    """
    while True:
        states = [folder.state(job) for job in folder.jobs(study_id)]
        will_start = "waiting" in states and not folder.paused
        if not (will_start or "running" in states or "submitted" in states):
            return
        yield states
        dispatch(folder)
        mark_ended_jobs(folder)
        time.sleep(_POLL_SECONDS)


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
        study=job.study or None,
        score=job.score.value if job.score else None,
        scored_on=job.part if job.score else None,
        host=_only_host(job),
    )


def _only_host(job: Job) -> str:
    hosts = list(by_host(job.devices))
    return hosts[0] if len(hosts) == 1 and hosts != [THIS_MACHINE] else ""


def assign_devices(
    runner: TrialRunner, experiment: Experiment, jobs: list[Job], cluster: Cluster | None = None
) -> None:
    """Lets each job that names no device of its own run on any that suits the experiment."""
    try:
        devices = _suitable_devices(runner, experiment)
    except InputError:
        if cluster is None:
            raise
        devices = [with_index(experiment.train.device)]  # A login node has none of the GPUs.
    for job in jobs:
        own = [name for host in runner.hosts for name in on_host(job.devices, host)]
        job.devices = own or devices


def _suitable_devices(runner: TrialRunner, experiment: Experiment) -> list[str]:
    request = QueueDevicesRequest(experiment)
    return [name for host in runner.hosts for name in on_host(runner.ask(request, host), host)]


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
    jobs = [job for job in folder.waiting_jobs() if not is_on_host(job)]
    enqueue(folder, jobs, cluster)
    return len(jobs)


def send_to_hosts(folder: JobFolder, hosts: Sequence[str]) -> int:
    """Gives every waiting job the devices of `hosts` in place of its own, and returns their number.

    A job stays where it is if its run is on a host already, or if it needs live objects.
    """
    jobs = [job for job in folder.waiting_jobs() if not job.live_lock]
    devices: dict[str, list[str]] = {}
    with TrialRunner(hosts=list(dict.fromkeys(hosts))) as runner:
        for job in jobs:  # Every host answers before any job is moved.
            needs = _needs_of(job)
            if needs.to_toml() not in devices:
                devices[needs.to_toml()] = _suitable_devices(runner, needs)
            job.devices = devices[needs.to_toml()]
    moved = sum(_move(folder, job.id, job.devices) for job in jobs)
    dispatch(folder)
    return moved


def _needs_of(job: Job) -> Experiment:
    """An experiment with only what decides the job's devices, so that no file has to travel."""
    device = job.values.get("train.device", job.experiment["train"]["device"])
    needs = {"train.device": device, DISTRIBUTED_KEY: takes_all_devices(job)}
    return Experiment.from_table({}).with_values(needs)


def _move(folder: JobFolder, job_id: str, devices: list[str]) -> bool:
    """Returns False if the job has started, or ended, since it was listed."""
    lock = WriterLock(folder.lock_file(job_id))
    if not lock.acquire(timeout=0.1):
        return False
    try:
        job = folder.read(job_id)
        if job is None or job.outcome or is_on_host(job):
            return False
        folder.save(replace(job, devices=devices))
        return True
    finally:
        lock.release()


def cancel(folder: JobFolder, ids: list[str]) -> None:
    """A running job stops with a checkpoint. Any other leaves the queue, and its run is kept."""
    for job_id in ids:
        job = folder.read(job_id)
        if job is None:
            continue
        lock = WriterLock(folder.lock_file(job.id))
        if _take_if_idle(lock, job):
            if not job.outcome:
                withdraw(folder, job)
            _keep_with_study(folder.read(job_id) or job)  # It may have ended a moment ago.
            folder.remove(job)
            lock.remove()
        else:
            folder.cancel_file(job.id).touch()


def _take_if_idle(lock: WriterLock, job: Job) -> bool:
    """Takes the job's lock, unless it is training. On a host, it may be so without a runner."""
    if not lock.acquire(timeout=0.1):
        return False
    if is_on_host(job) and not job.outcome:
        lock.release()
        return False
    return True


def _keep_with_study(job: Job) -> None:
    """A sweep is explained from its jobs, so a job that leaves the queue goes to its study."""
    if job.study and study_folder(job.study).is_dir():
        _past_jobs(job.study).save(replace(job, outcome=job.outcome or "cancelled"))


def stop_sweep(folder: JobFolder, study_id: str) -> None:
    """Stops a sweep's jobs, here and on hosts, and leaves them in the queue for `retry`."""
    # The last job goes first, so that no runner starts one that is about to be stopped.
    for listed in reversed(folder.jobs(study_id)):
        lock = WriterLock(folder.lock_file(listed.id))
        if _take_if_idle(lock, listed):
            job = folder.read(listed.id)
            if job is not None and not job.outcome:
                folder.save(replace(job, outcome="stopped"))
            lock.release()
        else:
            folder.cancel_file(listed.id).touch()


def retry(
    folder: JobFolder, study_id: str = "", states: tuple[str, ...] = ("stopped", "failed")
) -> None:
    """Queues the jobs in those states again, or one study's. Each resumes from its checkpoint."""
    for job in folder.jobs(study_id):
        if folder.state(job) in states:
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
