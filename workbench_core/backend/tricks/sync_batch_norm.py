"""BatchNorm with the statistics of all ranks. torch's own SyncBatchNorm runs only on a GPU.

An exported script gets a copy of these definitions, so they use nothing but torch.
"""

import torch
from torch import Tensor, distributed, nn


class SumOverRanks(torch.autograd.Function):
    """An all-reduce that gradients flow through."""

    @staticmethod
    def forward(ctx: object, values: Tensor) -> Tensor:
        values = values.clone(memory_format=torch.contiguous_format)
        distributed.all_reduce(values)
        return values

    @staticmethod
    def backward(ctx: object, gradient: Tensor) -> Tensor:
        return SumOverRanks.forward(ctx, gradient)


class CpuSyncBatchNorm(nn.modules.batchnorm._BatchNorm):
    """Does on a CPU what `nn.SyncBatchNorm` does on a GPU."""

    def _check_input_dim(self, inputs: Tensor) -> None:
        """Accept any number of dimensions, since it stands in for the 1d, 2d and 3d kinds."""

    def forward(self, inputs: Tensor) -> Tensor:
        if self.training:
            return self.normalise_across_ranks(inputs)
        return super().forward(inputs)

    @torch.compiler.disable
    def normalise_across_ranks(self, inputs: Tensor) -> Tensor:
        rows = inputs.movedim(1, -1).flatten(end_dim=-2).double()  # A column for each channel.
        sums = torch.stack([torch.ones_like(rows).sum(0), rows.sum(0), rows.square().sum(0)])
        count, total, squares = SumOverRanks.apply(sums)
        mean = total / count
        variance = (squares / count - mean.square()).clamp(min=0)
        if self.running_mean is not None and self.running_var is not None:
            assert self.num_batches_tracked is not None
            batches = int(self.num_batches_tracked.add_(1))
            momentum = 1 / batches if self.momentum is None else self.momentum
            self.running_mean.lerp_(mean.detach().float(), momentum)
            self.running_var.lerp_((variance * count / (count - 1)).detach().float(), momentum)
        outputs = (inputs.movedim(1, -1) - mean.float()) * (variance + self.eps).rsqrt().float()
        if self.affine:
            outputs = outputs * self.weight + self.bias
        return outputs.movedim(-1, 1).to(inputs.dtype)


def sync_batch_norms(model: nn.Module, device: torch.device) -> None:
    """Convert the model's BatchNorm layers in place, so that references to them stay valid.

    Subclasses of BatchNorm may do more than normalise, so they are left alone.
    """
    for layer in model.modules():
        if type(layer) in (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d):
            layer.__class__ = nn.SyncBatchNorm if device.type == "cuda" else CpuSyncBatchNorm
            vars(layer)["process_group"] = None
