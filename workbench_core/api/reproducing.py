"""Reproducing a published result."""

from collections.abc import Sequence
from contextlib import closing

from workbench_core.api.calls import PathLike, Values, errors_for_python, warn
from workbench_core.api.results.reproduction import Reproduction
from workbench_core.api.training import train
from workbench_core.client.service import Service
from workbench_core.errors import InputError
from workbench_core.spec.catalog.published import DEFAULT_PUBLICATION
from workbench_core.spec.protocol.models import ParameterCountRequest
from workbench_core.spec.protocol.verdict_settings import MOST_SEEDS
from workbench_core.studies.reproduction import (
    choose_models,
    compare_with_published,
    data_warnings,
    experiments_for,
    find_publication,
)


def reproduce(
    name: str = DEFAULT_PUBLICATION,
    settings: Values | None = None,
    *,
    data: PathLike | None = None,
    seeds: int = 1,
    only: str | Sequence[str] = (),
    progress: bool = True,
) -> Reproduction:
    """Trains a published result, and returns our scores beside the published ones.

    `data` is the file of a result whose data does not come with Trickbench. `only` names some of
    its models, each of which is trained `seeds` times. The runs are kept in the runs folder.
    """
    if type(seeds) is not int or not 1 <= seeds <= MOST_SEEDS:
        raise InputError(f"seeds must be a whole number from 1 to {MOST_SEEDS}, not {seeds!r}.")
    changes = dict(settings or {})
    results = []
    with errors_for_python():
        publication = find_publication(name)
        planned = [
            (model, experiments_for(publication, model, seeds, changes, data))
            for model in choose_models(publication, [only] if isinstance(only, str) else only)
        ]
        warnings = data_warnings(publication, data)
        warn(warnings)
        with closing(Service()) as service:
            counts = [service.ask(ParameterCountRequest(each[0])) for _, each in planned]
    for (model, experiments), parameters in zip(planned, counts, strict=True):
        runs = [train(experiment, progress=progress) for experiment in experiments]
        results.append(compare_with_published(publication, model, runs, parameters))
    return Reproduction(publication, results, seeds, changes, warnings)
