"""Lets cuDNN time its convolution kernels for each new shape, and keep the fastest."""

from collections.abc import Sequence

import torch
from torch import nn

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.probes.eager_pass import layers_of
from workbench_core.backend.tricks.base import Code, Trick, needs_cuda
from workbench_core.spec.catalog.options import Options


class CudnnBenchmark(Trick[Options]):
    def unsupported_reason(self) -> str | None:
        return needs_cuda(self.device, "cuDNN")

    def code(self) -> Code:
        return {"start": "torch.backends.cudnn.benchmark = True"}

    def apply(self) -> None:
        torch.backends.cudnn.benchmark = True

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        if not self.evidence:
            layers = [layer for _, layer in layers_of(self.train_state.models)]
            convolutions = [layer for layer in layers if isinstance(layer, nn.modules.conv._ConvNd)]
            served = sum(torch.backends.cudnn.is_acceptable(c.weight) for c in convolutions)
            self.prove(
                served and torch.backends.cudnn.benchmark,
                "cuDNN runs no convolution of this model.",
                convolutions_on_cudnn=served,
                cudnn_version=torch.backends.cudnn.version(),
            )

    def close(self) -> None:
        torch.backends.cudnn.benchmark = False
