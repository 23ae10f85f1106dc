"""Patch whitening: the first convolution is worked out from the data, and does not train."""

from contextlib import closing, suppress
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from workbench_core.backend.data.order import in_batches
from workbench_core.backend.probes.eager_pass import leaving_no_trace
from workbench_core.backend.probes.layers import layers_of
from workbench_core.backend.tricks.base import Code, ShortCode, Trick
from workbench_core.backend.tricks.freeze import freeze_for_good
from workbench_core.backend.tricks.whitening_filters import (
    Convolution,
    first_call,
    patch_covariance,
    whiten,
)
from workbench_core.errors import InputError
from workbench_core.spec.catalog import speed_record_options
from workbench_core.spec.catalog.snippets import Snippet, join

_MOST_SAMPLES = 5000
_BATCH_SIZE = 16
"""It is not the run's, so that runs with other batch sizes get the same filters."""
_LARGEST_PATCH = 4096


class Whitening(Trick[speed_record_options.Whitening]):
    """Gives the first convolution the filters that whiten training patches, and freezes them."""

    @property
    def model(self) -> nn.Module:
        return self.train_state.models["main"]

    @cached_property
    def name(self) -> str | None:
        """The name of the first layer with weights that the model calls, if a trial pass tells."""
        names = {
            layer: name
            for name, layer in layers_of(self.train_state.models)
            if list(layer.parameters())
            and not isinstance(layer, torch.jit.ScriptModule)  # It takes no hooks.
        }
        device = next(self.model.parameters()).device
        call = None
        # The window asks this of every model, and the user's code may raise anything.
        with leaving_no_trace([self.model], device), suppress(Exception):
            call = first_call(self.model, names, self.task.example("main")[0].to(device))
        return None if call is None else names[call[0]]

    @cached_property
    def layer(self) -> Convolution | None:
        """That layer, if it is a convolution that holds its weights itself."""
        layer = dict(self.model.named_modules()).get(self.name or "")
        if not isinstance(layer, Convolution):
            return None
        return layer if isinstance(layer.weight, nn.Parameter) else None

    def unsupported_reason(self) -> str | None:
        form = self.task.input_form("main")
        if form is not None and form.grouped:
            return "It needs a model that takes a single tensor."
        if self.experiment.models["main"].weights is not None:
            return "The model is pretrained, and its later layers rely on the filters that it has."
        if self.name is None:
            return "A trial pass in eval mode failed, or reached no layer with weights."
        layer = self.layer
        if layer is None:
            return "The model's first layer with weights is not a plain convolution."
        if layer.groups > 1:
            return f"Each filter of '{self.name}' sees only some channels. Set its groups to 1."
        if layer.weight[0].numel() > _LARGEST_PATCH:
            return (
                f"A patch of '{self.name}' has over {_LARGEST_PATCH:,} values. Shrink its kernel."
            )
        training = {parameter for parameter in self.model.parameters() if parameter.requires_grad}
        if training <= set(layer.parameters()):
            return f"No layer but '{self.name}' trains, and whitening would freeze that one."
        return None

    def warning(self) -> str | None:
        assert self.layer is not None
        if self.layer.out_channels < 2 * self.layer.weight[0].numel():
            return self._describe_width()
        if self.layer.bias is None and not self.options.train_bias:
            return f"{self.key}.train_bias has no effect, since '{self.name}' has no bias."
        return None

    def _describe_width(self) -> str:
        assert self.layer is not None
        width, size = self.layer.out_channels, self.layer.weight[0].numel()
        if width < 2 * size:
            return (
                f"Whitening keeps the {(width + 1) // 2} strongest of a patch's {size} patterns, "
                f"since '{self.name}' has {width} filters. With {2 * size} it would keep all."
            )
        text = f"'{self.name}' holds all {size} patterns of a patch, and their negatives."
        if width > 2 * size:
            text += f" Its other {width - 2 * size} filters are rotations of these."
        return text

    def code(self) -> Code:
        batches = Snippet(
            f"chosen = np.random.default_rng(SEED).permutation(data.train)[:{_MOST_SAMPLES}]\n"
            f"examples = (data.batch(each)[0] for each in in_batches(chosen, {_BATCH_SIZE}))",
            helpers=(in_batches,),
        )
        return self._code_with(batches)

    def short_code(self) -> ShortCode:
        batches = Snippet("examples = (inputs.to(device) for inputs, _ in train_loader)")
        return ShortCode(self._code_with(batches), note="Its patches come from augmented samples.")

    def _code_with(self, batches: Snippet) -> Code:
        frozen = "[stem.weight]" if self.options.train_bias else "stem.parameters()"
        whitening = Snippet(
            f"stem = model.get_submodule({self.name or 'first_convolution'!r})\n"
            f"whiten(stem, patch_covariance(model, stem, examples), {self.options.epsilon})\n"
            f"freeze_for_good({frozen})",
            helpers=(patch_covariance, whiten, freeze_for_good),
        )
        return {"model": join(batches, whitening)}

    def apply(self) -> None:
        assert self.layer is not None
        freeze_for_good([self.layer.weight] if self.options.train_bias else self.layer.parameters())

    def start(self, total_steps: int) -> None:
        assert self.layer is not None
        # Ranks may round differently, so all take the first one's result.
        covariance = self.train_state.ranks.broadcast(self._measure(self.layer))
        if not covariance.isfinite().all():
            raise InputError(
                "Whitening met NaN or huge values in the training samples. Run check-data.",
                self.key,
            )
        whiten(self.layer, covariance, self.options.epsilon)
        filters = self.layer.weight.detach().flatten(1).cpu().double()
        variances = ((filters @ covariance) * filters).sum(dim=1)
        self.prove(
            bool(variances.max() > 0),
            "The training samples are blank.",
            layer=self.name,
            filters=self._describe_width(),
            highest_output_variance=variances.max().item(),
            lowest_output_variance=variances.min().item(),
        )

    def _measure(self, layer: Convolution) -> Tensor:
        """The covariance of the layer's patches, in training samples that are not augmented."""
        generator = np.random.default_rng(self.experiment.seed)
        chosen = generator.permutation(self.task.dataset.train)[:_MOST_SAMPLES]
        with closing(self.train_state.load_batches(in_batches(chosen, _BATCH_SIZE))) as batches:
            examples = (batch.data["inputs"] for batch in batches if batch.size)
            return patch_covariance(self.model, layer, examples)
