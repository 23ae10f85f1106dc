"""Trains one job of the queue, on this machine or on a host, and notes how it ended."""

import math
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from pydantic import JsonValue

from workbench_core.client.hosts.ssh import HostError
from workbench_core.client.hosts.worker import HostWorker
from workbench_core.client.worker import Worker
from workbench_core.errors import Cancelled, InputError
from workbench_core.spec.catalog.trick_queries import trick_for
from workbench_core.spec.catalog.trick_traits import Trait
from workbench_core.spec.experiment import user_code
from workbench_core.spec.experiment.changes import describe_values
from workbench_core.spec.experiment.choosing import chooses_on_validation
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.whole_runs import THIS_MACHINE
from workbench_core.store.commands import send_command
from workbench_core.store.live_folder import LiveFolder
from workbench_core.store.lock import WriterLock
from workbench_core.store.run import open_run, read_contents
from workbench_core.store.sample_scores import read_sample_scores
from workbench_core.store.ticket import host_of
from workbench_core.studies.hosts import by_host, host_of_device, split_device
from workbench_core.studies.jobs import Job, JobFolder, JobScore
from workbench_core.studies.search import suggest_values

_MOST_ATTEMPTS = 3


def takes_all_devices(job: Job) -> bool:
    """Whether the job is distributed, or its sweep varies that.

    This reads the table as it is, since an experiment that fails to parse must only fail its job.
    """
    trick = trick_for(Trait.STARTS_RANKS)
    is_varied = any(key.startswith(trick.key) for key in (*job.values, *job.search))
    return is_varied or bool(job.experiment["tricks"][trick.name])


def is_on_host(job: Job) -> bool:
    """Whether its run has left for a host and is not home. It may be training, with no runner."""
    return LiveFolder(Path(job.out)).ticket.exists()


def devices_taken(job: Job, device: str) -> list[str]:
    """The devices that the job trains on, if the runner of `device` starts it."""
    return by_host(job.devices)[host_of_device(device)] if takes_all_devices(job) else [device]


def run_job(
    path: str, job_id: str, device: str = "", must_leave: Callable[[], bool] = lambda: False
) -> None:
    """Starts the job's run, or resumes it after a kill. A cluster's jobs call this too.

    Once `must_leave()`, the run saves a checkpoint, and the job is left open for a later call.
    So is a job whose host cannot be reached, and `HostError` is then raised.
    """
    folder = JobFolder(Path(path))
    lock = WriterLock(folder.lock_file(job_id))
    if not lock.acquire(timeout=0.2):
        return
    try:
        while (job := folder.read(job_id)) and not job.outcome and not must_leave():
            if device and job.devices and device not in job.devices:
                return  # It was moved, or begun elsewhere, since the runner chose it.
            try:
                _attempt(folder, job, device, must_leave)
            finally:
                folder.save(job)
    finally:
        lock.release()


def _attempt(folder: JobFolder, job: Job, device: str, must_leave: Callable[[], bool]) -> None:
    """Trains the job once, and notes the result in `job`. After a kill it has no outcome yet."""
    out = Path(job.out)
    user_code.trusted.update(job.trusted)
    while LiveFolder(out).has_writer():  # A dead runner's worker is still saving its checkpoint.
        time.sleep(0.2)
    was_on_host = is_on_host(job)
    if folder.cancel_file(job.id).exists() and not was_on_host:
        job.outcome = "stopped"
        return
    with suppress(OSError):  # If the folder is gone, any path that needs it gives its own error.
        os.chdir(job.folder)
    offered = job.devices
    if device:
        job.devices = devices_taken(job, device)  # A run must resume where it began.
        folder.save(job)
    try:
        status = _train(folder, job, device, must_leave)
        job.error = ""
        if status == "finished" or not must_leave():
            job.outcome = status
    except HostError as error:
        job.error = str(error)
        if not out.exists() and not is_on_host(job):
            job.devices = offered
        raise
    except Exception as error:  # One bad job must not end the runner each time that it starts.
        if must_leave():  # Whatever ends the job may have ended the worker first.
            return
        job.attempts += 1
        job.error = str(error) or repr(error)
        never_began = was_on_host and not out.exists()  # Its runner died just as it left.
        if job.attempts >= _MOST_ATTEMPTS or not (never_began or _was_killed(out, error)):
            job.outcome = "failed"


def _train(folder: JobFolder, job: Job, device: str, must_leave: Callable[[], bool]) -> str:
    """Returns the status with which the run ended."""
    if not job.has_values:
        _choose_values(folder, job)
    out = Path(job.out)
    own_name, host = split_device(device)
    experiment = job_experiment(job, job.values)
    experiment = experiment.with_values({"train.device": own_name or experiment.train.device})
    is_cancelled = folder.cancel_file(job.id).exists
    new = None if out.exists() else experiment
    resumes_on = None if experiment.is_distributed else own_name or None
    if host == THIS_MACHINE:
        worker = Worker(background=True)

        def stop_if_asked() -> None:
            if is_cancelled():
                send_command(out, "stop")
            elif must_leave():
                worker.close_input()  # Unlike a command, this stops a run that is still preparing.

        worker.train_to_end(out, new, stop_if_asked, device=resumes_on)
        status = str(worker.status)
    else:
        status = _train_on_host(host, out, new, resumes_on, is_cancelled)
    if job.study and status == "finished":
        scores = read_sample_scores(read_contents(out), job.part)
        if scores is not None and math.isfinite(scores.score):
            job.score = JobScore.of(scores)
    return status


def _train_on_host(
    host: str,
    out: Path,
    new: Experiment | None,
    device: str | None,
    is_cancelled: Callable[[], bool],
) -> str:
    """Follows the run if it is there already, so that it never trains twice at once."""
    if host_of(out):
        worker = HostWorker.attach(out)
    else:
        worker = HostWorker(host)
        worker.begin(out, new, device=None if new else device)

    def stop_if_cancelled() -> None:
        if is_cancelled():
            worker.close_input()

    try:
        worker.follow_to_end(stop_if_cancelled)
    except Cancelled:  # It had not left yet.
        return "stopped"
    return str(worker.status)


def _choose_values(folder: JobFolder, job: Job) -> None:
    """Runners choose one at a time, or two seeds of a trial could get different values."""
    lock = WriterLock(folder.lock_file(job.sweep))
    lock.acquire(timeout=math.inf)
    try:
        job.values |= suggest_values(job, folder.jobs(job.study))
        folder.save(job)
    finally:
        lock.remove()


def job_experiment(job: Job, values: dict[str, JsonValue]) -> Experiment:
    """The experiment of the job's sweep with these values, and named after them.

    If its run would choose by validation, it holds back the half that confirms the sweep's result.
    """
    experiment = Experiment.from_table(job.experiment).with_values(values, Path(job.folder))
    if values:
        name = f"{experiment.name} ({describe_values(values)})"
        experiment = experiment.with_values({"name": name})
    if job.study and chooses_on_validation(experiment):
        experiment = experiment.with_values({"data.hold_back": True})
    return experiment


def _was_killed(out: Path, error: Exception) -> bool:
    """Whether the worker was killed from outside, so that another attempt may succeed."""
    try:
        return not isinstance(error, InputError) and open_run(out).status == "interrupted"
    except InputError:  # It had not created its run file yet.
        return "died" in str(error)
