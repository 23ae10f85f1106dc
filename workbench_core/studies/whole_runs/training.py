"""Trains one whole run of a study, or goes on with one that was begun."""

import math
import threading
import time
from collections.abc import Callable, Mapping

from workbench_core.client.hosts.ssh import HostError
from workbench_core.client.service import Service
from workbench_core.errors import Cancelled, InputError, RunFailed, TrickbenchError
from workbench_core.spec.protocol.training import ResumeRequest, TrainRequest
from workbench_core.spec.protocol.whole_runs import DataIdentityRequest
from workbench_core.store.commands import send_command
from workbench_core.store.contents import RunContents
from workbench_core.store.disk import DISK_IS_FULL
from workbench_core.store.live_folder import LiveFolder
from workbench_core.store.lock import WriterLock
from workbench_core.store.ticket import host_of
from workbench_core.store.trimming import drop_checkpoints
from workbench_core.studies.hosts import host_of_device, on_host, split_device
from workbench_core.studies.saved.origin import Present
from workbench_core.studies.whole_runs.assignment import Assignment, Option
from workbench_core.studies.whole_runs.shelf import WholeRun, has_result, outcome_of

_STOP_SECONDS = 30
"""How long a run may take to save its checkpoint when it is stopped, before it is killed."""
_ATTEMPTS = 2


class Services:
    """A service process for each device in use. A machine's first is the study's own, and warm."""

    def __init__(self, own: Mapping[str, Service], new: Callable[[str], Service]) -> None:
        """`own` has the study's service on each machine, and `new` makes another on one."""
        self._own = own
        self._new = new
        self._by_device: dict[str, Service] = {}
        self._lock = threading.Lock()

    def on(self, device: str) -> Service:
        host = host_of_device(device)
        with self._lock:
            if device not in self._by_device:
                is_taken = self._own[host] in self._by_device.values()
                self._by_device[device] = self._new(host) if is_taken else self._own[host]
            return self._by_device[device]

    def free(self, device: str) -> None:
        with self._lock:
            service = self._by_device.pop(device, None)
        if service is not None and service not in self._own.values():
            service.close()

    def free_all(self) -> None:
        for device in list(self._by_device):
            self.free(device)


