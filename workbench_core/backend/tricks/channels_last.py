"""The channels-last memory format."""

from collections.abc import Sequence

import torch

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.tricks.base import Code, ShortCode, Trick
from workbench_core.backend.tricks.dry_run import dry_run
from workbench_core.backend.tricks.gradient_layout import match_gradient_layouts
from workbench_core.backend.tricks.layer_probes import layer_outputs
from workbench_core.errors import first_line
from workbench_core.spec.catalog.options import Options
from workbench_core.spec.catalog.snippets import Snippet


class ChannelsLast(Trick[Options]):
    """Stores images and convolution weights with the channel as the fastest-moving index."""

    def unsupported_reason(self) -> str | None:
        for name, model in self.train_state.models.items():
            try:
                dry_run(model, self.task.example(name), torch.channels_last)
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
        code: Code = {"model": Snippet("model.to(memory_format=torch.channels_last)")}
        if self.task.dataset.inputs.has_image_axes:
            code["layout"] = Snippet("inputs = inputs.to(memory_format=torch.channels_last)")
        return code

    def short_code(self) -> ShortCode:
        # A convolution whose weights are channels-last converts its input itself.
        return ShortCode({"model": self.code()["model"]})

    def apply(self) -> None:
        self.train_state.layout = torch.channels_last
        for model in self.train_state.models.values():
            model.to(memory_format=torch.channels_last)
            if self.device.type == "cpu":
                match_gradient_layouts(model)

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        if self.evidence:
            return
        outputs = layer_outputs(self.train_state, batches)
        converted = sum(output.is_channels_last for output in outputs)
        self.prove(
            converted > 0,
            "No layer of this model puts out feature maps.",
            feature_maps=sum(output.is_feature_map for output in outputs),
            in_channels_last=converted,
        )
