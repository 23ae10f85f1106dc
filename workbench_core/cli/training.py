"""Trains in this process with a progress display, for `run`, `resume` and `branch`."""

import os
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

import typer

from workbench_core.backend.engine.interrupts import StopRequest, stop_on_signals
from workbench_core.cli.show import print_run
from workbench_core.client.progress import ProgressDisplay
from workbench_core.errors import Cancelled, RunFailed
from workbench_core.spec.experiment.changes import describe_values
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.short_runs import longer_run
from workbench_core.store.run import open_run


def is_first_rank() -> bool:
    """Under torchrun, only the first rank shows progress and can be sure to see the run file."""
    return "MASTER_ADDR" not in os.environ or os.environ.get("RANK", "0") == "0"


def train_here(
    path: Path,
    experiment: Experiment | None,
    trust: bool = False,
    data: Sequence[Path] = (),
    device: str | None = None,
) -> None:
    """Trains `experiment` into `path`. With no experiment, resumes the run that is there."""
    stop = StopRequest()
    is_first = is_first_rank()
    with stop_on_signals(stop), ProgressDisplay(quiet=not is_first) as display:
        from workbench_core.backend.engine.session import Session  # This imports torch.

        session = Session(path, stop, display.watch, display.show_progress, trust=trust)
        try:
            status = session.start(experiment) if experiment else session.resume(data, device)
        except RunFailed as error:
            if is_first and path.exists():
                raise RunFailed(f"{error}\nThe run so far is kept in {path}.") from error
            raise
    if not is_first:
        return
    run = open_run(path)
    print_run(run)
    longer = longer_run(experiment, run.samples["train"]) if experiment else None
    if longer is not None and status == "finished":
        advice = f"For {longer.steps:,} steps, set {describe_values(longer.values)}."
        print(longer.problem, advice, file=sys.stderr)
    if status == "stopped":
        print(f"Continue with: trickbench resume {shlex.quote(str(path))}", file=sys.stderr)
        raise typer.Exit(Cancelled.exit_status)