class Training:
    """The task of getting one whole run. It holds the run's lock, so no other study trains it."""

    def __init__(
        self,
        options: Mapping[str, Option],
        assignment: Assignment,
        service_on: Callable[[str], Service],
    ) -> None:
        self.wanted = assignment.allowed(options)[0].wanted
        """The run on the machine that has claimed it. Until then, on the first that may."""
        self.takes_all_devices = self.wanted.experiment.is_distributed
        self.outcome: WholeRun | RunFailed | None = None
        self.was_trained = False
        self._options = options
        self._assignment = assignment
        self._service_on = service_on
        self._lock: WriterLock
        self._kill_at = math.inf
        self._tell_at = 0.0
        self._began_on: list[str] = []
        begun = self.wanted.read(self.wanted.path)
        if begun is not None and not self.takes_all_devices:
            self._began_on = on_host([_device_of(begun)], self.wanted.origin.hardware.host)

    @property
    def devices(self) -> list[str]:
        options = self._assignment.allowed(self._options)
        devices = [device for option in options for device in option.devices]
        # A run must resume on the device that it began on.
        return [device for device in devices if device in self._began_on] or devices

    def claim(self, device: str) -> bool:
        option = self._options[host_of_device(device)]
        wanted = option.wanted
        self._kill_at = math.inf
        self._tell_at = 0.0
        wanted.folder.mkdir(parents=True, exist_ok=True)
        self._lock = WriterLock(wanted.folder.parent / f".{wanted.key}.lock")
        # The ranks of a study that was killed may still be saving their checkpoint.
        if LiveFolder(wanted.path).has_writer() or not self._lock.acquire(timeout=0.01):
            return False
        self.wanted = wanted
        self._assignment.settle(option)
        return True

    def run(self, device: str) -> None:
        try:
            self.outcome = self.wanted.take()  # Another study may have trained it meanwhile.
            if self.outcome is None:
                self.outcome = self._train(device)
        finally:
            self._lock.remove()

    def stop(self, at_once: bool) -> None:
        """A run that is training saves a checkpoint first. Anything else is killed."""
        now = time.monotonic()
        path = self.wanted.path
        # It is told again each second, since a run that is still preparing takes no commands.
        if now >= self._tell_at:
            self._tell_at = now + 1
            is_training = path.exists() and send_command(path, "stop")
            self._kill_at = min(self._kill_at, now + (_STOP_SECONDS if is_training else 0))
        if at_once:
            self._kill_at = now

    def _train(self, device: str) -> WholeRun | RunFailed:
        wanted = self.wanted
        service = self._service_on(device)
        for _ in range(_ATTEMPTS):
            was_on_host = host_of(wanted.path) is not None
            failure = self._attempt(service, device)
            contents = wanted.read(wanted.path)
            if contents is not None and has_result(contents):
                self._check_origin(service)
                drop_checkpoints(wanted.path)
                return outcome_of(wanted.path, contents, reused=not self.was_trained)
            if failure is None:  # It was stopped or steered, by this study or by hand.
                raise Cancelled(f"The run {wanted.path} was stopped or changed.")
            if DISK_IS_FULL in str(failure):  # That says nothing about the experiment.
                raise TrickbenchError(
                    f"The study stopped because {DISK_IS_FULL}. Free some space, and continue it."
                )
            if contents is None and was_on_host:
                continue  # Its study was killed just as it left, and it never began there.
            if contents is None or contents.facts["status"] != "interrupted":
                break  # Only a run whose process was killed is worth another attempt.
        assert failure is not None
        return failure

    def _attempt(self, service: Service, device: str) -> RunFailed | None:
        request = self._request(device)
        if request is None:
            return None
        self.was_trained = True
        try:
            service.ask(request, cancelled=self._must_die)
        except RunFailed as error:
            if host_of(self.wanted.path):  # Only following it has failed, so it has no result yet.
                raise TrickbenchError(str(error)) from None
            return error
        except InputError as error:
            if isinstance(error, HostError) or host_of(self.wanted.path):
                raise  # That says nothing about the run, which must be kept.
            if DISK_IS_FULL in str(error):
                return RunFailed(str(error))
            if not isinstance(request, ResumeRequest) or LiveFolder(request.run).has_writer():
                raise
            self.wanted.discard()  # It cannot be resumed, so it starts again.
            return self._attempt(service, device)
        return None

    def _request(self, device: str) -> TrainRequest | ResumeRequest | None:
        """None if the run has ended, and its study was killed before it could accept it."""
        wanted = self.wanted
        own_name, host = split_device(device)
        if host_of(wanted.path):  # It has gone on without this study, or ended there.
            return ResumeRequest(wanted.path)
        begun = wanted.read(wanted.path)
        # A timed run starts again, since its clock would count a second warm-up.
        if begun is not None and not wanted.timed:
            if has_result(begun):
                return None
            if on_host([_device_of(begun)], host)[0] in self.devices:
                return ResumeRequest(wanted.path)
        wanted.discard()
        values: dict[str, object] = {"train.keep_checkpoints": 1}
        if not self.takes_all_devices:
            values["train.device"] = own_name
        return TrainRequest(wanted.experiment.with_values(values), wanted.path)

    def _check_origin(self, service: Service) -> None:
        """A run that may have seen other data or code than its name says must not be kept."""
        experiment, origin = self.wanted.experiment, self.wanted.origin
        data = service.ask(DataIdentityRequest(experiment), cancelled=self._must_die)
        now = Present().origin(experiment, data.fingerprint, origin.hardware)
        if change := origin.difference_from(now):
            self.wanted.discard()
            raise InputError(
                f"{change} That happened while the study ran, so it cannot go on. Ask again to "
                "start a new one."
            )

    def _must_die(self) -> bool:
        return time.monotonic() >= self._kill_at


def _device_of(run: RunContents) -> str:
    return str(run.facts["plan"]["choices"]["train.device"])
