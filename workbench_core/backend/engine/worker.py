"""The worker process. It trains one run, or one rank of a run or a trial, and then exits.

It takes two flags. `--background` lowers its priority. `--job FILE` makes it a rank, which reads
its job from a file because all ranks share one pipe from the parent.
"""

import os
import sys
import threading
from collections.abc import Sequence
from pathlib import Path

from workbench_core.backend.engine.interrupts import StopRequest, stop_on_signals
from workbench_core.backend.engine.priority import lower_priority
from workbench_core.backend.engine.process_memory import lasting_imports
from workbench_core.errors import TrickbenchError


def main() -> None:
    if "--background" in sys.argv:
        lower_priority()
    _serve_one_job(job_file=Path(sys.argv[-1]) if "--job" in sys.argv else None)


def _serve_one_job(job_file: Path | None) -> None:
    from workbench_core.backend.engine.pipes import ParentLink, accept_job
    from workbench_core.spec.protocol import messages

    is_rank = job_file is not None
    stop = StopRequest()
    has_job = threading.Event()
    if is_rank:
        has_job.set()  # It must not exit early, since the other ranks would wait for it.

    def parent_left() -> None:
        stop.reason = "its parent process left"
        if not has_job.is_set():
            os._exit(0)

    parent = ParentLink(parent_left)
    # These take seconds, and come before the job so that a spare worker is ready for it.
    # Optimizers and meta tensors would import `_dynamo` on first use. It does not start CUDA.
    with lasting_imports():
        import torch._dynamo  # noqa: F401

        from workbench_core.backend.engine.session import Session
        from workbench_core.spec.experiment.files import parse_experiment
        from workbench_core.spec.protocol.base import ignore_progress

    if job_file is None:
        job = parent.receive()
    else:
        job = accept_job(job_file.read_bytes())
        parent.send(messages.RankStarted(pid=os.getpid()))
    has_job.set()
    is_main = not is_rank or os.environ["RANK"] == "0"
    progress = parent.send_progress if is_main else ignore_progress
    start_announced = False

    def announce_start(records: Sequence[object]) -> None:
        nonlocal start_announced
        if not start_announced:
            start_announced = True
            parent.send(messages.RunStarted())

    def do_job() -> messages.ChildMessage:
        if isinstance(job, messages.TrialJob):
            experiment = parse_experiment(job.experiment)
            result = Session(Path(), stop).try_out(experiment, job.samples, job.memory)
            return messages.TrialEnded(ended=result)
        assert isinstance(job, messages.RunJob)
        session = Session(job.path, stop, announce_start, progress, job.single_step)
        if job.experiment is None:
            return messages.RunEnded(ended=session.resume(job.data, job.device))
        return messages.RunEnded(ended=session.start(parse_experiment(job.experiment)))

    with stop_on_signals(stop):
        try:
            outcome = do_job()
            if is_main:
                parent.send(outcome)
        except TrickbenchError as error:
            parent.send_error(error)
            if is_rank:
                # Exit at once: the other ranks learn of the failure when its connections close.
                os._exit(error.exit_status)


if __name__ == "__main__":
    main()
