"""The worker process: warms up, serves one run or one rank of it, and exits."""

import json
import os
import sys
import threading
from collections.abc import Sequence
from pathlib import Path

from workbench_core.backend.engine.interrupts import StopRequest, stop_on_signals
from workbench_core.backend.engine.pipes import ParentLink, lower_priority
from workbench_core.errors import TrickbenchError
from workbench_core.spec.experiment import user_code


def main() -> None:
    if "--background" in sys.argv:
        lower_priority()
    busy, stop = threading.Event(), StopRequest()
    if "--job" in sys.argv:
        busy.set()  # The other ranks would wait for it.

    def parent_left() -> None:
        stop.reason = "its parent let go"
        if not busy.is_set():
            os._exit(0)

    parent = ParentLink(parent_left)
    # Optimizers and meta tensors import this on first use. It takes seconds, and no CUDA.
    import torch._dynamo  # noqa: F401

    from workbench_core.backend.data.listing import silent
    from workbench_core.backend.engine.session import Session
    from workbench_core.spec.experiment.files import parse_experiment

    if "--job" in sys.argv:  # One of the ranks, which all share their pipes to the parent.
        job = json.loads(Path(sys.argv[-1]).read_text())
        user_code.trusted.update(job["trusted"])
        parent.send(pid=os.getpid())
    else:
        job = parent.receive()
    busy.set()
    started, speaks = False, "--job" not in sys.argv or os.environ["RANK"] == "0"

    def announce_start(records: Sequence[object]) -> None:
        nonlocal started
        if not started:
            started = True
            parent.send(started=True)

    with stop_on_signals(stop):
        progress = parent.send_progress if speaks else silent
        session = Session(
            Path(job["path"]), stop, announce_start, progress, job.get("single_step", False)
        )
        try:
            text = job["experiment"]
            if "trial" in job:
                status = session.try_out(parse_experiment(text), *job["trial"])
            else:
                status = session.start(parse_experiment(text)) if text else session.resume()
            if speaks:
                parent.send(ended=status)
        except TrickbenchError as error:
            parent.send_error(error)
            if "--job" in sys.argv:
                os._exit(error.exit_status)  # At once: the others notice by their connections.


if __name__ == "__main__":
    main()
