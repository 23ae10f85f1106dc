"""Runs one command on one seed, and measures its time, its peak memory and its score."""

import math
import os
import time
from collections.abc import Callable
from pathlib import Path

from workbench_core.client.child import memory_hint, signal_name
from workbench_core.client.command_line import split_command
from workbench_core.client.supervised import run_supervised
from workbench_core.client.supervisor import Job, Outcome
from workbench_core.errors import InputError, RunFailed
from workbench_core.locations import WATCH_OUT_VARIABLE
from workbench_core.spec.experiment.formatting import describe_duration
from workbench_core.spec.protocol.base import Model
from workbench_core.studies.judging.output import RunFiles
from workbench_core.studies.saved.commands import Commands

_SHOWN_CHARACTERS = 40


class Measurement(Model):
    """One finished run of a command."""

    seconds: float
    peak_bytes: int
    score: float | None
    """None if the command reported NaN or infinity."""


def measure(
    commands: Commands, arm: str, seed: int, folder: Path, tick: Callable[[str], None]
) -> Measurement:
    """Keeps the run's files in `folder`. `tick` is told often how the run is going."""
    files = RunFiles.unused(folder, f"{arm}-seed-{seed}")
    # Unbuffered, a script's last words reach the log even if it has to be killed.
    environment = {"PYTHONUNBUFFERED": "1", **os.environ}
    environment[WATCH_OUT_VARIABLE] = str(files.watched_run)
    job = Job(
        words=split_command(commands.by_arm[arm], seed),
        folder=commands.folder,
        environment=environment,
        output_log=str(files.output_log),
        error_log=str(files.error_log),
        timeout=commands.timeout,
    )
    began = time.monotonic()

    def report() -> None:
        doing = f"{arm.capitalize()} command, seed {seed}, "
        doing += describe_duration(time.monotonic() - began)
        if line := files.last_line():
            doing += f" [{line[:_SHOWN_CHARACTERS]}]"
        tick(doing)

    run = f"On seed {seed}, the {arm} command"
    try:
        outcome = run_supervised(job, report)
        if outcome.exit_status != 0:
            raise RunFailed(f"{run} {_failure(outcome, commands)}\n{files.describe_output()}")
        try:
            score = files.score(commands.metric)
        except InputError as error:
            raise InputError(f"{run} has finished. {error}\n{files.describe_output()}") from None
    finally:
        files.trim_logs()
    return Measurement(
        seconds=outcome.seconds,
        peak_bytes=outcome.peak_bytes,
        score=score if math.isfinite(score) else None,
    )


def _failure(outcome: Outcome, commands: Commands) -> str:
    status = outcome.exit_status
    if outcome.start_error:
        return f"could not be started: {outcome.start_error}"
    if status is None:
        return f"was stopped, since it ran past its time limit of {commands.timeout:g} s."
    if status < 0:
        return f"died ({signal_name(-status)}).{memory_hint(-status)}"
    return f"exited with status {status}."
