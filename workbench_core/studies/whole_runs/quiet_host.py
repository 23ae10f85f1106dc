"""Timings on a host need that host to themselves, as those on this machine do."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Literal

from workbench_core.client.service import Service
from workbench_core.errors import TrickbenchError
from workbench_core.spec.protocol.whole_runs import QuietRequest
from workbench_core.studies.listener import Listener
from workbench_core.studies.whole_runs.quiet import OTHER_TIMINGS, Machine

_RELEASE_SECONDS = 2


class HostMachine(Machine):
    """A service on the host looks and locks for it, so a lost connection frees the host."""

    def __init__(
        self,
        folder: Callable[[], Path],
        devices: Callable[[], list[str]],
        listener: Listener,
        service: Service,
    ) -> None:
        # What the window trains on this machine has no say in timings on another.
        super().__init__(folder, devices, Listener(listener.progress, listener.cancelled))
        self._service = service
        self._holds_host = False

    def close(self) -> None:
        self._service.close()
        self._holds_host = False
        super().close()

    def is_timed_by_another(self) -> bool:
        return not self.is_held and self._ask("look") == OTHER_TIMINGS

    def _other_work(self) -> str:
        # Asking to hold it again takes it back after a cut connection.
        return self._ask("hold" if self._holds_host else "look")

    def _lock_timings(self) -> bool:
        self._holds_host = not self._ask("hold")
        return self._holds_host

    def _unlock_timings(self) -> None:
        if not self._holds_host:
            return
        self._holds_host = False
        deadline = time.monotonic() + _RELEASE_SECONDS
        with suppress(TrickbenchError):  # The service is then closed, which frees the host too.
            self._service.ask(
                QuietRequest("release"), cancelled=lambda: time.monotonic() > deadline
            )

    def _listed(self) -> AbstractContextManager[None]:
        return nullcontext()  # Its runs are listed on the host while they train.

    def _ask(self, action: Literal["look", "hold"]) -> str:
        request = QuietRequest(action, own_runs=tuple(self.own_runs))
        return self._service.ask(request, cancelled=self._listener.cancelled)
