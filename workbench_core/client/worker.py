"""The parent's handle on a worker process."""

from collections.abc import Callable, Sequence
from pathlib import Path

from workbench_core.client.child import Child
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.records import Status
from workbench_core.spec.protocol.base import Progress, ignore_progress
from workbench_core.spec.protocol.messages import (
    Failure,
    ProgressUpdate,
    RunEnded,
    RunJob,
    RunStarted,
)


class Worker(Child):
    """A process that trains one run. Make it early, and it imports torch while it waits."""

    def __init__(self, *, background: bool = False) -> None:
        """A `background` worker runs at lowered priority, to keep a window responsive."""
        flags = ["--background"] if background else []
        super().__init__("workbench_core.backend.engine.worker", *flags)
        self.started = False
        """True once the run file exists and this worker writes it."""
        self.status: Status | None = None
        """How the run ended, or None while it goes on."""

    def begin(
        self,
        path: Path,
        experiment: Experiment | None,
        single_step: bool = False,
        data: Sequence[Path] = (),
        device: str | None = None,
    ) -> None:
        """Starts to train `experiment` into `path`. With None, resumes the run that is there.

        A resumed run takes its moved data from `data`, and continues on `device`.
        """
        text = None if experiment is None else experiment.to_toml()
        self.send(
            RunJob(
                path=path.absolute(),
                experiment=text,
                single_step=single_step,
                data=tuple(each.absolute() for each in data),
                device=device,
            )
        )

    def wait(self, timeout: float, progress: Progress = ignore_progress) -> None:
        """Handles one message, if one comes in time. Raises the worker's error, or its crash."""
        match self.receive(timeout):
            case ProgressUpdate() as update:
                progress(*update.progress)
            case RunStarted():
                self.started = True
            case RunEnded(ended=status):
                self.status = status
            case Failure() as failure:
                raise failure.to_error()

    def train_to_end(
        self,
        path: Path,
        experiment: Experiment | None,
        meanwhile: Callable[[], None] = lambda: None,
        data: Sequence[Path] = (),
        device: str | None = None,
        progress: Progress = ignore_progress,
    ) -> None:
        """Begins the run and waits for its end, calling `meanwhile` at least ten times a second."""
        try:
            self.begin(path, experiment, data=data, device=device)
            while self.status is None:
                self.wait(0.1, progress)
                meanwhile()
        finally:
            self.shut_down()  # After Ctrl-C, this waits for the checkpoint.
