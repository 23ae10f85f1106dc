"""The laptop's handle on a run that trains on a host."""

import queue
import threading
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Self

from workbench_core.client.hosts.connection import Connection
from workbench_core.client.hosts.departure import Departure, ResumedRun
from workbench_core.client.hosts.packets import Done
from workbench_core.client.hosts.relay import Relay
from workbench_core.client.hosts.staging import Listings, Stager
from workbench_core.errors import Cancelled, InputError, RunFailed, TrickbenchError, first_line
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.records import Status
from workbench_core.spec.protocol.base import Progress, ignore_progress
from workbench_core.spec.protocol.messages import ProgressUpdate, RunEnded, RunStarted
from workbench_core.store.disk import DISK_IS_FULL, explain_write_error
from workbench_core.store.live_folder import LiveFolder
from workbench_core.store.ticket import (
    Ticket,
    host_of,
    how_to_attach,
    read_ticket,
    remove_ticket,
    write_ticket,
)
from workbench_core.store.writer import RunWriter

_Update = ProgressUpdate | RunStarted | RunEnded | TrickbenchError


class HostWorker:
    """Trains one run on a host, and is used like a `Worker`. A thread relays the run.

    There is one difference: the run goes on after `shut_down`, and after this process has ended.
    """

    def __init__(self, host: str, listings: Listings | None = None) -> None:
        """`listings` spares reading data again that an earlier run or request has read."""
        self.host = host
        self.started = False
        """True once the run file exists on this machine."""
        self.status: Status | None = None
        """How the run ended, or None until it is home."""
        self._updates: queue.SimpleQueue[_Update] = queue.SimpleQueue()
        self._stopping = threading.Event()
        self._detaching = threading.Event()
        self._thread: threading.Thread | None = None
        self._connection = Connection(host)
        self._connection.progress = self._report
        self._stager = Stager(self._connection, listings)

    @classmethod
    def attach(cls, path: Path) -> Self:
        """Catches up with a run that is still on its host, and follows it from there."""
        worker = cls(_ticket_of(path).host)
        worker._run_in_thread(path, partial(worker._attach, path))
        return worker

    def begin(
        self,
        path: Path,
        experiment: Experiment | None,
        single_step: bool = False,
        data: Sequence[Path] = (),
        device: str | None = None,
    ) -> None:
        """Starts to train `experiment` into `path`. With None, resumes the run that is there."""
        departure = Departure(self._connection, self._stager, path.resolve(), single_step, device)
        if experiment is not None:
            self._run_in_thread(path, partial(self._depart, departure, experiment))
            return
        try:
            # This cannot wait for the thread, as the caller may take back its choice of code.
            resumed = ResumedRun.of(path, data)
        except TrickbenchError as error:
            self._updates.put(error)
        else:
            self._run_in_thread(path, partial(self._depart, departure, resumed))

    def wait(self, timeout: float, progress: Progress = ignore_progress) -> None:
        """Handles one update, if one comes in time. Raises the run's error."""
        with suppress(queue.Empty):
            match self._updates.get(timeout=timeout):
                case ProgressUpdate() as update:
                    progress(*update.progress)
                case RunStarted():
                    self.started = True
                case RunEnded(ended=status):
                    self.status = status
                case TrickbenchError() as error:
                    raise error

    def train_to_end(
        self,
        path: Path,
        experiment: Experiment | None,
        meanwhile: Callable[[], None] = lambda: None,
        data: Sequence[Path] = (),
        device: str | None = None,
        progress: Progress = ignore_progress,
    ) -> None:
        """Begins the run, and then does as `follow_to_end`."""
        self.begin(path, experiment, data=data, device=device)
        self.follow_to_end(meanwhile, progress)

    def follow_to_end(
        self, meanwhile: Callable[[], None] = lambda: None, progress: Progress = ignore_progress
    ) -> None:
        """Waits until the run is home, calling `meanwhile` at least ten times a second.

        An interrupt, or an error in `meanwhile`, stops the run and waits for it to come home.
        After a second interrupt, or without a connection, the run stays on the host.
        """
        try:
            while self.status is None:
                self.wait(0.1, progress)
                meanwhile()
        except BaseException:
            self.close_input()
            while self._thread and self._thread.is_alive() and not self._connection.is_cut:
                self._thread.join(0.1)
            raise
        finally:
            self.shut_down()

    def close_input(self) -> None:
        """Stops the run, as it does a `Worker`. It saves a checkpoint and comes home."""
        self._stopping.set()

    def shut_down(self, timeout: float | None = None) -> None:
        """Lets go of the run, which goes on on the host unless it is over."""
        self._detaching.set()
        if self._thread is not None:
            self._thread.join(timeout)

    def _run_in_thread(self, path: Path, work: Callable[[], Status]) -> None:
        def run() -> None:
            try:
                with closing(self._connection):
                    outcome: _Update = RunEnded(ended=work())
            except Exception as error:
                outcome = _explain(error, path, self.host)
            self._updates.put(outcome)

        self._thread = threading.Thread(target=run, name="relay", daemon=True)
        self._thread.start()

    def _depart(self, departure: Departure, run: Experiment | ResumedRun | None) -> Status:
        if run is None:
            return "finished"
        path = departure.path
        self._connection.cancelled = lambda: self._stopping.is_set() or self._detaching.is_set()
        with RunWriter(path, new=isinstance(run, Experiment)) as writer:
            self._report(f"Connecting to {self.host}", 0, 0)
            try:
                if isinstance(run, Experiment):
                    ticket, start = departure.of_new_run(run)
                else:
                    ticket, start = departure.of_resumed_run(run)
            except Cancelled:
                raise Cancelled("Stopped before training began; nothing was written.") from None
            self._connection.cancelled = self._detaching.is_set
            write_ticket(path, ticket)  # This comes first, so that no job is ever unaccounted for.
            self._connection.call(start, Done)
            return self._relay(writer, ticket)

    def _attach(self, path: Path) -> Status:
        if LiveFolder(path).has_writer():
            raise InputError(
                f"A window or another command is following {path} already, and will bring it "
                "home. Use 'trickbench show' or 'steer' on it."
            )
        self._connection.cancelled = self._detaching.is_set
        with RunWriter(path, new=not path.exists(), for_host=True) as writer:
            self._report(f"Connecting to {self.host}", 0, 0)
            return self._relay(writer, _ticket_of(path))

    def _relay(self, writer: RunWriter, ticket: Ticket) -> Status:
        on_start = partial(self._updates.put, RunStarted())
        relay = Relay(self._connection, writer, ticket, on_start, self._stopping.is_set)
        return relay.follow_to_end()

    def _report(self, activity: str, done: int, total: int) -> None:
        self._updates.put(ProgressUpdate(progress=(activity, done, total)))


def forget_host(path: Path) -> None:
    """Gives up on a run's host. The run keeps what has arrived, and can be resumed elsewhere."""
    _ticket_of(path)
    with RunWriter(path, new=False, for_host=True):
        remove_ticket(path)


def _ticket_of(path: Path) -> Ticket:
    ticket = read_ticket(path)
    if ticket is None:
        raise InputError(
            f"{path} is not on a host, so there is nothing to attach to. 'trickbench attach' "
            "lists the runs that are."
        )
    return ticket


def _explain(error: Exception, path: Path, host: str) -> TrickbenchError:
    """The error in plain words. If the run is still on its host, it says how to get it back."""
    if isinstance(error, OSError):
        error = RunFailed(explain_write_error(error, path))
    elif not isinstance(error, TrickbenchError):
        error = RunFailed(f"Following the run failed: {type(error).__name__}: {first_line(error)}.")
    has_own_advice = type(error) is InputError and DISK_IS_FULL not in str(error)
    if host_of(path) is None or has_own_advice:
        return error
    cause = "" if isinstance(error, Cancelled) else f"{error} "
    return type(error)(f"{cause}The run is still on {host}. {how_to_attach(path)}")
