"""Starts the ranks of a run or a trial with torch's launcher, and follows them to their end."""

import os
import re
import signal
import tempfile
import time
from collections.abc import Callable, Container
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import psutil

from workbench_core.backend.engine.hardware import choose_threads, rank_count
from workbench_core.backend.engine.interrupts import StopRequest
from workbench_core.backend.engine.libuv import launcher_module
from workbench_core.backend.engine.process_group import LOST_CONTACT
from workbench_core.backend.engine.recorder import Watcher
from workbench_core.client.child import Child, memory_hint, signal_name
from workbench_core.errors import InputError, RunFailed, TrickbenchError
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.records import Fact, Reset, Status, event
from workbench_core.spec.protocol.base import Progress, ignore_progress
from workbench_core.spec.protocol.messages import (
    Failure,
    ProgressUpdate,
    RankStarted,
    RunEnded,
    RunJob,
    RunStarted,
    TrialEnded,
    TrialJob,
)
from workbench_core.spec.protocol.training import TrialResult
from workbench_core.store.checkpoints import list_checkpoints
from workbench_core.store.follower import Follower
from workbench_core.store.run import read_contents
from workbench_core.store.writer import RunWriter

_GRACE_SECONDS = 5
"""How long the other ranks get to record that one has died, before they are killed."""
_SAVING_SECONDS = 600
"""How long healthy ranks get to finish their step and save the run."""
_POLL_SECONDS = 0.15
_LOG_BYTES = 20_000


def launch_run(
    job: RunJob, experiment: Experiment, stop: StopRequest, watch: Watcher, progress: Progress
) -> Status:
    """Trains a run on several ranks, and passes its records on to `watch`."""
    follower = Follower(job.path)

    def relay_records() -> None:
        with suppress(InputError):  # The file was moved, which the ranks will report.
            if records := follower.poll():
                watch([record for record in records if not isinstance(record, Reset)])

    record_failure = partial(_record_failure, job.path)
    outcome = _launch(job, experiment, stop, progress, relay_records, record_failure)
    assert isinstance(outcome, RunEnded)
    return outcome.ended


def _record_failure(path: Path, error: TrickbenchError) -> None:
    """Ends the run as failed, unless rank 0 has done so.

    Under NCCL, rank 0 does not learn that another rank has failed. It waits for it until it is
    killed, and the run would count as interrupted, with no cause.
    """
    with suppress(TrickbenchError), RunWriter(path, new=False) as writer:
        contents = read_contents(path)
        if contents.facts["status"] in ("running", "interrupted"):
            steps = [checkpoint.step for checkpoint in list_checkpoints(path)] or [0]
            writer.begin(contents, keep_checkpoints=len(steps), last_step=max(steps))
            note = event(contents.facts["progress"]["step"], "error", str(error))
            writer.end("failed", [note, Fact("error", str(error))])


def launch_trial(experiment: Experiment, samples: int, memory: bool) -> TrialResult:
    """Runs a trial on several ranks."""
    job = TrialJob(experiment=experiment.to_toml(), samples=samples, memory=memory)
    outcome = _launch(job, experiment, StopRequest(), ignore_progress, lambda: None, lambda _: None)
    assert isinstance(outcome, TrialEnded)
    return outcome.ended


def _launch(
    job: RunJob | TrialJob,
    experiment: Experiment,
    stop: StopRequest,
    progress: Progress,
    relay_records: Callable[[], None],
    record_failure: Callable[[TrickbenchError], None],
) -> RunEnded | TrialEnded:
    """Each rank is a worker. They share the launcher's pipes to us, and stop if those close."""
    count = rank_count(experiment)
    progress(f"Starting {count} ranks", 0, 0)
    with tempfile.TemporaryDirectory(prefix="trickbench-") as folder:
        job_file = Path(folder, "job.json")
        job_file.write_bytes(job.to_line())
        arguments = [
            "--standalone",
            "--local-addr=127.0.0.1",
            f"--nproc-per-node={count}",
            f"--log-dir={folder}",
            "-m",
            "workbench_core.backend.engine.worker",
            "--job",
            str(job_file),
        ]
        launcher = Child(launcher_module(), *arguments, environment=_environment(count))
        return _Supervisor(launcher, progress, relay_records).wait_for_end(stop, record_failure)


