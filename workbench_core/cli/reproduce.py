"""The command `trickbench reproduce`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from workbench_core.cli.arguments import AsJson, Settings
from workbench_core.cli.backend_calls import handle_here
from workbench_core.cli.output import print_json, print_table
from workbench_core.cli.training import exit_if_stopped, train_in_this_process
from workbench_core.errors import InputError
from workbench_core.locations import user_folder
from workbench_core.spec.catalog.published import DEFAULT_PUBLICATION, PUBLICATIONS, Publication
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.files import parse_settings, save_experiment
from workbench_core.spec.experiment.formatting import describe_metric
from workbench_core.spec.protocol.models import ParameterCountRequest
from workbench_core.spec.protocol.verdict_settings import MOST_SEEDS
from workbench_core.store.run import Run, new_run_path, open_run
from workbench_core.studies.reproduction import (
    Comparison,
    choose_models,
    compare_with_published,
    data_warnings,
    describe_publication,
    experiments_for,
    find_publication,
    score_of,
)


def reproduce(
    name: Annotated[
        str, typer.Argument(metavar="[NAME]", help="A published result. --list names them.")
    ] = DEFAULT_PUBLICATION,
    data: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="The data, if it does not come with Trickbench."),
    ] = None,
    seeds: Annotated[
        int, typer.Option(min=1, max=MOST_SEEDS, metavar="N", help="Train each model N times.")
    ] = 1,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="MODEL", help="Train only this model. May be repeated."),
    ] = None,
    settings: Settings = None,
    save: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.toml", help="Write the experiment to this new file, and train nothing."
        ),
    ] = None,
    lists: Annotated[
        bool, typer.Option("--list", help="List what can be reproduced, and train nothing.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Train a published result, and print our scores beside the published ones."""
    if lists:
        _print_publications(as_json)
        return
    publication = find_publication(name)
    changes = parse_settings(settings or [])
    planned = [
        (model, experiments_for(publication, model, seeds, changes, data))
        for model in choose_models(publication, only or [])
    ]
    warnings = data_warnings(publication, data)
    for warning in warnings:
        print(f"Warning: {warning}", file=sys.stderr)
    if save is not None:
        _save({model.name: experiments[0] for model, experiments in planned}, save, as_json)
        return
    results = []
    for index, (model, experiments) in enumerate(planned):
        parameters = handle_here(ParameterCountRequest(experiments[0]))
        runs = [
            _train(publication, experiment, f"Run {number} of {len(planned) * seeds}")
            for number, experiment in enumerate(experiments, index * seeds + 1)
        ]
        results.append(compare_with_published(publication, model, runs, parameters))
    comparison = Comparison(publication, results, seeds, changes, warnings)
    if as_json:
        print_json(comparison.to_json())
        return
    print(f"{comparison.heading}\n")
    print_table(comparison.rows(), ("Model", "Parameters", "Ours", "Published"))
    print("", *comparison.notes(), f"The runs are in {user_folder('runs')}.", sep="\n")


def _save(by_model: dict[str, Experiment], path: Path, as_json: bool) -> None:
    if len(by_model) > 1:
        raise InputError(
            f"A file holds one experiment. Choose its model with --only: {', '.join(by_model)}."
        )
    if path.exists():
        raise InputError(f"{path} exists already. Choose another name for --save.")
    [experiment] = by_model.values()
    save_experiment(experiment, path)
    if as_json:
        print_json({"experiment": str(path.absolute())})
    else:
        print(f"Saved {path}. Train it, get a verdict on it, or open it in the window.")


def _train(publication: Publication, experiment: Experiment, place: str) -> Run:
    print(f"{place}: {experiment.name}, seed {experiment.seed}", file=sys.stderr)
    path = new_run_path(user_folder("runs"), experiment.name)
    exit_if_stopped(path, train_in_this_process(path, experiment))
    run = open_run(path)
    score = describe_metric(publication.metric, score_of(publication, run))
    print(f"{publication.metric} {score}, kept in {path}", file=sys.stderr)
    return run


def _print_publications(as_json: bool) -> None:
    described, rows = [], []
    for publication in PUBLICATIONS.values():
        models = [model.name for model in publication.models]
        described.append(describe_publication(publication) | {"models": models})
        rows.append((publication.name, publication.title, ", ".join(models), publication.citation))
    if as_json:
        print_json(described)
    else:
        print_table(rows, ("Name", "Result", "Models", "Published in"))
