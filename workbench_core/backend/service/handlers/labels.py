"""Answers the requests for suspects, duplicates and maps, and for the samples that those list."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from workbench_core.backend.data.dataset import SplitDataset, dataset_of
from workbench_core.backend.data.near_duplicates.search import find_pairs
from workbench_core.backend.data.problems import BadSample
from workbench_core.backend.engine.moved_data import with_data_found
from workbench_core.backend.inference.embeddings.projection import map_embeddings
from workbench_core.backend.inference.embeddings.suspects import find_suspects
from workbench_core.backend.inference.trained import TrainedModel
from workbench_core.backend.service.dataset_cache import preprocessing_for
from workbench_core.backend.service.registry import handles
from workbench_core.backend.service.thumbnails import thumbnail
from workbench_core.errors import InputError
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.files import experiment_of
from workbench_core.spec.experiment.live import OTHER_DATA
from workbench_core.spec.experiment.live_sources import live_sources
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.embeddings import EmbeddingMap, EmbeddingMapRequest
from workbench_core.spec.protocol.labels import (
    DataSampleViewsRequest,
    DuplicateList,
    DuplicatesRequest,
    RunSampleViewsRequest,
    SampleView,
    SuspectList,
    SuspectsRequest,
)
from workbench_core.store.run import read_contents

_PICTURE_SIDE = 256
_MOST_CELLS = 100


@handles(SuspectsRequest)
def list_suspects(request: SuspectsRequest, progress: Progress) -> SuspectList:
    with _classifier(request, "Finding wrong labels", progress) as (trained, dataset):
        return find_suspects(trained, dataset, progress)


@handles(EmbeddingMapRequest)
def draw_map(request: EmbeddingMapRequest, progress: Progress) -> EmbeddingMap:
    with _classifier(request, "A map of embeddings", progress) as (trained, dataset):
        return map_embeddings(trained, dataset, request, progress)


@handles(DuplicatesRequest)
def list_duplicates(request: DuplicatesRequest, progress: Progress) -> DuplicateList:
    return find_pairs(dataset_of(request.experiment, progress), progress)


@handles(RunSampleViewsRequest)
def view_run_samples(request: RunSampleViewsRequest, progress: Progress) -> list[SampleView]:
    def open_data(experiment: Experiment) -> SplitDataset:
        return preprocessing_for(experiment, progress, allow_stale=True).dataset

    facts = with_data_found(read_contents(request.run).facts, request.run, request.data, open_data)
    return _views(open_data(experiment_of(facts, pinned=True)), request.samples)


@handles(DataSampleViewsRequest)
def view_data_samples(request: DataSampleViewsRequest, progress: Progress) -> list[SampleView]:
    dataset = preprocessing_for(request.experiment, progress, allow_stale=True).dataset
    return _views(dataset, request.samples)


@contextmanager
def _classifier(
    request: SuspectsRequest | EmbeddingMapRequest, purpose: str, progress: Progress
) -> Iterator[tuple[TrainedModel, SplitDataset]]:
    """A run's model on the wanted device, with the very data that it was trained on."""

    def open_data(experiment: Experiment) -> SplitDataset:
        return preprocessing_for(experiment, progress).dataset

    run: Path = request.run
    contents = read_contents(run)
    contents.facts = with_data_found(contents.facts, run, request.data, open_data)
    experiment = experiment_of(contents.facts, pinned=True)
    dataset = open_data(experiment)
    if not dataset.targets.one_class_each:
        raise InputError(
            f"{purpose} needs one class for each sample, and this run's task is "
            f"{experiment.task}. Choose a run that classifies."
        )
    trained = TrainedModel.of(run, contents)
    if dataset.fingerprint != trained.fingerprint:
        if "data" in live_sources(experiment):
            raise InputError(OTHER_DATA)
        raise InputError(
            "The data has changed since this run, so its splits would differ. Put it back, name "
            "a copy of it as it was with --data, or train again."
        )
    with trained.on(request.device) as placed:
        yield placed, dataset


def _views(dataset: SplitDataset, samples: Sequence[int]) -> list[SampleView]:
    if any(index >= len(dataset.store) for index in samples):
        raise InputError("The data has changed since these samples were listed. List them again.")
    return [_view(dataset, index) for index in samples]


def _view(dataset: SplitDataset, index: int) -> SampleView:
    """An image is shown whole, and not as the model sees it, since a person is to judge it."""
    picture, cells = None, []
    with suppress(BadSample):
        if dataset.listing.cells_of is not None:
            cells = dataset.listing.cells_of(index)
        else:
            view = dataset.inputs.view(dataset.read(index, at_least=_PICTURE_SIDE))
            picture, cells = view.picture, view.cells
    return SampleView(
        index=index,
        path=dataset.store.name(index),
        image=thumbnail(picture, _PICTURE_SIDE),
        cells=cells[:_MOST_CELLS],
    )
