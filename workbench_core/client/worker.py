"""The parent's handle on a worker process, which may be started early to be warm."""

from collections.abc import Callable
from pathlib import Path

from workbench_core.client.child import Child
from workbench_core.spec.experiment.experiment import Experiment


class Worker(Child):
    """Serves one run."""

    def __init__(self, *, background: bool = False) -> None:
        """A `background` worker runs at lowered priority, to keep a window responsive."""
        super().__init__("workbench_core.backend.engine.worker", *(["--background"] * background))
        self.started = False
        """True once the run file exists and this worker writes it."""
        self.status: str | None = None
        """How the run ended."""

    def begin(self, path: Path, experiment: Experiment | None, single_step: bool = False) -> None:
        """Train `experiment` into `path`; with None, resume the run that is there."""
        text = experiment and experiment.to_toml()
        self.send(path=str(path.absolute()), experiment=text, single_step=single_step)

    def wait(self, timeout: float, progress: Callable[[str, int, int], None] | None = None) -> None:
        """Take in one message, if it comes in time. Raises the worker's error, or its crash."""
        message = self.receive(timeout)
        self.started |= "started" in message
        self.status = message.get("ended", self.status)
        if progress and "progress" in message:
            progress(*message["progress"])

    def work(
        self,
        path: Path,
        experiment: Experiment | None,
        meanwhile: Callable[[], None] = lambda: None,
    ) -> None:
        """`begin`, and wait for the run's end."""
        try:
            self.begin(path, experiment)
            while self.status is None:
                self.wait(0.1)
                meanwhile()
        finally:
            self.release()  # After Ctrl-C, this waits for the checkpoint.
