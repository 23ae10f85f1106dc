"""Sends requests to the service of a host, and runs the host's doctor."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, fields
from typing import cast

from workbench_core.client.hosts.connection import Connection
from workbench_core.client.hosts.packets import VERSION, Checks, Examine
from workbench_core.client.hosts.staging import Listings, Moves, Stager, ask_host
from workbench_core.client.hosts.worker import HostWorker
from workbench_core.client.machine_checks import Check
from workbench_core.client.service import Service
from workbench_core.errors import Cancelled
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.records import Status
from workbench_core.spec.protocol.base import Progress, ReplyT, Request, ignore_progress
from workbench_core.spec.protocol.hosts import DeviceMemory, DeviceMemoryRequest
from workbench_core.spec.protocol.training import ResumeRequest, TrainRequest
from workbench_core.store.ticket import host_of


class HostService(Service):
    """A `Service` whose process runs on a host. Requests and replies have the laptop's paths.

    It takes requests about an experiment, whose files it stages first, and about the machine. A
    whole run trains as a job that survives a cut, and is home when its request returns.
    """

    def __init__(self, host: str) -> None:
        super().__init__()
        self.host = host
        self._connection = Connection(host)
        self._listings: Listings = {}

    def start(self) -> None:
        """Does nothing. The host's process starts with the first request."""

    def ask(
        self,
        request: Request[ReplyT],
        progress: Progress = ignore_progress,
        cancelled: Callable[[], bool] = lambda: False,
    ) -> ReplyT:
        if isinstance(request, TrainRequest | ResumeRequest):
            return cast(ReplyT, self._train(request, progress, cancelled))
        self._connection.progress = progress
        self._connection.cancelled = cancelled
        moves = Moves()
        for field in fields(request):
            if isinstance(experiment := getattr(request, field.name), Experiment):
                moves = Stager(self._connection, self._listings).stage(experiment)
        return ask_host(self._connection, request, moves)

    def close(self) -> None:
        """Ends the connection, and with it the host's service."""
        self._connection.close()

    def _train(
        self,
        request: TrainRequest | ResumeRequest,
        progress: Progress,
        cancelled: Callable[[], bool],
    ) -> Status:
        def stop_if_cancelled() -> None:
            if cancelled():
                raise Cancelled("Cancelled.")

        self.close()  # The run has a process of its own, and may need the service's GPU memory.
        worker = HostWorker(self.host, self._listings)
        if isinstance(request, TrainRequest):
            worker.begin(request.out, request.experiment)
        elif host_of(request.run) is None:
            worker.begin(request.run, None)
        else:
            worker = HostWorker.attach(request.run)
        worker.follow_to_end(stop_if_cancelled, progress)
        assert worker.status is not None
        return worker.status


@dataclass(frozen=True)
class HostReport:
    """What the doctor found on a host."""

    checks: list[Check]
    devices: list[DeviceMemory]
    """Its GPUs, and then its CPU. The list is empty if a check has failed that they depend on."""


def check_host(
    host: str, progress: Progress = ignore_progress, cancelled: Callable[[], bool] = lambda: False
) -> HostReport:
    """Raises `HostError` if the host cannot be reached, or has another version."""
    with closing(Connection(host)) as connection:
        connection.progress = progress
        connection.cancelled = cancelled
        progress(f"Connecting to {host}", 0, 0)
        checks = connection.call(Examine(), Checks).checks
        has_trained = any(check.name == "training" and check.status == "ok" for check in checks)
        devices = ask_host(connection, DeviceMemoryRequest(), Moves()) if has_trained else []
    reached = Check("connection", "ok", f"{host} has Trickbench {VERSION}, as this machine does.")
    return HostReport([reached, *checks], devices)
