"""Answers the requests about an experiment's data."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import torch

from workbench_core.backend.data.audit import audit
from workbench_core.backend.data.dataset import dataset_of
from workbench_core.backend.data.identity import identify
from workbench_core.backend.data.images import resize
from workbench_core.backend.data.inventory import files_used
from workbench_core.backend.data.loaders.choice import choose, unsupported_reason
from workbench_core.backend.data.loaders.placement import forecast
from workbench_core.backend.data.order import epoch_order
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.data.problems import BadSample
from workbench_core.backend.data.race import race
from workbench_core.backend.data.reading import reading_of
from workbench_core.backend.data.sources.columns import column_names
from workbench_core.backend.engine.hardware import choose_device
from workbench_core.backend.service import dataset_cache
from workbench_core.backend.service.dataset_cache import preprocessing_for
from workbench_core.backend.service.registry import handles
from workbench_core.errors import InputError
from workbench_core.spec.catalog.sources import GENERATED
from workbench_core.spec.catalog.trick_queries import has_trait
from workbench_core.spec.catalog.trick_traits import Trait
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.data import (
    AuditReport,
    AuditRequest,
    AugmentationPreviewRequest,
    AugmentedSample,
    ColumnNamesRequest,
    DataFilesRequest,
    DataSummary,
    DataSummaryRequest,
    LoaderBenchmarkRequest,
    LoaderTiming,
)
from workbench_core.spec.protocol.images import EncodedImage
from workbench_core.spec.protocol.whole_runs import DataIdentity, DataIdentityRequest

_PREVIEW_SAMPLES = 8
_PREVIEW_ATTEMPTS = 4 * _PREVIEW_SAMPLES
"""Unreadable samples are skipped, but only so many are tried."""
_PREVIEW_EPOCHS = 3
_PREVIEW_SIDE = 128


@handles(DataIdentityRequest)
def identify_data(request: DataIdentityRequest, progress: Progress) -> DataIdentity:
    """Never uses the cached listing, which may be older than the data."""
    # Whether a split can be halved depends on the seed, so this one's must not be refused.
    on_one_seed = request.experiment.with_values({"seed": 0, "data.hold_back": False})
    return identify(dataset_of(on_one_seed, progress))


@handles(DataSummaryRequest)
def summarise_data(request: DataSummaryRequest, progress: Progress) -> DataSummary:
    if request.afresh:
        dataset_cache.clear()
    preprocessing = preprocessing_for(request.experiment, progress)
    dataset = preprocessing.dataset
    return DataSummary(
        classes=dataset.classes,
        samples={name: len(samples) for name, samples in dataset.splits.items()},
        input_shape=dataset.shape,
        loader=_describe_loading(preprocessing, request.experiment.train.device),
        warnings=dataset.warnings,
        origin=[GENERATED[name] for name in request.experiment.data.sources if name in GENERATED],
        reading=reading_of(dataset),
        left_out=len(dataset.listing.problems),
    )


def _describe_loading(preprocessing: Preprocessing, device: str) -> str:
    """Which loader a run would use, and whether its data would live on the GPU."""
    loader, reason = choose(preprocessing.dataset)
    if problem := unsupported_reason(loader, preprocessing.dataset):
        return problem
    placement = ""
    with suppress(InputError):  # The device may be another machine's.
        placement = forecast(preprocessing, loader, choose_device(device))
    return f"The loader will be {loader}. {reason} {placement}".rstrip()


@handles(ColumnNamesRequest)
def list_columns(request: ColumnNamesRequest, progress: Progress) -> list[str]:
    data = request.experiment.data
    return column_names(Path(data.sources[0]), data)


@handles(DataFilesRequest)
def list_files(request: DataFilesRequest, progress: Progress) -> list[Path]:
    return list(files_used(preprocessing_for(request.experiment, progress).dataset))


@handles(AugmentationPreviewRequest)
def preview_augmentation(
    request: AugmentationPreviewRequest, progress: Progress
) -> list[AugmentedSample]:
    dataset = preprocessing_for(request.experiment, progress).dataset
    preprocessing = Preprocessing(dataset, request.experiment.tricks)
    if dataset.inputs.are_untouched:
        raise InputError("Your Dataset's tensors reach the model untouched. Augment them there.")
    if not dataset.inputs.are_images:
        raise InputError("This data holds no images, so there is nothing to augment.")
    epochs = (None, *range(_PREVIEW_EPOCHS))
    shown = []
    for index in epoch_order(dataset.train, dataset.seed, 0)[:_PREVIEW_ATTEMPTS]:
        try:
            views = np.stack([_augmented_view(preprocessing, index, epoch) for epoch in epochs])
        except BadSample:
            continue
        file = dataset.store.file(index)
        shown.append(
            AugmentedSample(
                label=dataset.targets.class_name(index),
                views=EncodedImage.from_array(views),
                name=dataset.store.name(index),
                file=Path(file) if file else None,
            )
        )
        if len(shown) == _PREVIEW_SAMPLES:
            break
    return shown


def _augmented_view(preprocessing: Preprocessing, index: int, epoch: int | None) -> np.ndarray:
    """The sample as that epoch has it, or without augmentation if `epoch` is None."""
    pixels = preprocessing.picture(index, epoch)
    assert pixels is not None
    height, width = pixels.shape[:2]
    scale = min(_PREVIEW_SIDE / max(height, width), 1)
    return resize(pixels, max(round(height * scale), 1), max(round(width * scale), 1))


@handles(AuditRequest)
def audit_data(request: AuditRequest, progress: Progress) -> AuditReport:
    return audit(dataset_of(request.experiment, progress), progress)


@handles(LoaderBenchmarkRequest)
def time_loaders(request: LoaderBenchmarkRequest, progress: Progress) -> list[LoaderTiming]:
    experiment = request.experiment
    channels_last = has_trait(experiment.tricks, Trait.CHANNELS_LAST)
    return race(
        preprocessing_for(experiment, progress).dataset,
        experiment.train.batch_size,
        choose_device(experiment.train.device),
        torch.channels_last if channels_last else torch.contiguous_format,
        progress,
    )
