"""Identity (Dirac) initialisation."""

from collections.abc import Sequence
from functools import cached_property

import torch
from torch import nn

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.probes.layers import layers_of
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.backend.tricks.whitening_filters import Convolution
from workbench_core.spec.catalog.options import Options
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.experiment.layer_names import list_names


@torch.no_grad()
def start_as_identity(layer: Convolution) -> None:
    """Make one filter pass on each input channel unchanged. Any further filters stay random."""
    inputs = layer.weight.shape[1]
    for filters in layer.weight.chunk(layer.groups):
        nn.init.dirac_(filters[:inputs])
    if layer.bias is not None:
        layer.bias.view(layer.groups, -1)[:, :inputs] = 0


class Dirac(Trick[Options]):
    """Starts convolutions as the identity, so that a deep network begins like a shallow one."""

    @cached_property
    def layers(self) -> dict[str, Convolution]:
        """The convolutions that look at neighbours, and have room for all their input channels."""
        return {
            name: layer
            for name, layer in layers_of(self.train_state.models)
            if isinstance(layer, Convolution)
            and max(layer.kernel_size) > 1
            and layer.out_channels >= layer.in_channels
            and isinstance(layer.weight, nn.Parameter)
            and not getattr(layer, "holds_pretrained_weights", False)
        }

    def unsupported_reason(self) -> str | None:
        if not self.layers:
            return (
                "The model has no convolution that is not pretrained, is larger than 1x1, and has "
                "at least as many outputs as inputs."
            )
        return None

    def code(self) -> Code:
        loop = (
            f"for name in {list(self.layers)!r}:\n    start_as_identity(model.get_submodule(name))"
        )
        return {"model": Snippet(loop, helpers=(start_as_identity,))}

    def apply(self) -> None:
        for layer in self.layers.values():
            start_as_identity(layer)

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        """The filters are counted only now, since a later trick may have overwritten them."""
        if step > 1:
            return
        counts = {name: _count_identities(layer) for name, layer in self.layers.items()}
        identities = sum(counts.values())
        self.prove(
            identities > 0,
            f"Another trick has overwritten the filters of {list_names(self.layers)}.",
            layers=list_names([name for name in counts if counts[name]]) or "none",
            identity_filters=identities,
            random_filters=sum(
                layer.out_channels - counts[name]
                for name, layer in self.layers.items()
                if counts[name]
            ),
        )


def _count_identities(layer: Convolution) -> int:
    filters = layer.weight.flatten(1)
    return int(((filters.count_nonzero(dim=1) == 1) & (filters.sum(dim=1) == 1)).sum())
