"""The experiments that reproduce a publication, and their scores beside the published ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from pydantic import JsonValue

from workbench_core.errors import InputError, suggest
from workbench_core.spec.catalog.published import PUBLICATIONS, Publication, PublishedModel
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.store.run import Run


@dataclass(frozen=True)
class ReproducedModel:
    """Our result for one published model."""

    model: str
    published: float
    ours: float
    """The mean of `scores`."""
    scores: list[float]
    """One for each seed."""
    parameters: int
    published_parameters: int
    runs: list[str]


def find_publication(name: str) -> Publication:
    if name not in PUBLICATIONS:
        raise InputError(f"There is no published result '{name}'. {suggest(name, PUBLICATIONS)}")
    return PUBLICATIONS[name]


def choose_models(publication: Publication, names: Sequence[str]) -> list[PublishedModel]:
    """The models with these names, in the publication's order. No name means all of them."""
    known = [model.name for model in publication.models]
    for name in names:
        if name not in known:
            raise InputError(f"{publication.name} has no model '{name}'. {suggest(name, known)}")
    return [model for model in publication.models if not names or model.name in names]


def experiments_for(
    publication: Publication, model: PublishedModel, seeds: int, changes: Mapping[str, JsonValue]
) -> list[Experiment]:
    """One experiment for each seed. A site's defaults do not apply, as they do to templates."""
    name = f"{publication.name} {model.name}"
    published = Experiment.from_table({"name": name}).with_values(publication.values | model.values)
    first = published.with_values(changes)
    return [first.with_values({"seed": first.seed + offset}) for offset in range(seeds)]


def score_of(publication: Publication, run: Run) -> float:
    """Raises `InputError` if a change of the user's has left the run without that score."""
    if publication.metric not in run.metrics:
        raise InputError(
            f"The run {run.path} has no {publication.metric} to compare with the published one. "
            "Leave out the --set that keeps it from being scored."
        )
    return run.metrics[publication.metric]


def compare_with_published(
    publication: Publication, model: PublishedModel, runs: Sequence[Run], parameters: int
) -> ReproducedModel:
    scores = [score_of(publication, run) for run in runs]
    return ReproducedModel(
        model=model.name,
        published=model.score,
        ours=fmean(scores),
        scores=scores,
        parameters=parameters,
        published_parameters=model.parameters,
        runs=[str(run.path) for run in runs],
    )
