"""Trains in this process with a progress display, for `run` and `resume`."""

import os
import shlex
import sys
from pathlib import Path

import typer

from workbench_core.backend.engine.interrupts import StopRequest, stop_on_signals
from workbench_core.cli.progress import ProgressDisplay
from workbench_core.cli.show import print_run
from workbench_core.errors import Cancelled, RunFailed
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.store.run import open_run


def is_first_rank() -> bool:
    """Under torchrun, only that one shows progress and can be sure to see the run file."""
    return "MASTER_ADDR" not in os.environ or os.environ.get("RANK", "0") == "0"


def train_here(path: Path, experiment: Experiment | None, trust: bool = False) -> None:
    """With no experiment, resume the run at `path`."""
    stop, speaks = StopRequest(), is_first_rank()
    with stop_on_signals(stop), ProgressDisplay(quiet=not speaks) as display:
        from workbench_core.backend.engine.session import Session

        session = Session(path, stop, display.watch, display.preparing, trust=trust)
        try:
            status = session.start(experiment) if experiment else session.resume()
        except RunFailed as error:
            kept = f"\nThe run so far is kept in {path}." if speaks and path.exists() else ""
            raise RunFailed(f"{error}{kept}") from error
    if speaks:
        print_run(open_run(path))
    if status == "stopped" and speaks:
        print(f"Continue with: trickbench resume {shlex.quote(str(path))}", file=sys.stderr)
        raise typer.Exit(Cancelled.exit_status)
