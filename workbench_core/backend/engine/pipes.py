"""A child process's end of the pipes to its parent: one JSON object a line, each way."""

import json
import os
import queue
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from workbench_core.errors import TrickbenchError
from workbench_core.spec.experiment import user_code


class ParentLink:
    def __init__(self, on_close: Callable[[], None]) -> None:
        """`on_close` runs, on another thread, when the parent lets go or dies."""
        # Private copies, so that nothing a library prints or reads can touch the protocol.
        self._replies = os.fdopen(os.dup(1), "wb", buffering=0)
        requests = os.dup(0)
        os.dup2(2, 1)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        self._doing, self._told_at = "", 0.0
        self._requests: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        threading.Thread(target=self._listen, args=(requests, on_close), daemon=True).start()

    def receive(self) -> dict[str, Any]:
        request = self._requests.get()
        user_code.trusted.update(request["trusted"])
        return request

    def send(self, **message: Any) -> None:
        with suppress(OSError):  # The parent is gone, which `on_close` deals with.
            rest = memoryview(json.dumps(message, default=os.fspath).encode() + b"\n")
            while len(rest):
                rest = rest[self._replies.write(rest) :]

    def send_error(self, error: TrickbenchError) -> None:
        self.send(error=str(error), exit_status=error.exit_status, key=error.key)

    def send_progress(self, doing: str, done: int, total: int) -> None:
        if doing != self._doing or time.monotonic() - self._told_at > 0.05:
            self._doing, self._told_at = doing, time.monotonic()
            self.send(progress=[doing, done, total])

    def _listen(self, descriptor: int, on_close: Callable[[], None]) -> None:
        unfinished = b""
        while chunk := os.read(descriptor, 65536):
            *lines, unfinished = (unfinished + chunk).split(b"\n")
            for line in lines:
                self._requests.put(json.loads(line))
        on_close()


def lower_priority() -> None:
    """Keeps the window responsive. Call it before any thread starts: they inherit it."""
    import psutil

    with suppress(psutil.Error):
        if sys.platform == "win32":
            psutil.Process().nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)
        else:
            os.nice(10)
