"""Measures BatchNorm's statistics afresh, for weights that training itself never ran with."""

from collections import abc  # A GAN's script has a class of its own called Generator.
from collections.abc import Iterable, Mapping
from contextlib import closing
from typing import TypeVar

import torch
from torch import nn

from workbench_core.backend.probes.eager_pass import forked_rng, leaving_no_trace
from workbench_core.backend.training.state import TrainState

BatchT = TypeVar("BatchT")


def training_norms(model: nn.Module) -> list[nn.modules.batchnorm._BatchNorm]:
    """The BatchNorm layers that keep running statistics and are not frozen."""
    return [
        layer
        for layer in model.modules()
        if isinstance(layer, nn.modules.batchnorm._BatchNorm)
        and layer.track_running_stats
        and layer.training
    ]


def measuring_batch_norm(
    model: nn.Module, trained: nn.Module, batches: Iterable[BatchT]
) -> abc.Generator[BatchT, None, None]:
    """Yields the batches. Pass each through `model`, and its statistics become their mean.

    `model` is a copy of `trained`, or that model itself. It takes the mode of each trained layer,
    so frozen statistics stay as they are. Otherwise this is `swa_utils.update_bn`.
    """
    for layer, trained_layer in zip(model.modules(), trained.modules(), strict=True):
        layer.training = trained_layer.training
    momenta = {norm: norm.momentum for norm in training_norms(model)}
    if not momenta:
        return
    try:
        with torch.no_grad(), forked_rng(next(model.buffers()).device):
            torch.manual_seed(0)  # Dropout then draws the same masks, whenever this is called.
            for count, batch in enumerate(batches, 1):
                for norm in momenta:
                    if count == 1:
                        norm.reset_running_stats()
                    norm.momentum = 1 / count
                yield batch
    finally:
        for norm, momentum in momenta.items():
            norm.momentum = momentum


def recompute_batch_norm(state: TrainState, models: Mapping[str, nn.Module], count: int) -> None:
    """Set the statistics of `models` to their mean over the first `count` training batches.

    `models` are the trained ones or copies of them. Every rank calls this and gets the same result,
    which depends on nothing but the weights. No random generator moves.
    """
    model, trained = nn.ModuleDict(models), nn.ModuleDict(state.models)
    phase = state.phases[-1]  # That of a GAN runs the generator.
    with (
        leaving_no_trace(models.values(), state.device),
        closing(state.sample_batches(count)) as batches,
        closing(measuring_batch_norm(model, trained, batches)) as measured,
    ):
        for batch in measured:
            with state.autocast():
                phase.loss(models, batch.data)
