"""Looks at a network as it was before its first step, which the seed lets us build again."""

import math
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from workbench_core.backend.data.order import evenly_spaced, in_batches
from workbench_core.backend.engine.recorder import NullRecorder
from workbench_core.backend.engine.setup import Setup, assemble
from workbench_core.backend.probes.layers import layers_of
from workbench_core.backend.training.ranks import Ranks
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.base import ignore_progress
from workbench_core.spec.protocol.images import EncodedImage
from workbench_core.spec.protocol.layer_views import FirstFeatures, WeightChange
from workbench_core.store.run import open_run

_MOST_SAMPLES = 400
_MOST_FILTERS = 16


@contextmanager
def before_training(experiment: Experiment) -> Iterator[Setup]:
    """The parts of a run as its tricks leave them, with the models in eval mode."""
    with closing(assemble(experiment, NullRecorder(), ignore_progress, Ranks())) as setup:
        for model in setup.train_state.models.values():
            model.eval()
        yield setup


def weight_changes(experiment: Experiment, path: Path) -> list[WeightChange]:
    """One entry for each matrix or kernel of the first model. Biases and scales are left out."""
    run = open_run(path)
    if run.status != "finished":
        return []
    changes = []
    with before_training(experiment) as setup:
        name, model = next(iter(setup.train_state.models.items()))
        final = run.weights(name)
        for key, parameter in model.named_parameters():
            if parameter.ndim < 2 or key not in final:
                continue
            first = parameter.detach().cpu().double().numpy()
            moved, size = np.linalg.norm(final[key] - first), np.linalg.norm(first)
            change = WeightChange(
                layer=key.removesuffix(".weight"),
                distance=float(moved / size) if size else math.nan,
                is_frozen=bool(moved == 0) and not parameter.requires_grad,
            )
            changes.append(change)
    return changes


def first_features(experiment: Experiment) -> FirstFeatures | None:
    with before_training(experiment) as setup:
        dataset, models = setup.dataset, setup.train_state.models
        layers = [layer for _, layer in layers_of(models)]
        linears = [layer for layer in layers if isinstance(layer, nn.Linear)]
        if "main" not in models or not linears or not dataset.targets.one_class_each:
            return None
        features, samples = _inputs_of(linears[-1], setup)
        if len(samples) < 3 or features.shape[1] < 2 or not np.isfinite(features).all():
            return None
        labels = dataset.labels[samples]
        first_layer = next(layer for layer in layers if list(layer.parameters()))
        return FirstFeatures(
            filters=_filters_of(first_layer),
            places=principal_components(features).tolist(),
            labels=labels.tolist(),
            classes=dataset.classes,
            agreement=neighbour_agreement(features, labels),
        )


def principal_components(features: np.ndarray) -> np.ndarray:
    """Each row's place along the two directions in which the rows differ most."""
    left, sizes, _ = np.linalg.svd(features - features.mean(axis=0), full_matrices=False)
    return left[:, :2] * sizes[:2]


def neighbour_agreement(features: np.ndarray, labels: np.ndarray) -> float:
    """The share of the rows whose nearest other row has the same label."""
    centred = features - features.mean(axis=0)
    squares = np.square(centred).sum(axis=1)
    distances = squares[:, None] + squares - 2 * centred @ centred.T
    np.fill_diagonal(distances, np.inf)
    return float((labels[distances.argmin(axis=1)] == labels).mean())


@torch.no_grad()
def _inputs_of(head: nn.Module, setup: Setup) -> tuple[np.ndarray, np.ndarray]:
    """What the head gets for some validation samples, and their indices. Both may be empty."""
    validated = setup.dataset.validated
    nothing = np.empty((0, 0)), np.empty(0, int)
    if not len(validated):
        return nothing
    chosen = validated[evenly_spaced(len(validated), _MOST_SAMPLES)]
    batches = in_batches(chosen, setup.experiment.train.batch_size)
    taken: list[Tensor] = []
    rows, samples = [], []
    with (
        head.register_forward_pre_hook(lambda _, inputs: taken.append(inputs[0])),
        closing(setup.validation_loader.load(batches)) as loaded,
    ):
        for batch in (batch for batch in loaded if batch.size):
            taken.clear()
            setup.train_state.models["main"](batch.data["inputs"])
            if not taken or taken[-1].ndim != 2 or len(taken[-1]) != batch.size:
                return nothing
            rows.append(taken[-1].cpu().double().numpy())
            samples.append(batch.samples)
    return (np.concatenate(rows), np.concatenate(samples)) if rows else nothing


def _filters_of(layer: nn.Module) -> EncodedImage | None:
    """Each filter is scaled by its own largest weight, so that weak ones show too."""
    if not isinstance(layer, nn.Conv2d):
        return None
    filters = layer.weight.detach()[:_MOST_FILTERS].cpu().float()
    if filters.shape[1] != 3:
        filters = filters[:, :1]
    scaled = filters / filters.abs().amax(dim=(1, 2, 3), keepdim=True).clamp(min=1e-12)
    pixels = (127.5 * (scaled + 1)).round().to(torch.uint8).permute(0, 2, 3, 1)
    return EncodedImage.from_array(pixels.numpy())
