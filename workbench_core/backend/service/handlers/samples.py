"""Answers the sample browser, reading only the samples of one page."""

import math
from contextlib import suppress

import numpy as np

from workbench_core.backend.data.dataset import SplitDataset
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.data.problems import BadSample
from workbench_core.backend.data.splits import SPLITS
from workbench_core.backend.data.views import InputView, TargetView
from workbench_core.backend.service.dataset_cache import preprocessing_for
from workbench_core.backend.service.originals import original_sample
from workbench_core.backend.service.registry import handles
from workbench_core.backend.service.thumbnails import thumbnail
from workbench_core.backend.tasks.drawing import nearest_indices
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.samples import (
    EncodedMask,
    SamplePage,
    SamplePageRequest,
    ShownSample,
)

_UNUSED = -1
"""The split of a sample that is in none, as when `data.share` is under 1."""
_PIXELS_PER_LINE = 16
"""A signal shows only as many channels as have this much room in the picture."""


@handles(SamplePageRequest)
def show_page(request: SamplePageRequest, progress: Progress) -> SamplePage:
    preprocessing = preprocessing_for(request.experiment, progress, allow_stale=True)
    dataset = preprocessing.dataset
    split_of = np.full(len(dataset.store), _UNUSED, np.int8)
    for number, samples in enumerate(dataset.splits.values()):
        split_of[samples] = number
    passing = np.flatnonzero(_passes(request, dataset, split_of))
    last_page = max(math.ceil(len(passing) / request.page_size) - 1, 0)
    start = min(request.page, last_page) * request.page_size
    return SamplePage(
        total=len(passing),
        start=start,
        samples=[
            _show(preprocessing, index, SPLITS[split_of[index]], request)
            for index in passing[start : start + request.page_size].tolist()
        ],
        classes=dataset.classes,
        input_shape=dataset.shape,
    )


def _passes(request: SamplePageRequest, dataset: SplitDataset, split_of: np.ndarray) -> np.ndarray:
    """Whether each sample passes the request's filters."""
    if request.split is None:
        passes = split_of != _UNUSED
    else:
        passes = split_of == SPLITS.index(request.split)
    if request.class_index is not None:
        passes &= dataset.targets.has_class(request.class_index)
    return passes


def _show(
    preprocessing: Preprocessing, index: int, split: str, request: SamplePageRequest
) -> ShownSample:
    dataset = preprocessing.dataset
    inputs, target, problem = InputView(), TargetView(), ""
    try:
        inputs = dataset.inputs.view(preprocessing.base(index, epoch=None))
    except BadSample as error:
        problem = str(error)
    try:
        target = dataset.targets.view(index)
    except BadSample as error:
        problem = problem or str(error)
    cells = inputs.cells
    if dataset.listing.cells_of is not None:
        with suppress(BadSample):
            cells = dataset.listing.cells_of(index)
    image = thumbnail(inputs.picture, request.longest_side)
    original = None
    if request.with_originals and image is not None:
        with suppress(BadSample):
            original = original_sample(dataset, index)
    return ShownSample(
        name=dataset.store.name(index),
        split=split,
        problem=problem,
        image=image,
        original=original,
        signal=[] if inputs.signal is None else _lines(inputs.signal, request.longest_side),
        cells=cells[: request.most_cells],
        more_cells=max(len(cells) - request.most_cells, 0),
        caption=target.caption,
        mask=None if image is None else mask_of(target, *image.shape[:2]),
        boxes=target.boxes,
    )


def mask_of(target: TargetView, height: int, width: int) -> EncodedMask | None:
    """The target's mask, or its objects' masks painted into one, at the given size."""
    mask = target.one_mask()
    if mask is None:
        return None
    rows, columns = nearest_indices(height, mask.shape[0]), nearest_indices(width, mask.shape[1])
    return EncodedMask.from_array(mask[rows][:, columns])


def _lines(signal: np.ndarray, side: int) -> list[list[float]]:
    """A long signal keeps the lowest and highest value of each stretch, so no spike is lost."""
    signal = signal[: max(side // _PIXELS_PER_LINE, 1)].astype(float)
    steps = signal.shape[1]
    if steps > 2 * side:
        starts = np.arange(side) * steps // side
        extremes = [extreme.reduceat(signal, starts, axis=1) for extreme in (np.fmin, np.fmax)]
        signal = np.stack(extremes, axis=2).reshape(len(signal), -1)
    return signal.tolist()
