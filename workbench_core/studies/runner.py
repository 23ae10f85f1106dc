"""Works through the queue. Each device has its own runner process, which outlives the window."""

import math
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from workbench_core.client.child import child_environment
from workbench_core.client.hosts.ssh import HostError
from workbench_core.spec.experiment import live
from workbench_core.store.lock import WriterLock, is_locked
from workbench_core.studies.hosts import Pauses, by_host
from workbench_core.studies.job_training import devices_taken, run_job, takes_all_devices
from workbench_core.studies.jobs import Job, JobFolder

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
    """The devices whose runners may start the job. A distributed one starts from a host's first."""
    if takes_all_devices(job):
        return [devices[0] for devices in by_host(job.devices).values()]
    return job.devices


def serve(folder: JobFolder, device: str) -> None:
    """Runs the device's jobs until none is left. Returns at once if the device has a runner."""
    device_lock = WriterLock(folder.lock_file(device))
    pauses = Pauses()
    while device_lock.acquire():
        while job := _next_job(folder, device):
            try:
                _run_on(folder, job, device)
            except HostError:  # The job waits again, and another device may take it meanwhile.
                dispatch(folder)
                pauses.wait(unless=lambda: not _next_job(folder, device))
            else:
                dispatch(folder)
                pauses = Pauses()
        device_lock.release()
        # A job that was queued a moment ago found the device locked, so it started no runner.
        if not _next_job(folder, device):
            return


def _run_on(folder: JobFolder, job: Job, device: str) -> None:
    with ExitStack() as other_devices:
        for other in devices_taken(job, device)[1:]:
            lock = WriterLock(folder.lock_file(other))
            lock.acquire(timeout=math.inf)
            other_devices.callback(lock.release)
        run_job(str(folder.path), job.id, device)


def _next_job(folder: JobFolder, device: str) -> Job | None:
    if folder.paused:
        return None
    for job in folder.jobs():
        is_ours = device in _starting_devices(job) and not _is_kept_for_owner(job)
        if is_ours and folder.state(job) == "waiting":
            return job
    return None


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
