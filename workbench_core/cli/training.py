"""Trains in this process with a progress display, for `run` and `resume`."""

import shlex
import sys
from pathlib import Path

import typer

from workbench_core.cli.progress import ProgressDisplay
from workbench_core.cli.show import print_run
from workbench_core.engine.interrupts import StopRequest, stop_on_signals
from workbench_core.errors import Cancelled, RunFailed
from workbench_core.experiment.experiment import Experiment
from workbench_core.store.run import open_run


def train_here(path: Path, experiment: Experiment | None) -> None:
    """With no experiment, resume the run at `path`."""
    stop = StopRequest()
    with stop_on_signals(stop), ProgressDisplay() as display:
        from workbench_core.engine.session import Session

        session = Session(path, stop, display.watch, display.preparing)
        try:
            status = session.start(experiment) if experiment else session.resume()
        except RunFailed as error:
            kept = f"\nThe run so far is kept in {path}." if path.exists() else ""
            raise RunFailed(f"{error}{kept}") from error
    print_run(open_run(path))
    if status == "stopped":
        print(f"Continue with: trickbench resume {shlex.quote(str(path))}", file=sys.stderr)
        raise typer.Exit(Cancelled.exit_status)
