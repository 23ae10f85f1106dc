"""Works through the queue on one device. It is nobody's child, so it outlives the window."""

import os
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from workbench_core.client.child import child_environment
from workbench_core.client.worker import Worker
from workbench_core.errors import InputError
from workbench_core.spec.experiment import user_code
from workbench_core.spec.experiment.changes import describe_values
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.store.commands import send_command
from workbench_core.store.live_folder import LiveFolder
from workbench_core.store.lock import WriterLock, is_locked
from workbench_core.store.run import open_run
from workbench_core.studies.jobs import Job, JobFolder
from workbench_core.studies.sweep import suggest

_MOST_ATTEMPTS = 3


def dispatch(folder: JobFolder) -> None:
    """Start a runner for each free device that a job is waiting for. Safe to call at any time."""
    waiting = (
        [] if folder.paused else [job for job in folder.jobs() if folder.state(job) == "waiting"]
    )
    devices = dict.fromkeys(device for job in waiting for device in _homes(job))
    for device in [each for each in devices if not is_locked(folder.lock(each))][: len(waiting)]:
        subprocess.run(_command(folder, device, "--detach"), env=child_environment(), check=False)


def _command(folder: JobFolder, *arguments: str) -> list[str]:
    return [
        sys.executable,
        "-P",
        "-m",
        "workbench_core.studies.runner",
        str(folder.path),
        *arguments,
    ]


def _homes(job: Job) -> list[str]:
    return job.devices[:1] if _takes_all(job) else job.devices


def _takes_all(job: Job) -> bool:
    tricks = job.experiment["tricks"]
    return bool(tricks["ddp"]) or any(
        key.startswith("tricks.ddp") for key in (*job.values, *job.search)
    )


def serve(folder: JobFolder, device: str) -> None:
    own = WriterLock(folder.lock(device))
    while own.acquire():
        while job := _next(folder, device):
            with ExitStack() as held:
                for lock in (
                    WriterLock(folder.lock(each)) for each in job.devices[1:] if _takes_all(job)
                ):
                    lock.acquire(patience=float("inf"))
                    held.callback(lock.release)
                run_job(str(folder.path), job.id, device)
            dispatch(folder)
        own.release()
        if not _next(folder, device):  # One that came just now saw our lock, and started nobody.
            return


def _next(folder: JobFolder, device: str) -> Job | None:
    jobs = [] if folder.paused else folder.jobs()
    return next(
        (job for job in jobs if device in _homes(job) and folder.state(job) == "waiting"), None
    )


def run_job(path: str, name: str, device: str = "") -> None:
    """Starts the job's run, or resumes what a kill has left of it. A cluster calls this too."""
    folder = JobFolder(Path(path))
    lock = WriterLock(folder.lock(name))
    if not lock.acquire(patience=0.2):
        return
    try:
        while (job := folder.read(name)) and not job.outcome:
            _attempt(folder, job, device)
            folder.save(job)
    finally:
        lock.release()


def _attempt(folder: JobFolder, job: Job, device: str) -> None:
    out = Path(job.out)
    user_code.trusted.update(job.trusted)
    while LiveFolder(out).has_writer():  # A dead runner's worker is still saving its checkpoint.
        time.sleep(0.2)
    if folder.let_go(job.id).exists():
        job.outcome = "stopped"
        return
    with suppress(OSError):  # If it is gone, a path that needed it says so.
        os.chdir(job.folder)
    if device and not _takes_all(job):
        job.devices = [device]  # A run resumes on the device that it names.
        folder.save(job)
    try:
        if job.search.keys() - job.values.keys():
            job.values |= suggest(job, folder.jobs())
            folder.save(job)
        experiment = Experiment.from_table(job.experiment).with_values(job.values)
        name = (
            f"{experiment.name} ({describe_values(job.values)})" if job.values else experiment.name
        )
        experiment = experiment.with_values(
            {"name": name, "train.device": device or experiment.train.device}
        )

        def stop_if_cancelled() -> None:
            if folder.let_go(job.id).exists():
                send_command(out, "stop")

        worker = Worker(background=True)
        worker.work(out, None if out.exists() else experiment, stop_if_cancelled)
        job.outcome = str(worker.status)
    except Exception as error:  # No one job may take the runner down, again and again.
        job.attempts, job.error = job.attempts + 1, str(error) or repr(error)
        if job.attempts >= _MOST_ATTEMPTS or not _was_killed(out, error):
            job.outcome = "failed"
    else:
        job.error = ""


def _was_killed(out: Path, error: Exception) -> bool:
    try:
        return not isinstance(error, InputError) and open_run(out).status == "interrupted"
    except InputError:
        return "died" in str(error)


def main() -> None:
    folder, device = JobFolder(Path(sys.argv[1])), sys.argv[2]
    if "--detach" not in sys.argv:
        serve(folder, device)
        return
    # By way of this short-lived process, so that the runner is left with no parent to wait for it.
    flags = getattr(subprocess, "DETACHED_PROCESS", 0)
    with (folder.path / "runner.log").open("ab") as log:
        subprocess.Popen(
            _command(folder, device),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
            creationflags=flags,
        )
    deadline = time.monotonic() + 5
    while (
        not is_locked(folder.lock(device)) and _next(folder, device) and time.monotonic() < deadline
    ):
        time.sleep(0.05)


if __name__ == "__main__":
    main()
