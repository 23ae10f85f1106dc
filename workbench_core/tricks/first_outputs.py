"""Lets a trick see what the layers really produce, as evidence that it took effect."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from workbench_core.data.batch import MicroBatch
from workbench_core.probes.eager_pass import first_samples, watch_outputs
from workbench_core.tricks.base import Rig


class Output(NamedTuple):
    dtype: str
    is_image: bool
    channels_last: bool


def layer_outputs(rig: Rig, batches: Sequence[MicroBatch]) -> list[Output]:
    """From a traceless pass over two samples, under the rig's own autocast."""
    outputs = []

    def note(name: str, output: Tensor) -> None:
        last = output.ndim == 4 and output.is_contiguous(memory_format=torch.channels_last)
        outputs.append(Output(str(output.dtype).removeprefix("torch."), output.ndim == 4, last))

    batch = first_samples(batches[0].data, 2)
    for phase in rig.phases:
        with watch_outputs(rig.models, phase, note) as stand_ins, rig.autocast():
            phase.loss(stand_ins, batch)
    return outputs
