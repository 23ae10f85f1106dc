"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from workbench_core.experiment.experiment import Experiment
from workbench_core.experiment.files import load_experiment, parse_settings

ExperimentName = Annotated[
    str, typer.Argument(metavar="[EXPERIMENT]", help="A TOML file, or a template's name.")
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a key, such as train.lr=0.01."),
]
RunFile = Annotated[Path, typer.Argument(metavar="RUN.h5", help="A run file.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]


def experiment_from(name: str, settings: list[str] | None) -> Experiment:
    return load_experiment(name).with_values(parse_settings(settings or []))