def _environment(rank_count: int) -> dict[str, str]:
    threads = max(choose_threads("auto") // rank_count, 1)
    environment = {"OMP_NUM_THREADS": str(threads), "PYTHONSAFEPATH": "1"}
    for interface in psutil.net_if_addrs():
        if interface in ("lo", "lo0"):  # The ranks are all on this machine, so they use loopback.
            environment["GLOO_SOCKET_IFNAME"] = os.environ.get("GLOO_SOCKET_IFNAME", interface)
            break
    return environment


class _Supervisor:
    """Reads the ranks' messages, and makes sure that no rank outlives the others."""

    def __init__(
        self, launcher: Child, progress: Progress, relay_records: Callable[[], None]
    ) -> None:
        self._launcher = launcher
        self._progress = progress
        self._relay_records = relay_records
        self._run_started = False
        self._ranks: list[psutil.Process] = []
        self._outcome: RunEnded | TrialEnded | None = None
        self._errors: list[TrickbenchError] = []
        self._killed_pids: set[int] = set()

    def wait_for_end(
        self, stop: StopRequest, record_failure: Callable[[TrickbenchError], None]
    ) -> RunEnded | TrialEnded:
        """`record_failure` gets the error, if a rank reported one after the run had started."""
        try:
            # A rank that fails at once may be gone before it is watched, so its error counts too.
            while self._launcher.alive and self._all_ranks_alive() and not self._errors:
                if stop.reason:
                    self._launcher.close_input()
                self._poll()
            # If only the launcher has died, the ranks now stop and save as they would for us.
            self._launcher.close_input()
            self._poll_while(lambda: bool(self._ranks) and self._all_ranks_alive(), _SAVING_SECONDS)
            seconds = _GRACE_SECONDS if self._outcome is None else _SAVING_SECONDS
            self._poll_while(lambda: any(map(_is_alive, self._ranks)), seconds)
        finally:
            log = self._kill_everything()
        if self._outcome is None:
            cause = cause_of_failure(self._errors, log, self._killed_pids)
            if self._run_started and cause in self._errors and LOST_CONTACT not in str(cause):
                record_failure(cause)
            raise cause
        return self._outcome

    def _all_ranks_alive(self) -> bool:
        return all(map(_is_alive, self._ranks))

    def _kill_everything(self) -> str:
        """Returns the end of the launcher's log."""
        for rank in filter(_is_alive, self._ranks):
            with suppress(psutil.Error):
                rank.kill()
                self._killed_pids.add(rank.pid)
        self._poll_while(lambda: self._launcher.alive, _GRACE_SECONDS)
        while self._poll(timeout=0):
            pass
        log = self._launcher.stderr_tail(_LOG_BYTES)
        self._launcher.kill()
        return log

    def _poll_while(self, condition: Callable[[], bool], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while condition() and time.monotonic() < deadline:
            got_message = self._poll()
            if not got_message and not self._launcher.alive:  # Then `_poll` has not waited.
                time.sleep(0.05)

    def _poll(self, timeout: float = _POLL_SECONDS) -> bool:
        """Handles one message and any new records. Returns whether there was a message."""
        message = self._launcher.next_message(timeout)
        match message:
            case Failure():
                self._errors.append(message.to_error())
            case RankStarted():
                with suppress(psutil.Error):
                    self._ranks.append(psutil.Process(message.pid))
            case ProgressUpdate():
                self._progress(*message.progress)
            case RunStarted():
                self._run_started = True
            case RunEnded() | TrialEnded():
                self._outcome = message
        if self._run_started:
            self._relay_records()
        return message is not None


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


class _RankExit(NamedTuple):
    rank: int
    code: int
    """The exit status, or minus the number of the signal that ended the rank."""
    pid: int


def cause_of_failure(
    errors: list[TrickbenchError], log: str, killed_by_us: Container[int]
) -> TrickbenchError:
    """Finds what went wrong first, from the errors that the ranks sent and the launcher's log.

    Once one rank has failed, the others report that they lost contact, which explains nothing.
    """
    for error in errors:
        if LOST_CONTACT not in str(error):
            return error
    other_failures, _, root_cause = log.partition("Root Cause")
    exits = _exits_in(root_cause)
    if errors:
        # The launcher names the lowest of the ranks that ended between two of its polls, and that
        # may be one that only lost contact. It ends the remaining ranks with SIGTERM itself.
        for each in _exits_in(other_failures):
            if each.code != -signal.SIGTERM and each.pid not in killed_by_us:
                exits.append(each)
    for each in exits:
        if each.code < 0:
            died = f"Rank {each.rank} died ({signal_name(-each.code)}), and the run with it."
            return RunFailed(died + memory_hint(-each.code))
    if errors:
        return errors[0]
    if exits:
        first = exits[0]
        return RunFailed(f"Rank {first.rank} exited with status {first.code}, and the run with it.")
    if "Error" in log:
        return RunFailed(f"The launcher failed: {log.strip().splitlines()[-1]}")
    return RunFailed(LOST_CONTACT)


def _exits_in(summary: str) -> list[_RankExit]:
    """The failed ranks in a part of the summary that the launcher prints."""
    found = re.findall(r"rank\s*: (\d+) .*\n\s*exitcode\s*: (-?\d+) \(pid: (\d+)\)", summary)
    return [_RankExit(int(rank), int(code), int(pid)) for rank, code, pid in found]
