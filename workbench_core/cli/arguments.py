"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from workbench_core.spec.experiment import user_code
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.files import load_experiment, parse_settings
from workbench_core.store.run import open_run

ExperimentName = Annotated[
    str, typer.Argument(metavar="[EXPERIMENT]", help="A TOML file, or a template's name.")
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a key, such as train.lr=0.01."),
]
RunFile = Annotated[Path, typer.Argument(metavar="RUN.h5", help="A run file.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]
Trust = Annotated[
    bool, typer.Option("--trust", help="Let the Python files that the experiment names run.")
]


def experiment_from(
    name: str, settings: list[str] | None, trust: bool, values: dict[str, Any] | None = None
) -> Experiment:
    experiment = load_experiment(name).with_values(parse_settings(settings or []) | (values or {}))
    if trust:
        user_code.trust(experiment.python_files())
    return experiment


def run_experiment(path: Path, trust: bool) -> Experiment:
    experiment = open_run(path).experiment
    if trust:
        user_code.trust(file for file in experiment.python_files() if file.is_file())
    return experiment
