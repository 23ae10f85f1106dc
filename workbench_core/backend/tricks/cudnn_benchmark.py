"""cuDNN's benchmark mode."""

from collections.abc import Sequence

import torch
from torch import nn

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.probes.layers import layers_of
from workbench_core.backend.tricks.base import Code, Trick, needs_cuda
from workbench_core.spec.catalog.options import Options
from workbench_core.spec.catalog.snippets import Snippet


class CudnnBenchmark(Trick[Options]):
    """Lets cuDNN time its convolution kernels for each new shape, and keep the fastest."""

    def unsupported_reason(self) -> str | None:
        return needs_cuda(self.device, "cuDNN")

    def code(self) -> Code:
        return {"start": Snippet("torch.backends.cudnn.benchmark = True")}

    def apply(self) -> None:
        torch.backends.cudnn.benchmark = True

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        if self.evidence:
            return
        cudnn = torch.backends.cudnn
        convolutions_on_cudnn = 0
        for _, layer in layers_of(self.train_state.models):
            if isinstance(layer, nn.modules.conv._ConvNd) and cudnn.is_acceptable(layer.weight):
                convolutions_on_cudnn += 1
        self.prove(
            convolutions_on_cudnn > 0 and cudnn.benchmark,
            "cuDNN runs no convolution of this model.",
            convolutions_on_cudnn=convolutions_on_cudnn,
            cudnn_version=cudnn.version(),
        )

    def close(self) -> None:
        torch.backends.cudnn.benchmark = False
