"""Turns Ctrl-C and termination signals into a request to stop between two steps."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from workbench_core.errors import Cancelled


class StopRequest:
    """A flag that a signal handler can set safely. The lock of an `Event` could deadlock there."""

    reason: str | None = None
    """Why the run should stop, or None while nobody has asked."""


@contextmanager
def stop_on_signals(request: StopRequest) -> Iterator[None]:
    """Set `request` on a signal. A second Ctrl-C exits at once, leaving the run interrupted."""

    def handle(number: int, frame: FrameType | None) -> None:
        name = signal.Signals(number).name
        if name == "SIGINT" and request.reason == name:
            os._exit(Cancelled.exit_status)
        request.reason = name

    previous = {number: signal.signal(number, handle) for number in _signals_to_handle()}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _signals_to_handle() -> list[signal.Signals]:
    if threading.current_thread() is not threading.main_thread():
        return []  # Python lets only the main thread install handlers.
    numbers = [signal.SIGINT, signal.SIGTERM]
    # Schedulers warn of a time limit with USR1 or USR2. nohup ignores a hangup on purpose.
    for name in ("SIGHUP", "SIGUSR1", "SIGUSR2"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) != signal.SIG_IGN:
            numbers.append(number)
    return numbers
