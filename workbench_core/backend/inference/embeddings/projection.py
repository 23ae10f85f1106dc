"""Lays the embeddings of one layer out in a plane, with scikit-learn's PCA or t-SNE."""

import io
import re
from contextlib import redirect_stdout

import numpy as np

from workbench_core.backend.data.dataset import SplitDataset
from workbench_core.backend.inference.embeddings.layers import LayerReader
from workbench_core.backend.inference.trained import NOT_FINITE, TrainedModel
from workbench_core.errors import InputError, suggest
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.embeddings import (
    BEFORE_HEAD,
    EmbeddingMap,
    EmbeddingMapRequest,
    MapPoint,
)

_FEWEST_SAMPLES = 4
_COMPONENTS = 50
"""t-SNE works on this many principal components, which is quicker and drops noise."""
_PERPLEXITY = 30
_ITERATIONS = 750
_ITERATION = re.compile(r"Iteration (\d+)")


def map_embeddings(
    trained: TrainedModel, dataset: SplitDataset, request: EmbeddingMapRequest, progress: Progress
) -> EmbeddingMap:
    in_split = _samples_of(dataset, request.split)
    drawn = np.sort(np.random.default_rng(request.seed).permutation(in_split)[: request.most])
    reader = LayerReader(trained, dataset)
    layer = reader.last_layer if request.layer == BEFORE_HEAD else request.layer
    if layer not in reader.layers:
        raise InputError(f"The model has no layer '{layer}'. {suggest(layer, reader.layers, 20)}")
    embeddings = reader.read([layer], drawn, progress)
    if not np.isfinite(embeddings.confidences).all():
        raise InputError(NOT_FINITE)
    if layer not in embeddings.by_layer:
        raise InputError(
            f"The layer {layer} does not give every sample the same number of real values, so it "
            "cannot be mapped. Choose a later layer."
        )
    rows = embeddings.by_layer[layer].astype(np.float64)
    if (rows == rows[0]).all():
        raise InputError(
            f"The layer {layer} gives every sample the same values, so there is nothing to map. "
            "Its units may be dead. Choose an earlier layer."
        )
    places, axes = _project(rows, request, progress)
    columns = (
        embeddings.samples,
        *places.T,
        dataset.labels[embeddings.samples],
        embeddings.predictions,
        embeddings.confidences,
    )
    return EmbeddingMap(
        points=[MapPoint(*row) for row in zip(*(each.tolist() for each in columns), strict=True)],
        classes=dataset.classes,
        split=request.split,
        split_size=len(in_split),
        layer=layer,
        layers=reader.layers,
        axes=axes,
        warnings=[*filter(None, [trained.failure]), *trained.device_warnings],
    )


def _samples_of(dataset: SplitDataset, split: str) -> np.ndarray:
    samples = dataset.open_to_inspection(split)
    if len(samples) < _FEWEST_SAMPLES:
        raise InputError(
            f"A map needs at least {_FEWEST_SAMPLES} samples, and this run's {split} split has "
            f"{len(samples)}. Choose another split."
        )
    return samples


def _project(
    rows: np.ndarray, request: EmbeddingMapRequest, progress: Progress
) -> tuple[np.ndarray, tuple[str, str]]:
    """Each row's place in the plane, and the names of the two axes."""
    progress("Laying out the map", 0, 0)
    from sklearn.decomposition import PCA
    from sklearn.manifold import TSNE
    from threadpoolctl import threadpool_limits

    if rows.shape[1] == 1:
        rows = np.column_stack([rows, np.zeros(len(rows))])
    pca = PCA(min(_COMPONENTS, *rows.shape), random_state=request.seed)
    components = pca.fit_transform(rows)
    if request.projection == "pca":
        first, second = (
            f"Component {number} ({share:.0%} of the variance)"
            for number, share in enumerate(pca.explained_variance_ratio_[:2], 1)
        )
        return components[:, :2], (first, second)
    tsne = TSNE(
        perplexity=min(_PERPLEXITY, (len(rows) - 1) / 3),
        max_iter=_ITERATIONS,
        random_state=request.seed,
        verbose=2,
    )
    # Several threads would add up the forces in any order, and the map would differ each time.
    with threadpool_limits(1, "openmp"), redirect_stdout(_ProgressReader(progress)):
        places = tsne.fit_transform(components / components[:, 0].std())
    return places, ("t-SNE 1 (no unit)", "t-SNE 2 (no unit)")


class _ProgressReader(io.StringIO):
    """scikit-learn's t-SNE has no callback, but it prints the number of every 50th iteration."""

    def __init__(self, progress: Progress) -> None:
        super().__init__()
        self._progress = progress

    def write(self, text: str) -> int:
        if match := _ITERATION.search(text):
            self._progress("Laying out the map", int(match[1]), _ITERATIONS)
        return len(text)
