"""Lets a trick see what the layers really produce, as evidence that it took effect."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.probes.eager_pass import (
    first_samples,
    forked_rng,
    stand_in,
    watch_outputs,
)
from workbench_core.backend.probes.tensor_memory import saved_bytes
from workbench_core.backend.training.state import TrainState


class Output(NamedTuple):
    dtype: str
    is_image: bool
    channels_last: bool


def layer_outputs(train_state: TrainState, batches: Sequence[MicroBatch]) -> list[Output]:
    """From a traceless pass over two samples, under the rig's own autocast."""
    outputs = []

    def note(name: str, output: Tensor) -> None:
        last = output.ndim == 4 and output.is_contiguous(memory_format=torch.channels_last)
        outputs.append(Output(str(output.dtype).removeprefix("torch."), output.ndim == 4, last))

    batch = first_samples(batches[0].data, 2)
    for phase in train_state.phases:
        with watch_outputs(train_state.models, phase, note) as stand_ins, train_state.autocast():
            phase.loss(stand_ins, batch)
    return outputs


def activation_bytes(
    train_state: TrainState, models: dict[str, nn.Module], batch: MicroBatch
) -> int:
    """What `models` keep for the backward pass of `batch`.

    Extended from passes over 2 and 4 samples, since the whole batch is what may not fit.
    """
    stand_ins = {name: stand_in(model) for name, model in models.items()}
    size, kept = len(batch.data["inputs"]), []
    for count in (2, 4):
        data = first_samples(batch.data, count)
        with forked_rng(train_state.device), train_state.autocast():
            passes = (partial(phase.loss, stand_ins, data) for phase in train_state.phases)
            kept.append(max(saved_bytes(each, train_state.parameters()) for each in passes))
    return kept[1] + (kept[1] - kept[0]) * max(size - 4, 0) // 2
