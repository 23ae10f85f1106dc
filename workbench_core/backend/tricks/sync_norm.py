"""BatchNorm with the statistics of all ranks. torch's own runs only on a GPU."""

import torch
from torch import Tensor, distributed, nn


class SumOverRanks(torch.autograd.Function):
    @staticmethod
    def forward(ctx: object, values: Tensor) -> Tensor:
        values = values.clone(memory_format=torch.contiguous_format)
        distributed.all_reduce(values)
        return values

    @staticmethod
    def backward(ctx: object, gradient: Tensor) -> Tensor:
        return SumOverRanks.forward(ctx, gradient)


class CpuSyncBatchNorm(nn.modules.batchnorm._BatchNorm):
    def _check_input_dim(self, x: Tensor) -> None:
        pass

    def forward(self, x: Tensor) -> Tensor:
        return self.across_ranks(x) if self.training else super().forward(x)

    @torch.compiler.disable
    def across_ranks(self, x: Tensor) -> Tensor:
        rows = x.movedim(1, -1).flatten(end_dim=-2).double()
        sums = torch.stack([torch.ones_like(rows).sum(0), rows.sum(0), rows.square().sum(0)])
        count, total, squares = SumOverRanks.apply(sums)
        mean = total / count
        variance = (squares / count - mean.square()).clamp(min=0)
        if self.running_mean is not None and self.running_var is not None:
            assert self.num_batches_tracked is not None
            seen = int(self.num_batches_tracked.add_(1))
            share = 1 / seen if self.momentum is None else self.momentum
            self.running_mean.lerp_(mean.detach().float(), share)
            self.running_var.lerp_((variance * count / (count - 1)).detach().float(), share)
        normal = (x.movedim(1, -1) - mean.float()) * (variance + self.eps).rsqrt().float()
        normal = normal * self.weight + self.bias if self.affine else normal
        return normal.movedim(-1, 1).to(x.dtype)


def sync_batch_norms(model: nn.Module, device: torch.device) -> None:
    """In place, so that whatever holds a layer still does. Subclasses may do more, and stay."""
    for layer in model.modules():
        if type(layer) in (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d):
            layer.__class__ = nn.SyncBatchNorm if device.type == "cuda" else CpuSyncBatchNorm
            vars(layer)["process_group"] = None
