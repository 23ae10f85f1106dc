"""A child process's end of the pipes to its parent. The parent's end is `client.child.Child`."""

import os
import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from workbench_core.errors import TrickbenchError
from workbench_core.spec.experiment import user_code
from workbench_core.spec.experiment.own_code import choices
from workbench_core.spec.protocol.messages import (
    ChildMessage,
    Failure,
    ParentMessage,
    ProgressUpdate,
    parse_parent_message,
)

_STDIN, _STDOUT, _STDERR = 0, 1, 2
_SECONDS_BETWEEN_UPDATES = 0.05


class ParentLink:
    """Takes over this process's standard input and output, and sends messages through them."""

    def __init__(self, on_close: Callable[[], None]) -> None:
        """`on_close` runs on another thread, when the parent closes the pipe or dies."""
        # The messages use private copies, so that a library that prints or reads cannot upset them.
        self._output = os.fdopen(os.dup(_STDOUT), "wb", buffering=0)
        input_descriptor = os.dup(_STDIN)
        os.dup2(_STDERR, _STDOUT)
        os.dup2(os.open(os.devnull, os.O_RDONLY), _STDIN)
        self._last_activity = ""
        self._last_update_time = 0.0
        self._lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=self._read, args=(input_descriptor, on_close), daemon=True).start()

    def receive(self) -> ParentMessage:
        """Waits for the next job."""
        return accept_job(self._lines.get())

    def send(self, message: ChildMessage) -> None:
        with suppress(OSError):  # The parent is gone, and `on_close` deals with that.
            unsent = memoryview(message.to_line())
            while unsent:
                written = self._output.write(unsent)
                unsent = unsent[written:]

    def send_error(self, error: TrickbenchError) -> None:
        self.send(Failure.from_error(error))

    def send_progress(self, activity: str, done: int, total: int) -> None:
        """A `Progress` callback. It sends at most 20 updates a second for one activity."""
        now = time.monotonic()
        is_due = now - self._last_update_time > _SECONDS_BETWEEN_UPDATES
        if is_due or activity != self._last_activity:
            self._last_activity = activity
            self._last_update_time = now
            self.send(ProgressUpdate(progress=(activity, done, total)))

    def _read(self, descriptor: int, on_close: Callable[[], None]) -> None:
        unfinished = b""
        while chunk := os.read(descriptor, 65536):
            *lines, unfinished = (unfinished + chunk).split(b"\n")
            for line in lines:
                self._lines.put(line)
        on_close()


def accept_job(line: bytes) -> ParentMessage:
    """Parses a job, and from now on follows the parent in which Python code may run."""
    job = parse_parent_message(line)
    user_code.trusted.update(job.trusted)
    choices.chosen.clear()
    choices.chosen.update(job.code_choices)
    return job
