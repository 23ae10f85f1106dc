"""Lays images and convolution weights out with the channel as the fastest-moving index."""

from collections.abc import Sequence

import torch

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.backend.tricks.dry_run import try_out
from workbench_core.backend.tricks.first_outputs import layer_outputs
from workbench_core.errors import first_line
from workbench_core.spec.catalog.options import Options


class ChannelsLast(Trick[Options]):
    def unsupported_reason(self) -> str | None:
        for name, model in self.train_state.models.items():
            try:
                try_out(model, self.task.example(name), torch.channels_last)
            except RuntimeError as error:
                if "view" in str(error):
                    return (
                        "The model calls .view on a feature map, which this layout forbids. "
                        "Use .reshape."
                    )
                if "contiguous" in str(error) or "stride" in str(error):
                    return f"The model fails in this layout: {first_line(error)}"
        return None

    def code(self) -> Code:
        lines: Code = {"model": "model.to(memory_format=torch.channels_last)"}
        if len(self.task.dataset.shape) == 3:
            lines["layout"] = "inputs = inputs.to(memory_format=torch.channels_last)"
        return lines

    def apply(self) -> None:
        self.train_state.layout = torch.channels_last
        for model in self.train_state.models.values():
            model.to(memory_format=torch.channels_last)

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        if not self.evidence:
            maps = [
                output for output in layer_outputs(self.train_state, batches) if output.is_image
            ]
            converted = sum(output.channels_last for output in maps)
            why = "No layer of this model puts out feature maps."
            self.prove(converted, why, feature_maps=len(maps), in_channels_last=converted)
