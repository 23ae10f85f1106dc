"""Small extra passes that show what the layers really produce, as evidence for a trick."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.probes.eager_pass import (
    first_samples,
    leaving_no_trace,
    watch_outputs,
    without_side_effects,
)
from workbench_core.backend.probes.tensor_memory import saved_bytes
from workbench_core.backend.tasks.base import Loss
from workbench_core.backend.training.state import TrainState


class LayerOutput(NamedTuple):
    """The type and the memory format of one layer's output."""

    dtype: str
    is_feature_map: bool
    is_channels_last: bool


def layer_outputs(train_state: TrainState, batches: Sequence[MicroBatch]) -> list[LayerOutput]:
    """Describe each layer's output for two samples, under the run's autocast."""
    outputs = []

    def record(name: str, output: Tensor) -> None:
        dtype = str(output.dtype).removeprefix("torch.")
        is_map = output.ndim == 4
        is_channels_last = is_map and output.is_contiguous(memory_format=torch.channels_last)
        outputs.append(LayerOutput(dtype, is_map, is_channels_last))

    batch = first_samples(batches[0].data, 2)
    for phase in train_state.phases:
        with watch_outputs(train_state.models, phase, record) as stand_ins, train_state.autocast():
            phase.loss(stand_ins, batch)
    return outputs


def probe_loss(train_state: TrainState, batch: MicroBatch) -> Loss:
    """The training loss of the batch's first few samples, from a pass that leaves no trace."""
    models = train_state.models
    stand_ins = {name: without_side_effects(model) for name, model in models.items()}
    with (
        leaving_no_trace(models.values(), train_state.device),
        torch.no_grad(),
        train_state.autocast(),
    ):
        return train_state.phases[0].loss(stand_ins, first_samples(batch.data, 8))


def activation_bytes(
    train_state: TrainState, models: dict[str, nn.Module], batch: MicroBatch
) -> int:
    """The bytes that `models` keep for the backward pass of `batch`.

    They are extrapolated from passes over 2 and 4 samples, since the whole batch may not fit.
    """
    stand_ins = {name: without_side_effects(model) for name, model in models.items()}

    def measure(samples: int) -> int:
        data = first_samples(batch.data, samples)
        with leaving_no_trace(models.values(), train_state.device), train_state.autocast():
            return max(
                saved_bytes(partial(phase.loss, stand_ins, data), train_state.parameters())
                for phase in train_state.phases
            )

    for_two = measure(2)
    for_four = measure(4)
    further_samples = max(len(batch.data["inputs"]) - 4, 0)
    return for_four + (for_four - for_two) * further_samples // 2
