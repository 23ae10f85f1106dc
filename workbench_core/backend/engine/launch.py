"""Starts a run's ranks with torch's launcher, and follows them until the last has gone."""

import json
import os
import re
import signal
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from workbench_core.backend.data.listing import Progress
from workbench_core.backend.engine.group import LOST_CONTACT
from workbench_core.backend.engine.hardware import choose_device, choose_threads
from workbench_core.backend.engine.interrupts import StopRequest
from workbench_core.backend.engine.recorder import Watcher
from workbench_core.backend.tricks.ddp import rank_count
from workbench_core.client.child import Child
from workbench_core.errors import InputError, RunFailed, TrickbenchError
from workbench_core.spec.catalog.trick_options import Ddp
from workbench_core.spec.experiment import user_code
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.records import Reset, Status
from workbench_core.store.follower import Follower

_GRACE_SECONDS = 5
"""For the others to record a rank's death, before they are killed."""


def launch(
    job: dict[str, Any],
    experiment: Experiment,
    stop: StopRequest,
    watch: Watcher,
    progress: Progress,
) -> Any:
    """Each rank does `job`, as a worker would. They share one pipe to us, and stop if it closes.

    Returns the run's status, or a trial's result.
    """
    options = experiment.tricks["ddp"]
    assert isinstance(options, Ddp)
    count = rank_count(options, choose_device(experiment.train.device))
    for name in options.devices:
        choose_device(name, "tricks.ddp.devices")
    progress(f"Starting {count} ranks", 0, 0)
    with tempfile.TemporaryDirectory(prefix="trickbench-") as folder:
        file = Path(folder, "job.json")
        file.write_text(json.dumps(job | {"trusted": list(user_code.trusted)}))
        launcher = Child(
            "torch.distributed.run",
            *("--standalone", "--local-addr=127.0.0.1", f"--nproc-per-node={count}"),
            *(
                f"--log-dir={folder}",
                "-m",
                "workbench_core.backend.engine.worker",
                "--job",
                str(file),
            ),
            environment=_environment(count),
        )
        return _Watch(launcher, Path(job["path"]), watch, progress).until_the_end(stop)


def _environment(count: int) -> dict[str, str]:
    threads = max(choose_threads("auto") // count, 1)
    wanted = {"OMP_NUM_THREADS": str(threads), "PYTHONSAFEPATH": "1"}
    if loopback := next((name for name in psutil.net_if_addrs() if name in ("lo", "lo0")), None):
        wanted["GLOO_SOCKET_IFNAME"] = os.environ.get("GLOO_SOCKET_IFNAME", loopback)
    return wanted


class _Watch:
    def __init__(self, launcher: Child, path: Path, watch: Watcher, progress: Progress) -> None:
        self._launcher, self._watch, self._progress = launcher, watch, progress
        self._follower, self._started = Follower(path), False
        self._ranks: list[psutil.Process] = []
        self._status: Status | None = None
        self._errors: list[TrickbenchError] = []

    def until_the_end(self, stop: StopRequest) -> Status:
        try:
            while self._launcher.alive and all(map(_lives, self._ranks)):
                if stop.reason:
                    self._launcher.let_go()
                self._listen()
            # With the launcher gone but every rank alive, they stop as they would for us.
            self._launcher.let_go()
            self._wait(lambda: bool(self._ranks) and all(map(_lives, self._ranks)), 600)
            patience = 600 if self._status else _GRACE_SECONDS
            self._wait(lambda: any(map(_lives, self._ranks)), patience)
        finally:
            for rank in filter(_lives, self._ranks):
                with suppress(psutil.Error):
                    rank.kill()
            self._wait(lambda: self._launcher.alive, _GRACE_SECONDS)
            while self._listen(0):
                pass
            death = _first_death(self._launcher.last_words(20_000))
            self._launcher.kill()
        if self._status is not None:
            return self._status
        first_hand = [error for error in self._errors if LOST_CONTACT not in str(error)]
        if first_hand or (self._errors and not (death and " died " in death)):
            raise (first_hand or self._errors)[0]
        raise RunFailed(death or LOST_CONTACT)

    def _wait(self, condition: Callable[[], bool], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while condition() and time.monotonic() < deadline:
            if not self._listen() and not self._launcher.alive:
                time.sleep(0.05)

    def _listen(self, timeout: float = 0.15) -> bool:
        """Take in one message and any new records. False if no message came."""
        message = self._launcher.next_message(timeout)
        if "error" in message:
            self._errors.append(self._launcher.error_in(message))
        elif "pid" in message:
            with suppress(psutil.Error):
                self._ranks.append(psutil.Process(message["pid"]))
        elif "progress" in message:
            self._progress(*message["progress"])
        self._started |= "started" in message
        self._status = message.get("ended", self._status)
        if self._started:
            with suppress(InputError):  # The file was moved; the ranks will say so.
                if records := self._follower.poll():
                    self._watch([each for each in records if not isinstance(each, Reset)])
        return bool(message)


def _lives(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _first_death(log: str) -> str | None:
    """From the summary that the launcher prints."""
    match = re.search(r"Root Cause.*?rank\s*: (\d+).*?exitcode\s*: (-?\d+)", log, re.DOTALL)
    if match is None:
        return f"The launcher failed: {log.strip().splitlines()[-1]}" if "Error" in log else None
    rank, code = map(int, match.groups())
    if code >= 0:
        return f"Rank {rank} exited with status {code}, and the run with it."
    hint = " The system may have run out of memory." if code == -9 else ""
    return f"Rank {rank} died ({signal.strsignal(-code)}), and the run with it.{hint}"
