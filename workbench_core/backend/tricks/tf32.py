"""Lets tensor cores round fp32 products to 10 bits of mantissa."""

import torch

from workbench_core.backend.tricks.base import Code, Trick, needs_cuda
from workbench_core.spec.catalog.options import Options


def allow_tf32(allowed: bool) -> None:
    torch.backends.cuda.matmul.allow_tf32 = allowed
    torch.backends.cudnn.allow_tf32 = allowed


class Tf32(Trick[Options]):
    def unsupported_reason(self) -> str | None:
        if self.device.type == "cuda" and torch.cuda.get_device_capability(self.device)[0] < 8:
            return "TF32 needs an Ampere GPU or a later one."
        return needs_cuda(self.device, "TF32")

    def code(self) -> Code:
        return {
            "start": "torch.backends.cuda.matmul.allow_tf32 = True\n"
            "torch.backends.cudnn.allow_tf32 = True"
        }

    def apply(self) -> None:
        allow_tf32(True)

    def after_step(self, step: int) -> None:
        if not self.evidence:
            matrix = torch.randn(512, 512, generator=torch.Generator().manual_seed(0)).to(
                self.device
            )
            exact = matrix.double() @ matrix.double()
            error = float((matrix @ matrix - exact).norm() / exact.norm())
            why = "Products are still exact to fp32. Is NVIDIA_TF32_OVERRIDE set to 0?"
            self.prove(error > 1e-5, why, relative_error_of_a_product=error)

    def close(self) -> None:
        allow_tf32(False)
