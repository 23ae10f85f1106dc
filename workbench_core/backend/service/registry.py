"""Records which function answers each type of request."""

from collections.abc import Callable
from typing import Any

from workbench_core.spec.protocol.base import Progress, ReplyT, Request

Handler = Callable[[Any, Progress], ReplyT]
"""Takes a request and a progress callback, and returns the reply."""

HANDLERS: dict[type[Request[Any]], Handler[Any]] = {}


def handles(request_type: type[Request[ReplyT]]) -> Callable[[Handler[ReplyT]], Handler[ReplyT]]:
    """Registers the function below as a handler. mypy checks that it returns the right reply."""

    def register(handler: Handler[ReplyT]) -> Handler[ReplyT]:
        HANDLERS[request_type] = handler
        return handler

    return register
