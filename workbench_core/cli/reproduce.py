"""The command `trickbench reproduce`."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Annotated

import typer
from pydantic import JsonValue

from workbench_core.cli.arguments import AsJson, Settings
from workbench_core.cli.backend_calls import handle_here
from workbench_core.cli.output import print_json, print_table
from workbench_core.cli.training import exit_if_stopped, train_in_this_process
from workbench_core.locations import user_folder
from workbench_core.spec.catalog.published import DEFAULT_PUBLICATION, PUBLICATIONS, Publication
from workbench_core.spec.experiment.changes import describe_values
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.files import parse_settings
from workbench_core.spec.experiment.formatting import describe_metric
from workbench_core.spec.protocol.models import ParameterCountRequest
from workbench_core.spec.protocol.verdict_settings import MOST_SEEDS
from workbench_core.store.run import Run, new_run_path, open_run
from workbench_core.studies.reproduction import (
    ReproducedModel,
    choose_models,
    compare_with_published,
    experiments_for,
    find_publication,
    score_of,
)


def reproduce(
    name: Annotated[
        str, typer.Argument(metavar="[NAME]", help="A published result. --list names them.")
    ] = DEFAULT_PUBLICATION,
    seeds: Annotated[
        int, typer.Option(min=1, max=MOST_SEEDS, metavar="N", help="Train each model N times.")
    ] = 1,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="MODEL", help="Train only this model. May be repeated."),
    ] = None,
    settings: Settings = None,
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
        (model, experiments_for(publication, model, seeds, changes))
        for model in choose_models(publication, only or [])
    ]
    results = []
    for index, (model, experiments) in enumerate(planned):
        parameters = handle_here(ParameterCountRequest(experiments[0]))
        runs = [
            _train(publication, experiment, f"Run {number} of {len(planned) * seeds}")
            for number, experiment in enumerate(experiments, index * seeds + 1)
        ]
        results.append(compare_with_published(publication, model, runs, parameters))
    if as_json:
        models = [asdict(result) for result in results]
        print_json(_describe(publication) | {"seeds": seeds, "changes": changes, "models": models})
    else:
        _print_results(publication, results, seeds, changes)


def _train(publication: Publication, experiment: Experiment, place: str) -> Run:
    print(f"{place}: {experiment.name}, seed {experiment.seed}", file=sys.stderr)
    path = new_run_path(user_folder("runs"), experiment.name)
    exit_if_stopped(path, train_in_this_process(path, experiment))
    run = open_run(path)
    score = describe_metric(publication.metric, score_of(publication, run))
    print(f"{publication.metric} {score}, kept in {path}", file=sys.stderr)
    return run


def _describe(publication: Publication) -> dict[str, object]:
    return {
        "name": publication.name,
        "title": publication.title,
        "citation": publication.citation,
        "metric": publication.metric,
        "settings": publication.values,
        "differences": publication.differences,
    }


def _print_publications(as_json: bool) -> None:
    described, rows = [], []
    for publication in PUBLICATIONS.values():
        models = [model.name for model in publication.models]
        described.append(_describe(publication) | {"models": models})
        rows.append((publication.name, publication.title, ", ".join(models), publication.citation))
    if as_json:
        print_json(described)
    else:
        print_table(rows, ("Name", "Result", "Models", "Published in"))


def _print_results(
    publication: Publication,
    results: Sequence[ReproducedModel],
    seeds: int,
    changes: Mapping[str, JsonValue],
) -> None:
    metric = publication.metric
    rows = []
    for result in results:
        ours = describe_metric(metric, result.ours)
        if seeds > 1:
            lowest = describe_metric(metric, min(result.scores))
            ours += f" ({lowest} to {describe_metric(metric, max(result.scores))})"
        parameters = f"{result.parameters:,}"
        if result.parameters != result.published_parameters:
            parameters += f" (published: {result.published_parameters:,})"
        rows.append((result.model, parameters, ours, describe_metric(metric, result.published)))
    print(f"{publication.title}: {metric}\n")
    print_table(rows, ("Model", "Parameters", "Ours", "Published"))
    print(f"\nPublished in {publication.citation}.")
    if seeds > 1:
        print(f"Ours is the mean of {seeds} seeds, with the lowest and the highest.")
    else:
        print("Ours is from one seed. Add --seeds 3 to see how much it varies.")
    print(publication.differences)
    if changes:
        print(f"You changed the published settings: {describe_values(changes)}.")
    print(f"The runs are in {user_folder('runs')}.")
