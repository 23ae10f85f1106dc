"""TensorFloat-32 (TF32)."""

import torch

from workbench_core.backend.tricks.base import Code, Trick, needs_cuda
from workbench_core.spec.catalog.options import Options
from workbench_core.spec.catalog.snippets import Snippet

_FP32_ERROR = 1e-5
"""A matrix product in full fp32 stays below this relative error."""


def allow_tf32(allowed: bool) -> None:
    """Switch TF32 on or off for both matrix products and convolutions."""
    torch.backends.cuda.matmul.allow_tf32 = allowed
    torch.backends.cudnn.allow_tf32 = allowed


class Tf32(Trick[Options]):
    """Lets tensor cores round the inputs of fp32 products to 10 bits of mantissa."""

    @staticmethod
    def suits(device: torch.device) -> bool:
        return device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 8

    def unsupported_reason(self) -> str | None:
        if self.device.type == "cuda" and not self.suits(self.device):
            return "TF32 needs an Ampere GPU or a later one."
        return needs_cuda(self.device, "TF32")

    def code(self) -> Code:
        start = Snippet(
            "torch.backends.cuda.matmul.allow_tf32 = True\ntorch.backends.cudnn.allow_tf32 = True",
            sets=("allow_tf32",),
        )
        return {"start": start}

    def apply(self) -> None:
        allow_tf32(True)

    def after_step(self, step: int) -> None:
        if self.evidence:
            return
        generator = torch.Generator().manual_seed(0)
        matrix = torch.randn(512, 512, generator=generator).to(self.device)
        exact = matrix.double() @ matrix.double()
        error = float((matrix @ matrix - exact).norm() / exact.norm())
        self.prove(
            error > _FP32_ERROR,
            "Products are still exact to fp32. Is NVIDIA_TF32_OVERRIDE set to 0?",
            relative_error_of_a_product=error,
        )

    def close(self) -> None:
        allow_tf32(False)
