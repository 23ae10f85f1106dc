"""Works through the queue. Each device has its own runner process, which outlives the window."""

import math
import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from pydantic import JsonValue

from workbench_core.client.child import child_environment
from workbench_core.client.worker import Worker
from workbench_core.errors import InputError
from workbench_core.spec.catalog.trick_queries import trick_for
from workbench_core.spec.catalog.trick_traits import Trait
from workbench_core.spec.experiment import live, user_code
from workbench_core.spec.experiment.changes import describe_values
from workbench_core.spec.experiment.choosing import chooses_on_validation
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.store.commands import send_command
from workbench_core.store.live_folder import LiveFolder
from workbench_core.store.lock import WriterLock, is_locked
from workbench_core.store.run import open_run, read_contents
from workbench_core.store.sample_scores import read_sample_scores
from workbench_core.studies.jobs import Job, JobFolder, JobScore
from workbench_core.studies.search import suggest_values

_MOST_ATTEMPTS = 3
_START_SECONDS = 5


def dispatch(folder: JobFolder) -> None:
    """Starts a runner for each free device that a job waits for. It is safe to call at any time."""
    if folder.paused:
        return
    waiting = [job for job in folder.waiting_jobs() if not _is_kept_for_owner(job)]
    wanted = dict.fromkeys(device for job in waiting for device in _starting_devices(job))
    free = [device for device in wanted if not is_locked(folder.lock_file(device))]
    for device in free[: len(waiting)]:
        subprocess.run(_command(folder, device, "--detach"), env=child_environment(), check=False)


def _is_kept_for_owner(job: Job) -> bool:
    """A job that needs live objects waits for a runner that their owner has started.

    Once the owner has gone, any runner takes the job, which then fails and says why.
    """
    lock = Path(job.live_lock)
    is_handed_over = any(file.parent == lock.parent for file in live.handed_over().values())
    return bool(job.live_lock) and not is_handed_over and is_locked(lock)


def _command(folder: JobFolder, *arguments: str) -> list[str]:
    module = "workbench_core.studies.runner"
    return [sys.executable, "-P", "-m", module, str(folder.path), *arguments]


def _starting_devices(job: Job) -> list[str]:
    """The devices whose runners may start the job. A distributed job starts from its first."""
    return job.devices[:1] if _takes_all_devices(job) else job.devices


def _takes_all_devices(job: Job) -> bool:
    """Whether the job is distributed, or its sweep varies that.

    This reads the table as it is, since an experiment that fails to parse must only fail its job.
    """
    trick = trick_for(Trait.STARTS_RANKS)
    is_varied = any(key.startswith(trick.key) for key in (*job.values, *job.search))
    return is_varied or bool(job.experiment["tricks"][trick.name])


def serve(folder: JobFolder, device: str) -> None:
    """Runs the device's jobs until none is left. Returns at once if the device has a runner."""
    device_lock = WriterLock(folder.lock_file(device))
    while device_lock.acquire():
        while job := _next_job(folder, device):
            with ExitStack() as other_devices:
                if _takes_all_devices(job):
                    for other in job.devices[1:]:
                        lock = WriterLock(folder.lock_file(other))
                        lock.acquire(timeout=math.inf)
                        other_devices.callback(lock.release)
                run_job(str(folder.path), job.id, device)
            dispatch(folder)
        device_lock.release()
        # A job that was queued a moment ago found the device locked, so it started no runner.
        if not _next_job(folder, device):
            return


def _next_job(folder: JobFolder, device: str) -> Job | None:
    if folder.paused:
        return None
    for job in folder.jobs():
        is_ours = device in _starting_devices(job) and not _is_kept_for_owner(job)
        if is_ours and folder.state(job) == "waiting":
            return job
    return None


def run_job(
    path: str, job_id: str, device: str = "", must_leave: Callable[[], bool] = lambda: False
) -> None:
    """Starts the job's run, or resumes it after a kill. A cluster's jobs call this too.

    Once `must_leave()`, the run saves a checkpoint, and the job is left open for a later call.
    """
    folder = JobFolder(Path(path))
    lock = WriterLock(folder.lock_file(job_id))
    if not lock.acquire(timeout=0.2):
        return
    try:
        while (job := folder.read(job_id)) and not job.outcome and not must_leave():
            _attempt(folder, job, device, must_leave)
            folder.save(job)
    finally:
        lock.release()


def _attempt(folder: JobFolder, job: Job, device: str, must_leave: Callable[[], bool]) -> None:
    """Trains the job once, and notes the result in `job`. After a kill it has no outcome yet."""
    out = Path(job.out)
    user_code.trusted.update(job.trusted)
    while LiveFolder(out).has_writer():  # A dead runner's worker is still saving its checkpoint.
        time.sleep(0.2)
    if folder.cancel_file(job.id).exists():
        job.outcome = "stopped"
        return
    with suppress(OSError):  # If the folder is gone, any path that needs it gives its own error.
        os.chdir(job.folder)
    if device and not _takes_all_devices(job):
        job.devices = [device]  # A run must resume on the device that it began on.
        folder.save(job)
    try:
        status = _train(folder, job, device, must_leave)
        job.error = ""
        if status == "finished" or not must_leave():
            job.outcome = status
    except Exception as error:  # One bad job must not end the runner each time that it starts.
        if must_leave():  # Whatever ends the job may have ended the worker first.
            return
        job.attempts += 1
        job.error = str(error) or repr(error)
        if job.attempts >= _MOST_ATTEMPTS or not _was_killed(out, error):
            job.outcome = "failed"


def _train(folder: JobFolder, job: Job, device: str, must_leave: Callable[[], bool]) -> str:
    """Returns the status with which the run ended."""
    if not job.has_values:
        _choose_values(folder, job)
    experiment = job_experiment(job, job.values)
    experiment = experiment.with_values({"train.device": device or experiment.train.device})
    out = Path(job.out)
    worker = Worker(background=True)

    def stop_if_asked() -> None:
        if folder.cancel_file(job.id).exists():
            send_command(out, "stop")
        elif must_leave():
            worker.close_input()  # Unlike a command, this also stops a run that is still preparing.

    worker.train_to_end(out, None if out.exists() else experiment, stop_if_asked)
    if job.study and worker.status == "finished":
        scores = read_sample_scores(read_contents(out), job.part)
        if scores is not None and math.isfinite(scores.score):
            job.score = JobScore.of(scores)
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


def _start_detached(folder: JobFolder, device: str) -> None:
    """Starts a runner from this short-lived process, so that it is left with no parent."""
    with (folder.path / "runner.log").open("ab") as log:
        subprocess.Popen(
            _command(folder, device),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
            creationflags=getattr(subprocess, "DETACHED_PROCESS", 0),
        )
    # Wait for it to take the device, or the next `dispatch` would start a second runner.
    deadline = time.monotonic() + _START_SECONDS
    while time.monotonic() < deadline:
        if is_locked(folder.lock_file(device)) or not _next_job(folder, device):
            return
        time.sleep(0.05)


def main() -> None:
    folder = JobFolder(Path(sys.argv[1]))
    device = sys.argv[2]
    if "--detach" in sys.argv:
        _start_detached(folder, device)
    else:
        serve(folder, device)


if __name__ == "__main__":
    main()
