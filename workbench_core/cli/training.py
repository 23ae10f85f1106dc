"""Trains with a progress display, here or on a host, for `run`, `resume` and `branch`."""

import os
import shlex
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from workbench_core.backend.engine.interrupts import StopRequest, stop_on_signals
from workbench_core.backend.engine.process_memory import lasting_imports
from workbench_core.cli.show import print_run
from workbench_core.client.hosts.worker import HostWorker
from workbench_core.client.progress import ProgressDisplay
from workbench_core.diagnosis.diagnose import diagnose
from workbench_core.diagnosis.finding import first_problem
from workbench_core.errors import Cancelled, InputError, RunFailed
from workbench_core.spec.experiment.changes import describe_values
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.own_code.choices import choice_for
from workbench_core.spec.experiment.records import Status
from workbench_core.spec.experiment.short_runs import longer_run
from workbench_core.store.follower import Follower
from workbench_core.store.run import open_run, read_contents
from workbench_core.store.run_code import running_code_of
from workbench_core.store.ticket import host_of

_POLL_SECONDS = 0.1

OnHost = Annotated[
    str | None,
    typer.Option("--on", metavar="HOST", help="Work on another machine, which ssh reaches."),
]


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
    status = train_in_this_process(path, experiment, trust, data, device)
    if is_first_rank():
        _report_end(path, experiment, status)


def train_in_this_process(
    path: Path,
    experiment: Experiment | None,
    trust: bool = False,
    data: Sequence[Path] = (),
    device: str | None = None,
) -> Status:
    """As `train_here`, but it only shows progress, and leaves the result to the caller."""
    stop = StopRequest()
    is_first = is_first_rank()
    with stop_on_signals(stop), ProgressDisplay(quiet=not is_first) as display:
        with lasting_imports():
            from workbench_core.backend.engine.session import Session  # This imports torch.

        session = Session(path, stop, display.watch, display.show_progress, trust=trust)
        try:
            return session.start(experiment) if experiment else session.resume(data, device)
        except RunFailed as error:
            if is_first and path.exists():
                raise _with_run_kept(error, path) from error
            raise


def train_on_host(
    host: str,
    path: Path,
    experiment: Experiment | None,
    trust: bool = False,
    data: Sequence[Path] = (),
    device: str | None = None,
) -> None:
    """As `train_here`, on a host."""
    worker = HostWorker(host)
    if experiment is None:
        with running_code_of(path, trust=trust, code=choice_for(path), data=data):
            worker.begin(path, None, data=data, device=device)
    else:
        worker.begin(path, experiment)
    follow_on_host(path, worker, experiment)


def follow_on_host(path: Path, worker: HostWorker, experiment: Experiment | None = None) -> None:
    """Ctrl-C stops the run. A closed terminal, or a laptop that shuts down, leaves it training."""
    stop = StopRequest()
    follower = Follower(path)
    with stop_on_signals(stop), ProgressDisplay() as display:
        is_stopping = False
        try:
            while worker.status is None:
                worker.wait(_POLL_SECONDS, display.show_progress)
                if worker.started:
                    with suppress(InputError):  # The file was moved, and will be written again.
                        display.watch(follower.poll())
                if stop.reason not in (None, "SIGINT"):
                    worker.shut_down()
                elif stop.reason and not is_stopping:
                    is_stopping = True
                    worker.close_input()
                    display.say(
                        f"Stopping the run on {worker.host}. A second Ctrl-C leaves it there, for "
                        "'trickbench attach' to bring home."
                    )
        except RunFailed as error:
            if worker.started and host_of(path) is None:
                raise _with_run_kept(error, path) from error
            raise
        finally:
            worker.shut_down()
    _report_end(path, experiment, worker.status, f" --on {worker.host}")


def _with_run_kept(error: RunFailed, path: Path) -> RunFailed:
    lines = [str(error), f"The run so far is kept in {path}."]
    with suppress(InputError):  # A run that failed for a full disk may not be readable.
        lines.append(_describe_trouble(path))
    return RunFailed("\n".join(filter(None, lines)))


def _describe_trouble(path: Path) -> str:
    """One line on the run's first problem, or nothing if it has none."""
    problem = first_problem(diagnose(read_contents(path)))
    if problem is None:
        return ""
    return f"{problem} For more: trickbench diagnose {shlex.quote(str(path))}"


def _report_end(path: Path, experiment: Experiment | None, status: Status, flags: str = "") -> None:
    run = open_run(path)
    print_run(run)
    longer = longer_run(experiment, run.samples["train"]) if experiment else None
    if longer is not None and status == "finished":
        advice = f"For {longer.steps:,} steps, set {describe_values(longer.values)}."
        print(longer.problem, advice, file=sys.stderr)
    if trouble := _describe_trouble(path):
        print(trouble, file=sys.stderr)
    exit_if_stopped(path, status, flags)


def exit_if_stopped(path: Path, status: Status, flags: str = "") -> None:
    """Says how to continue a run that was stopped, and ends the command."""
    if status == "stopped":
        print(f"Continue with: trickbench resume {shlex.quote(str(path))}{flags}", file=sys.stderr)
        raise typer.Exit(Cancelled.exit_status)
