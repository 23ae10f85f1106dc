"""Turns Ctrl-C and termination into a request to stop between two steps."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType


class StopRequest:
    """A flag that a signal handler may set; an Event's lock could deadlock there."""

    reason: str | None = None


@contextmanager
def stop_on_signals(request: StopRequest) -> Iterator[None]:
    """A second Ctrl-C leaves at once, and the run then shows as interrupted."""

    def handle(number: int, frame: FrameType | None) -> None:
        if request.reason == signal.Signals(number).name == "SIGINT":
            os._exit(130)
        request.reason = signal.Signals(number).name

    numbers = [signal.SIGINT, signal.SIGTERM]
    hangup = getattr(signal, "SIGHUP", None)
    if hangup and signal.getsignal(hangup) != signal.SIG_IGN:  # nohup ignores it on purpose.
        numbers.append(hangup)
    if threading.current_thread() is not threading.main_thread():
        numbers = []
    previous = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
