"""What a cluster's node runs: one job of the queue, which is requeued when its time runs out."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from workbench_core.studies.job_training import run_job
from workbench_core.studies.jobs import JobFolder

if TYPE_CHECKING:
    from submitit.helpers import DelayedSubmission


class ClusterJob:
    """The function that submitit calls. It requeues only a function that has a `checkpoint`."""

    def __call__(self, path: str, job_id: str) -> None:
        from submitit import JobEnvironment
        from submitit.core.utils import UncompletedJobError

        folder = JobFolder(Path(path))
        signals = _Signals(warning=signal.Signals[f"SIG{JobEnvironment.USR_SIG}"])
        with signals.noted():
            run_job(path, job_id, must_leave=signals.has_any)
        job = folder.read(job_id)
        if job is None or job.outcome:
            return
        if signals.warning in signals.received:
            try:
                signal.raise_signal(signals.warning)  # submitit requeues the job, and exits.
            except UncompletedJobError:
                error = "It reached its time limit too often. Retry it, and it resumes."
                folder.save(replace(job, outcome="failed", error=error))
        elif signals.received and JobEnvironment().cluster == "local":
            folder.save(replace(job, outcome="stopped"))  # Only SLURM may start it again.

    def checkpoint(self, path: str, job_id: str) -> "DelayedSubmission":
        """The run has its own checkpoints, so the very same call resumes it."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self, path, job_id)


class _Signals:
    """The warning that comes before the time limit, and the SIGTERM that ends or preempts a job."""

    def __init__(self, warning: signal.Signals) -> None:
        self.warning = warning
        self.received: set[int] = set()

    def has_any(self) -> bool:
        return bool(self.received) or self.warning in signal.sigpending()

    @contextmanager
    def noted(self) -> Iterator[None]:
        """Notes the signals, where submitit would requeue the job before it has a checkpoint."""
        previous = {
            number: signal.signal(number, lambda number, frame: self.received.add(number))
            for number in (self.warning, signal.SIGTERM)
        }
        # SLURM warns every process of the job, and the warning kills those that do not handle it,
        # such as a loader's or a compiler's. They all inherit this mask.
        signal.pthread_sigmask(signal.SIG_BLOCK, [self.warning])
        try:
            yield
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [self.warning])
            for number, handler in previous.items():
                signal.signal(number, handler)
