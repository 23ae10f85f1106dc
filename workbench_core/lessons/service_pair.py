"""Two service processes that work at the same time, one for each arm of a round."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path

from workbench_core.client.service import Service
from workbench_core.errors import Cancelled
from workbench_core.spec.protocol.base import ReplyT, Request
from workbench_core.spec.protocol.machine import DevicesRequest
from workbench_core.store.commands import send_command

_POLL_SECONDS = 0.05
_SAVING_SECONDS = 3
"""How long cancelled runs get to save a checkpoint, before their processes are killed."""


class ServicePair:
    """The processes stay alive between requests, so that only the first round waits for torch."""

    def __init__(self, cancelled: Callable[[], bool]) -> None:
        self._services = Service(), Service()
        self._pool = ThreadPoolExecutor(2, "lesson-arm")
        self._cancelled = cancelled
        self._abandoned = False

    def close(self) -> None:
        self._abandoned = True
        self._pool.shutdown()
        for service in self._services:
            service.close()

    def renew(self) -> None:
        """Replaces both processes by new ones, and waits until they have imported torch."""
        for service in self._services:
            service.close()
        self.ask_both([DevicesRequest(), DevicesRequest()])

    def ask_both(self, requests: Sequence[Request[ReplyT]]) -> list[ReplyT]:
        """Takes a request for each arm, and returns the replies in the same order."""
        return self.ask(dict(enumerate(requests)))

    def ask(
        self,
        requests: Mapping[int, Request[ReplyT]],
        while_waiting: Callable[[], None] = lambda: None,
        runs: Sequence[Path] = (),
    ) -> list[ReplyT]:
        """Sends each request to the process of that arm, and waits for all the replies.

        `runs` are the files that the requests train into. If the wait is cancelled or interrupted,
        they are told to stop, so that they can be resumed.
        """
        return [future.result() for future in self._wait_for(requests, while_waiting, runs)]

    def attempt(self, requests: Mapping[int, Request[ReplyT]]) -> dict[int, ReplyT | Exception]:
        """Like `ask`, but a request that fails gives its error, and the other keeps its reply."""
        outcomes: dict[int, ReplyT | Exception] = {}
        for side, future in zip(requests, self._wait_for(requests), strict=True):
            try:
                outcomes[side] = future.result()
            except Exception as error:
                outcomes[side] = error
        return outcomes

    def _wait_for(
        self,
        requests: Mapping[int, Request[ReplyT]],
        while_waiting: Callable[[], None] = lambda: None,
        runs: Sequence[Path] = (),
    ) -> list[Future[ReplyT]]:
        self._abandoned = False
        futures = [self._pool.submit(self._ask, side, each) for side, each in requests.items()]
        try:
            while wait(futures, _POLL_SECONDS).not_done:
                while_waiting()
                if self._cancelled():
                    raise Cancelled("Cancelled.")
        except BaseException:  # This includes Ctrl-C.
            delivered = [send_command(path, "stop") for path in runs]
            if any(delivered):
                wait(futures, _SAVING_SECONDS)
            self._abandoned = True
            wait(futures)
            raise
        return futures

    def _ask(self, side: int, request: Request[ReplyT]) -> ReplyT:
        return self._services[side].ask(request, cancelled=lambda: self._abandoned)
