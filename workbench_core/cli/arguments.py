"""The arguments that several commands share, and the experiments that they stand for."""

from pathlib import Path
from typing import Annotated

import typer
from pydantic import JsonValue

from workbench_core.spec.experiment import user_code
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.files import load_experiment, parse_settings
from workbench_core.spec.experiment.own_code.choices import CodeChoice
from workbench_core.store.earlier_runs import code_to_trust
from workbench_core.store.places import Places
from workbench_core.store.run import read_contents

ExperimentName = Annotated[
    str,
    typer.Argument(metavar="[EXPERIMENT]", help="An experiment's TOML file, or a template's name."),
]
Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="Change a key, as in train.lr=0.01. May be repeated."
    ),
]
RunFile = Annotated[Path, typer.Argument(metavar="RUN.h5", help="A run file.")]
DataPlaces = Annotated[
    list[Path] | None,
    typer.Option(
        "--data",
        metavar="PATH",
        help="Where the run's data is, if it has moved. Repeat it for several sources.",
    ),
]
ModelDevice = Annotated[
    str,
    typer.Option(
        "--device",
        metavar="DEVICE",
        help="Where to run the model, such as cpu or cuda:1. 'auto' takes the first GPU. If it is "
        "absent or full, the CPU takes its place.",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as one JSON value.")]
Trust = Annotated[
    bool,
    typer.Option(
        "--trust", help="Allow the Python code that the experiment names or imports to run."
    ),
]
Code = Annotated[
    CodeChoice | None,
    typer.Option(
        "--code",
        help="If the run's Python files have changed: use the copy that it stores, or the "
        "current files.",
    ),
]


def experiment_from(
    name: str, settings: list[str] | None, trust: bool, values: dict[str, JsonValue] | None = None
) -> Experiment:
    """Loads an experiment and applies the `--set` options, and then `values`."""
    experiment = load_experiment(name).with_values(parse_settings(settings or []) | (values or {}))
    if trust:
        user_code.trust(code_to_trust(experiment))
    return experiment


def experiment_of_run(path: Path, trust: bool) -> Experiment:
    """Reads a run's experiment, and applies `--trust` to its Python files, where they now are."""
    experiment = Places(read_contents(path).facts, path).experiment()
    if trust:
        user_code.trust(file for file in code_to_trust(experiment) if file.is_file())
    return experiment
