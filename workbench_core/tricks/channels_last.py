"""Lays images and convolution weights out with the channel as the fastest-moving index."""

from collections.abc import Sequence

import torch

from workbench_core.catalog.options import Options
from workbench_core.data.batch import MicroBatch
from workbench_core.tricks.base import Place, Trick
from workbench_core.tricks.first_outputs import layer_outputs


class ChannelsLast(Trick[Options]):
    def code(self) -> dict[Place, str]:
        return {
            "model": "model = model.to(memory_format=torch.channels_last)",
            "batch": "inputs = inputs.contiguous(memory_format=torch.channels_last)",
        }

    def apply(self) -> None:
        self.rig.layout = torch.channels_last
        for model in self.rig.models.values():
            model.to(memory_format=torch.channels_last)

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        if self.evidence:
            return
        maps = [output for output in layer_outputs(self.rig, batches) if output.is_image]
        converted = sum(output.channels_last for output in maps)
        self.evidence = {"feature_maps": len(maps), "in_channels_last": converted}
        self.effective = converted > 0
        if not self.effective:
            self.evidence["reason"] = "No layer of this model puts out feature maps."
