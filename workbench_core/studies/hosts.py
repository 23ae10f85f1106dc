"""Other machines as further devices: the names of their devices, and services that wait for them.

A device of a host is named like `cuda:0@lab`. One of this machine is just `cuda:0`.
"""

import time
from collections.abc import Callable, Iterable

from workbench_core.client.forked import ForkServer
from workbench_core.client.hosts.service import HostService
from workbench_core.client.hosts.ssh import HostUnreachable
from workbench_core.client.service import Service
from workbench_core.errors import Cancelled
from workbench_core.spec.protocol.base import Progress, ReplyT, Request, ignore_progress
from workbench_core.spec.protocol.whole_runs import THIS_MACHINE

_FIRST_PAUSE_SECONDS = 1
_LONGEST_PAUSE_SECONDS = 120


def on_host(devices: Iterable[str], host: str) -> list[str]:
    """The queue's names for those devices of the host."""
    return [device if host == THIS_MACHINE else f"{device}@{host}" for device in devices]


def split_device(name: str) -> tuple[str, str]:
    """The device as its own machine calls it, and that machine."""
    device, _, host = name.partition("@")
    return device, host or THIS_MACHINE


def host_of_device(name: str) -> str:
    return split_device(name)[1]


def by_host(devices: Iterable[str]) -> dict[str, list[str]]:
    grouped: dict[str, list[str]] = {}
    for device in devices:
        grouped.setdefault(host_of_device(device), []).append(device)
    return grouped


class Pauses:
    """The ever longer waits between attempts to reach a host."""

    def __init__(self) -> None:
        self._seconds = _FIRST_PAUSE_SECONDS

    def wait(self, unless: Callable[[], bool]) -> None:
        deadline = time.monotonic() + self._seconds
        self._seconds = min(2 * self._seconds, _LONGEST_PAUSE_SECONDS)
        while time.monotonic() < deadline and not unless():
            time.sleep(0.5)


class Connections:
    """Makes one study's services. A host that has answered once is waited for if it is lost."""

    def __init__(self) -> None:
        self._reached: set[str] = set()
        self._fork_server = ForkServer()

    def new_service(self, host: str) -> Service:
        if host == THIS_MACHINE:
            return self._fork_server.new_service()
        return _PatientService(host, self._reached)

    def close(self) -> None:
        self._fork_server.close()


class _PatientService(HostService):
    """A connection waits only for a host that has answered it. A study opens many connections."""

    def __init__(self, host: str, reached: set[str]) -> None:
        super().__init__(host)
        self._reached = reached

    def ask(
        self,
        request: Request[ReplyT],
        progress: Progress = ignore_progress,
        cancelled: Callable[[], bool] = lambda: False,
    ) -> ReplyT:
        pauses = Pauses()
        while True:
            try:
                reply = super().ask(request, progress, cancelled)
            except HostUnreachable:
                if self.host not in self._reached:
                    raise
                progress(f"Connecting to {self.host} again", 0, 0)
                pauses.wait(unless=cancelled)
                if cancelled():
                    raise Cancelled("Cancelled.") from None
            else:
                self._reached.add(self.host)
                return reply
