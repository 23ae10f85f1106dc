"""The worker process: warms up, serves one run, and exits."""

import os
import sys
import threading
from collections.abc import Sequence
from pathlib import Path

from workbench_core.engine.interrupts import StopRequest, stop_on_signals
from workbench_core.engine.pipes import ParentLink, lower_priority
from workbench_core.errors import TrickbenchError


def main() -> None:
    if "--background" in sys.argv:
        lower_priority()
    busy, stop = threading.Event(), StopRequest()

    def parent_left() -> None:
        stop.reason = "its parent let go"
        if not busy.is_set():
            os._exit(0)

    parent = ParentLink(parent_left)
    # Optimizers and meta tensors import this on first use. It takes seconds, and no CUDA.
    import torch._dynamo  # noqa: F401

    from workbench_core.engine.session import Session
    from workbench_core.experiment.files import parse_experiment

    job = parent.receive()
    busy.set()
    started = False

    def announce_start(records: Sequence[object]) -> None:
        nonlocal started
        if not started:
            started = True
            parent.send(started=True)

    with stop_on_signals(stop):
        session = Session(
            Path(job["path"]), stop, announce_start, parent.send_progress, job["single_step"]
        )
        try:
            text = job["experiment"]
            parent.send(ended=session.start(parse_experiment(text)) if text else session.resume())
        except TrickbenchError as error:
            parent.send_error(error)


if __name__ == "__main__":
    main()
