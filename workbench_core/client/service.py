"""Asks the service process questions, and starts it again if it has died."""

import json
from collections.abc import Callable
from typing import Any, overload

from workbench_core.client.child import Child
from workbench_core.errors import Cancelled
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.base import Progress, ReplyT, Request, ignore_progress
from workbench_core.spec.protocol.by_name import request_named, untyped
from workbench_core.spec.protocol.messages import Failure, ProgressUpdate, ServiceJob, ServiceReply

_POLL_SECONDS = 0.05


class Service:
    """For use by one thread at a time."""

    def __init__(self) -> None:
        self._child: Child | None = None

    @overload
    def ask(
        self,
        request: Request[ReplyT],
        /,
        progress: Progress = ...,
        cancelled: Callable[[], bool] = ...,
    ) -> ReplyT: ...

    @overload
    def ask(
        self,
        question: str,
        experiment: Experiment,
        /,
        progress: Progress = ...,
        cancelled: Callable[[], bool] = ...,
        details: Any = ...,
    ) -> Any: ...

    def ask(self, request: Any, /, *more: Any, **named: Any) -> Any:
        if isinstance(request, str):
            return self._ask_by_name(request, *more, **named)
        return self._ask(request, *more, **named)

    def _ask_by_name(
        self,
        name: str,
        experiment: Experiment,
        progress: Progress = ignore_progress,
        cancelled: Callable[[], bool] = lambda: False,
        details: Any = None,
    ) -> Any:
        request = request_named(name, experiment, details or {})
        return json.loads(
            json.dumps(untyped(name, request, self._ask(request, progress, cancelled)))
        )

    def _ask(
        self,
        request: Request[ReplyT],
        progress: Progress = ignore_progress,
        cancelled: Callable[[], bool] = lambda: False,
    ) -> ReplyT:
        """Waits for the reply. Raises the handler's error, or `Cancelled` once `cancelled()`."""
        if self._child is None or not self._child.alive:
            self.close()
            self._child = Child("workbench_core.backend.service.process")
        job = ServiceJob(name=type(request).__name__, fields=request.dump())
        try:
            self._child.send(job)
            reply = _wait_for_reply(self._child, progress, cancelled)
        except BaseException:
            # The service may still be at work, and its reply must not reach the next caller.
            self.close()
            raise
        if isinstance(reply, Failure):
            raise reply.to_error()
        return request.load_reply(reply.answer)

    def close(self) -> None:
        if self._child is not None:
            self._child.kill()
            self._child = None


def _wait_for_reply(
    child: Child, progress: Progress, cancelled: Callable[[], bool]
) -> ServiceReply | Failure:
    while True:
        message = child.receive(_POLL_SECONDS)
        if isinstance(message, ServiceReply | Failure):
            return message
        if isinstance(message, ProgressUpdate):
            progress(*message.progress)
        if cancelled():
            raise Cancelled("Cancelled.")
