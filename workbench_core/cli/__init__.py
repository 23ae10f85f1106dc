"""The command line. A command imports torch only if it needs it, after checking its input."""

import sys
from typing import Annotated

import typer

from workbench_core.cli import (
    branch,
    check_data,
    diagnose,
    doctor,
    evaluate,
    explain,
    export,
    hints,
    hosts,
    judge,
    lessons,
    predict,
    queue,
    race_loaders,
    reproduce,
    resume,
    run,
    runs,
    show,
    steer,
    studies,
    suspects,
    sweep,
    tally,
    tricks,
    trim,
    tune,
    verdict,
)
from workbench_core.cli.out_files import with_figure_options
from workbench_core.errors import TrickbenchError
from workbench_core.version import __version__

commands = typer.Typer(
    help="Measure whether a PyTorch training trick helps. With no command, the window opens.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    run.run,
    resume.resume,
    steer.steer,
    branch.branch,
    hosts.attach,
    show.show,
    diagnose.diagnose,
    verdict.verdict,
    verdict.ablate,
    judge.judge,
    tune.tune,
    studies.studies,
    sweep.sweep,
    queue.queue,
    runs.runs,
    runs.label,
    trim.trim,
    runs.compare,
    evaluate.evaluate,
    predict.predict,
    suspects.suspects,
    suspects.duplicates,
    explain.explain,
    export.export,
    lessons.lessons,
    lessons.lesson,
    lessons.make_lesson,
    lessons.attach_run,
    tally.tally,
    reproduce.reproduce,
    check_data.check_data,
    race_loaders.race_loaders,
    tricks.tricks,
    hints.hints,
    doctor.doctor,
    hosts.hosts,
    hosts.serve,
):
    commands.command()(with_figure_options(command))


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"trickbench {__version__}")
        raise typer.Exit


@commands.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Declares the options that come before any command."""


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):  # A class name must not crash an ASCII terminal.
            stream.reconfigure(errors="backslashreplace")
    try:
        commands(prog_name="trickbench")
    except TrickbenchError as error:
        print(f"trickbench: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
