"""Mixed precision: autocast to 16 bits, with a gradient scaler for fp16."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import torch

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.backend.tricks.first_outputs import layer_outputs
from workbench_core.spec.catalog import trick_options as declared


class Amp(Trick[declared.Amp]):
    @cached_property
    def precision(self) -> str:
        if self.options.dtype != "auto":
            return self.options.dtype
        return "fp16" if self.device.type != "cpu" and not self._has_fast("bf16") else "bf16"

    @property
    def dtype(self) -> torch.dtype:
        return torch.bfloat16 if self.precision == "bf16" else torch.float16

    @property
    def _scaled(self) -> bool:
        return self.precision == "fp16" and self.options.scaler

    def choices(self) -> dict[str, Any]:
        return {"dtype": self.precision}

    def warning(self) -> str | None:
        if self._has_fast(self.precision):
            return None
        unit = "CPU" if self.device.type == "cpu" else "GPU"
        return f"This {unit} has no {self.precision} instructions, so AMP is slower here than fp32."

    def code(self) -> Code:
        lines: Code = {"autocast": f"with torch.autocast(device.type, {self.dtype}):"}
        if self._scaled:
            lines["setup"] = "scaler = torch.GradScaler(device.type)"
            lines["backward"] = "scaler.scale(loss).backward()"
            lines["unscale"] = "scaler.unscale_(optimizer)"
            lines["step"] = "scale = scaler.get_scale()\nscaler.step(optimizer)\nscaler.update()"
            lines["updated_if"] = "if scaler.get_scale() >= scale:"
        return lines

    def apply(self) -> None:
        self.train_state.autocast = partial(torch.autocast, self.device.type, self.dtype)
        if self._scaled:
            self.train_state.scaler = torch.GradScaler(self.device.type)
        self._one = torch.ones((), device=self.device)
        self._skipped = torch.zeros((), dtype=torch.int64, device=self.device)

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        if not self.evidence:
            seen = Counter(output.dtype for output in layer_outputs(self.train_state, batches))
            self.prove(
                str(self.dtype).removeprefix("torch.") in seen,
                "No layer of this model runs in 16 bits under autocast.",
                layer_dtypes=dict(seen),
            )
        self._scale = self.train_state.scaler.scale(
            self._one
        )  # As a tensor: get_scale() would sync.

    def after_step(self, step: int) -> None:
        if self.train_state.scaler.is_enabled():
            self._skipped += self.train_state.scaler.scale(self._one) < self._scale

    def gather_evidence(self) -> None:
        if self.evidence and self.train_state.scaler.is_enabled():
            self.evidence["loss_scale"] = self.train_state.scaler.get_scale()
            self.evidence["steps_skipped"] = int(self._skipped)

    def state_dict(self) -> dict[str, Any]:
        return {"scaler": self.train_state.scaler.state_dict(), "skipped": int(self._skipped)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if state["scaler"]:  # A branch may have changed from bf16, which has none.
            self.train_state.scaler.load_state_dict(state["scaler"])
        self._skipped.fill_(state["skipped"])

    def _has_fast(self, precision: str) -> bool:
        if self.device.type == "cuda":
            major, _ = torch.cuda.get_device_capability(self.device)
            return major >= (8 if precision == "bf16" else 7)
        if self.device.type == "mps":
            return precision == "fp16"
        checks = {
            "bf16": ("_is_avx512_bf16_supported", "_is_amx_tile_supported"),
            "fp16": ("_is_amx_fp16_supported",),
        }
        return any(getattr(torch.cpu, check, bool)() for check in checks[precision])
