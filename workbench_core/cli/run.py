"""The command `trickbench run`."""

from pathlib import Path
from typing import Annotated

import typer

from workbench_core.cli.arguments import ExperimentName, Settings, Trust, experiment_from
from workbench_core.cli.training import train_here
from workbench_core.locations import user_folder
from workbench_core.store.run import new_run_path


def run(
    name: ExperimentName = "starter",
    settings: Settings = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="RUN.h5", help="The new run file. The default is a file in the runs folder."
        ),
    ] = None,
    trust: Trust = False,
) -> None:
    """Train an experiment. Ctrl-C saves a checkpoint and stops."""
    experiment = experiment_from(name, settings, trust)
    train_here(out or new_run_path(user_folder("runs"), experiment.name), experiment)
