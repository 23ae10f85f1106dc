"""Predicts each sample's class from its embedding, by a classifier that never saw its label.

The classifier is ridge regression on a Gaussian kernel's values at some landmark samples. Its sums
are taken once, and each fold's share is subtracted from them, so ten folds cost little more than
one fit.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

FOLDS = 10
_LANDMARKS = 1000
_COMPONENTS = 128
_ROWS_FITTED = 5000
"""The scaling and the penalty are chosen on this many samples."""
_ROWS_AT_ONCE = 4096
_PENALTIES = (0.01, 0.1, 1.0, 10.0)


def draw_folds(labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each sample's fold. A group stays in one fold, and each class is dealt out evenly."""
    _, first, group_of = np.unique(groups, return_index=True, return_inverse=True)
    draws = np.random.default_rng(0).random(len(first))
    fold_of_group = np.empty(len(first), np.int64)
    fold_of_group[np.lexsort((draws, labels[first]))] = np.arange(len(first)) % FOLDS
    return fold_of_group[group_of]


class FoldClassifiers:
    """A classifier for each fold, fitted to the samples of all the other folds."""

    def __init__(
        self, embeddings: np.ndarray, labels: np.ndarray, folds: np.ndarray, classes: int
    ) -> None:
        shuffled = np.random.default_rng(0).permutation(len(labels))
        self._folds = folds
        self._labels = torch.from_numpy(labels.astype(np.int64))
        self._classes = classes
        self._points = _principal_components(torch.from_numpy(embeddings), shuffled[:_ROWS_FITTED])
        self._landmarks = self._points[shuffled[:_LANDMARKS]]
        # In float32, rounding would leave the kernel short of positive definite.
        distances = torch.cdist(self._landmarks.double(), self._landmarks.double()).square()
        apart = distances[distances > 1e-6 * distances.max()]
        self._bandwidth = float(apart.median()) / 2 if len(apart) else 1.0
        self._landmark_kernel = torch.exp(-distances / self._bandwidth)
        self._weights = self._fit()

    def scores(self, rows: np.ndarray) -> Tensor:
        """A score for each class: near 1 for a class that the sample surely has, else near 0."""
        scores = torch.empty(len(rows), self._classes)
        for fold, weights in enumerate(self._weights):
            for places in _chunks(np.flatnonzero(self._folds[rows] == fold)):
                scores[places] = (self._kernel(rows[places]) @ weights).float()
        return scores

    def _kernel(self, rows: np.ndarray) -> Tensor:
        distances = torch.cdist(self._points[rows], self._landmarks).square()
        return torch.exp(-distances / self._bandwidth).double()

    def _fit(self) -> list[Tensor]:
        sums = [self._sums(np.flatnonzero(self._folds == fold)) for fold in range(FOLDS)]
        gram, moments = (torch.stack(each).sum(dim=0) for each in zip(*sums, strict=True))

        def weights_without(fold: int, penalty: float) -> Tensor:
            system = gram - sums[fold][0] + penalty * self._landmark_kernel
            system.diagonal().add_(1e-6 + 1e-10 * gram.diagonal().max())  # For equal landmarks.
            return torch.cholesky_solve(moments - sums[fold][1], torch.linalg.cholesky(system))

        def squared_error(penalty: float) -> float:
            error = 0.0
            for fold in tried_folds:
                weights = weights_without(fold, penalty)
                own_gram, own_moments = sums[fold]
                error += float((weights * (own_gram @ weights - 2 * own_moments)).sum())
            return error

        tried_folds = range(FOLDS if len(self._folds) < _LANDMARKS else 2)
        penalty = min(_PENALTIES, key=squared_error)
        return [weights_without(fold, penalty) for fold in range(FOLDS)]

    def _sums(self, rows: np.ndarray) -> tuple[Tensor, Tensor]:
        """The two sides of the normal equations, for those rows."""
        count = len(self._landmarks)
        gram = torch.zeros(count, count, dtype=torch.float64)
        moments = torch.zeros(count, self._classes, dtype=torch.float64)
        for chunk in _chunks(rows):
            kernel = self._kernel(chunk)
            gram += kernel.T @ kernel
            moments += kernel.T @ one_hot(self._labels[chunk], self._classes).double()
        return gram, moments


def _principal_components(embeddings: Tensor, fitted: np.ndarray) -> Tensor:
    """The embeddings, centred and scaled, along the directions in which they vary most."""
    mean = embeddings[fitted].mean(dim=0)
    scale = (embeddings[fitted] - mean).abs().max().clamp(min=1e-30)
    if embeddings.shape[1] <= _COMPONENTS:
        return (embeddings - mean) / scale
    centred = (embeddings[fitted] - mean) / scale
    directions = torch.linalg.eigh((centred.T @ centred).double())[1][:, -_COMPONENTS:].float()
    chunks = embeddings.split(_ROWS_AT_ONCE)
    return torch.cat([(chunk - mean) / scale @ directions for chunk in chunks])


def _chunks(rows: np.ndarray) -> Iterator[np.ndarray]:
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        yield rows[start : start + _ROWS_AT_ONCE]
