"""The experiments that reproduce a publication, and their scores beside the published ones."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean

from pydantic import JsonValue

from workbench_core.errors import InputError, suggest
from workbench_core.spec.catalog.published import PUBLICATIONS, Publication, PublishedModel
from workbench_core.spec.experiment.changes import describe_values
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.formatting import describe_metric
from workbench_core.store.run import Run

PathLike = str | os.PathLike[str]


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


@dataclass(frozen=True, repr=False)
class Comparison:
    """Our results for a publication, as the command and the Python API report them."""

    publication: Publication
    models: list[ReproducedModel]
    seeds: int
    changes: Mapping[str, JsonValue]
    """The user's own settings, which replace published ones."""
    warnings: list[str]

    @property
    def heading(self) -> str:
        return f"{self.publication.title}: {self.publication.metric}"

    def rows(self) -> list[tuple[str, str, str, str]]:
        """Each model's name, its parameters, our score and the published one."""
        metric = self.publication.metric
        rows = []
        for result in self.models:
            ours = describe_metric(metric, result.ours)
            if self.seeds > 1:
                lowest = describe_metric(metric, min(result.scores))
                ours += f" ({lowest} to {describe_metric(metric, max(result.scores))})"
            parameters = f"{result.parameters:,}"
            if result.parameters != result.published_parameters:
                parameters += f" (published: {result.published_parameters:,})"
            rows.append((result.model, parameters, ours, describe_metric(metric, result.published)))
        return rows

    def notes(self) -> list[str]:
        """The sentences that qualify the scores."""
        notes = [f"Published in {self.publication.citation}."]
        if self.seeds > 1:
            notes.append(
                f"Ours is the mean of {self.seeds} seeds, with the lowest and the highest."
            )
        else:
            notes.append("Ours is from one seed. Add --seeds 3 to see how much it varies.")
        notes.append(self.publication.differences)
        if self.changes:
            notes.append(f"You changed the published settings: {describe_values(self.changes)}.")
        return notes + self.warnings

    def to_json(self) -> dict[str, object]:
        """What the command prints with `--json`."""
        return describe_publication(self.publication) | {
            "seeds": self.seeds,
            "changes": dict(self.changes),
            "warnings": self.warnings,
            "models": [asdict(result) for result in self.models],
        }


def describe_publication(publication: Publication) -> dict[str, object]:
    return {
        "name": publication.name,
        "title": publication.title,
        "citation": publication.citation,
        "metric": publication.metric,
        "settings": publication.values,
        "differences": publication.differences,
    }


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
    publication: Publication,
    model: PublishedModel,
    seeds: int,
    changes: Mapping[str, JsonValue],
    data: PathLike | None = None,
) -> list[Experiment]:
    """One experiment for each seed. A site's defaults do not apply, as they do to templates."""
    name = f"{publication.name} {model.name}"
    values = publication.values | model.values | _data_values(publication, data)
    published = Experiment.from_table({"name": name}).with_values(values)
    first = published.with_values(changes)
    return [first.with_values({"seed": first.seed + offset}) for offset in range(seeds)]


def _data_values(publication: Publication, data: PathLike | None) -> dict[str, JsonValue]:
    file = publication.file
    if file is None:
        if data is not None:
            raise InputError(f"{publication.name} brings its own data. Leave out --data.")
        return {}
    advice = f"Download it from {file.address}, and name that file with --data."
    if data is None:
        raise InputError(f"{publication.name} needs {file.title}. {advice}")
    path = Path(data).expanduser().absolute()
    if not path.is_file():
        raise InputError(f"{path} is not a file, and it should hold {file.title}. {advice}")
    return {"data.source": str(path)}


def data_warnings(publication: Publication, data: PathLike | None) -> list[str]:
    """A warning if the user's file is not the one that the published scores come from."""
    if publication.file is None or data is None:
        return []
    try:
        with Path(data).expanduser().open("rb") as stream:
            digest = hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"Cannot read {data}: {error.strerror}. Name another file.") from None
    if digest == publication.file.sha256:
        return []
    return [
        f"{data} differs from {publication.file.title}, so the scores may not be comparable. The "
        f"original is at {publication.file.address}."
    ]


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
