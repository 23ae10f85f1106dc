"""A small process that runs one command of the user's, measures it, and ends all that it started.

It reads a `Job` from its input and writes an `Outcome` to its output, each as one line of JSON. It
stops the command when its input closes, so a Trickbench that is killed leaves nothing running.

It must stay small, since Linux starts a command's peak memory at the size of its parent.
"""

import ctypes
import json
import math
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

_PR_SET_CHILD_SUBREAPER = 36
_SHORTEST_PAUSE_SECONDS = 0.02
_PAUSE_PER_SAMPLING_TIME = 30
"""Reading the memory of large processes is slow. This keeps it to about 3% of one core."""
_GRACE_SECONDS = 5


class Job(NamedTuple):
    """A command to run, and the files that take its output."""

    words: list[str]
    folder: str
    environment: dict[str, str]
    output_log: str
    error_log: str
    timeout: float | None


class Outcome(NamedTuple):
    """How a command ended, and what it took."""

    exit_status: int | None = None
    """Negative after a signal. None if the command did not start, or had to be stopped."""
    seconds: float = 0
    peak_bytes: int = 0
    start_error: str = ""


def supervise(job: Job, stop: threading.Event) -> Outcome:
    """Returns once the command has ended, its time is up, or `stop` is set."""
    if sys.platform == "linux":  # Orphans then become our children, so none can slip away.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    began = time.perf_counter()
    try:
        process = _start(job)
    except OSError as error:
        return Outcome(start_error=str(error))

    ended_at: list[float] = []

    def wait_for_the_end() -> None:
        process.wait()
        ended_at.append(time.perf_counter())
        stop.set()

    waiter = threading.Thread(target=wait_for_the_end)
    waiter.start()
    tree = _ProcessTree()
    try:
        peak_bytes = tree.peak_memory_until(stop, deadline=began + (job.timeout or math.inf))
        ended_by_itself = bool(ended_at)
    finally:
        tree.end()
    waiter.join()
    if not ended_by_itself:
        return Outcome()
    return Outcome(process.returncode, ended_at[0] - began, max(peak_bytes, _largest_peak()))


def _start(job: Job) -> subprocess.Popen[bytes]:
    """With no input and no terminal, a command that asks a question fails and does not hang."""
    with Path(job.output_log).open("ab") as output, Path(job.error_log).open("ab") as errors:
        return subprocess.Popen(
            job.words,
            cwd=job.folder,
            env=job.environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=errors,
            start_new_session=True,
        )


class _ProcessTree:
    """Every descendant of this process, including any that has since lost its parent."""

    def __init__(self) -> None:
        self._seen: set[psutil.Process] = set()

    def peak_memory_until(self, stop: threading.Event, deadline: float) -> int:
        peak_bytes = 0
        while not stop.is_set() and time.perf_counter() < deadline:
            began = time.process_time()
            peak_bytes = max(peak_bytes, _memory_of(self._living()))
            pause = _PAUSE_PER_SAMPLING_TIME * (time.process_time() - began)
            stop.wait(max(pause, _SHORTEST_PAUSE_SECONDS))
        return peak_bytes

    def end(self) -> None:
        """Asks every process to end, and kills those that have not after a few seconds."""
        for process in self._living():
            with suppress(psutil.Error):
                process.terminate()
        deadline = time.monotonic() + _GRACE_SECONDS
        while self._living() and time.monotonic() < deadline:
            time.sleep(_SHORTEST_PAUSE_SECONDS)
        for process in self._living():
            with suppress(psutil.Error):
                process.kill()

    def _living(self) -> set[psutil.Process]:
        self._seen = set(filter(_is_alive, {*self._seen, *psutil.Process().children(True)}))
        return self._seen


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _memory_of(processes: set[psutil.Process]) -> int:
    """Their bytes of RAM. Forked workers share most of their pages, which must count only once."""
    knows_sharing = sys.platform == "linux" and len(processes) > 1
    sizes: list[Any] = []
    for process in processes:
        with suppress(psutil.Error):  # It may just have ended.
            sizes.append(process.memory_full_info() if knows_sharing else process.memory_info())
    if not knows_sharing or not sizes:
        return sum(size.rss for size in sizes)
    # Either total can only be too low. The first leaves out the share of other programs that use
    # the same libraries, and the second whatever only the smaller processes share.
    proportional = sum(size.pss for size in sizes)
    *smaller, largest = sorted(sizes, key=lambda size: size.rss)
    return max(proportional, largest.rss + sum(size.uss for size in smaller))


def _largest_peak() -> int:
    """The peak of the largest single process. The system records it, so no spike is missed."""
    if sys.platform == "win32":
        return 0
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return unit * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss


def main() -> None:
    job = Job(*json.loads(sys.stdin.readline()))
    stop = threading.Event()

    def wait_for_the_input_to_close() -> None:
        os.read(sys.stdin.fileno(), 1)
        stop.set()

    threading.Thread(target=wait_for_the_input_to_close, daemon=True).start()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print(json.dumps(supervise(job, stop)))


if __name__ == "__main__":
    main()
