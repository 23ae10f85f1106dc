"""Asks the service process questions, and starts it again if it has died."""

import json
from collections.abc import Callable
from typing import Any, overload

from workbench_core.client.child import Child
from workbench_core.errors import Cancelled
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.base import Progress, ReplyT, Request, ignore_progress
from workbench_core.spec.protocol.by_name import request_named, untyped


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
        if self._child is None or not self._child.alive:
            self.close()
            self._child = Child("workbench_core.backend.service.process")
        self._child.send(name=type(request).__name__, fields=request.dump())
        while "answer" not in (message := self._child.receive(0.05)):
            if "progress" in message:
                progress(*message["progress"])
            if cancelled():
                self.close()
                raise Cancelled("Cancelled.")
        return request.load_reply(message["answer"])

    def close(self) -> None:
        if self._child is not None:
            self._child.kill()
            self._child = None
