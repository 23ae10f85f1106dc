"""Automatic mixed precision."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property, partial
from typing import TypedDict

import torch
from pydantic import JsonValue
from torch import nn

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.tricks.base import Code, ShortCode, Trick
from workbench_core.backend.tricks.fp32_rnns import keep_rnns_in_fp32
from workbench_core.backend.tricks.layer_probes import layer_outputs
from workbench_core.spec.catalog import trick_options
from workbench_core.spec.catalog.snippets import Snippet

_CPU_FEATURE_CHECKS = {
    "bf16": ("_is_avx512_bf16_supported", "_is_amx_tile_supported"),
    "fp16": ("_is_amx_fp16_supported",),
}
"""Private functions of `torch.cpu`, which some releases of torch lack."""


class AmpState(TypedDict):
    """The gradient scaler's own state, and how many updates it has skipped."""

    scaler: dict[str, float]
    skipped: int


class Amp(Trick[trick_options.Amp, AmpState]):
    """Runs the forward pass under 16-bit autocast, with a gradient scaler for fp16."""

    @cached_property
    def precision(self) -> str:
        if self.options.dtype != "auto":
            return self.options.dtype
        if self.device.type == "cpu" or self._hardware_supports("bf16"):
            return "bf16"
        return "fp16"

    @property
    def dtype(self) -> torch.dtype:
        return torch.bfloat16 if self.precision == "bf16" else torch.float16

    @property
    def _uses_scaler(self) -> bool:
        return self.precision == "fp16" and self.options.scaler

    @property
    def _rnns_under_bf16(self) -> int:
        if self.precision != "bf16":
            return 0
        models = self.train_state.models.values()
        return sum(isinstance(layer, nn.RNNBase) for model in models for layer in model.modules())

    def warning(self) -> str | None:
        if self._hardware_supports(self.precision):
            return None
        unit = "CPU" if self.device.type == "cpu" else "GPU"
        return f"This {unit} has no {self.precision} instructions, so AMP is slower here than fp32."

    def code(self) -> Code:
        code: Code = {"autocast": Snippet(f"with torch.autocast(device.type, {self.dtype}):")}
        if self._rnns_under_bf16:  # A script may be run on another device than this one.
            lines = 'if device.type == "cuda":\n    keep_rnns_in_fp32(model)'
            code["model"] = Snippet(lines, helpers=(keep_rnns_in_fp32,))
        if self._uses_scaler:
            code["setup"] = Snippet("scaler = torch.GradScaler(device.type)")
            code["backward"] = Snippet("scaler.scale(loss).backward()")
            code["unscale"] = Snippet("scaler.unscale_(optimizer)")
            code["step"] = Snippet(
                "scale = scaler.get_scale()\nscaler.step(optimizer)\nscaler.update()"
            )
            code["updated_if"] = Snippet("if scaler.get_scale() >= scale:")
        return code

    def short_code(self) -> ShortCode:
        objects = ("scaler",) if self._uses_scaler else ()
        return ShortCode(self.code(), objects, note="Validation runs in full precision.")

    def apply(self) -> None:
        self.train_state.autocast = partial(torch.autocast, self.device.type, self.dtype)
        if self.device.type == "cuda" and self._rnns_under_bf16:
            for model in self.train_state.models.values():
                keep_rnns_in_fp32(model)
        if self._uses_scaler:
            self.train_state.scaler = torch.GradScaler(self.device.type)
        self._steps_skipped = torch.zeros((), dtype=torch.int64, device=self.device)

    def choices(self) -> dict[str, JsonValue]:
        return {"dtype": self.precision}

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        if not self.evidence:
            dtypes = Counter(output.dtype for output in layer_outputs(self.train_state, batches))
            self.prove(
                str(self.dtype).removeprefix("torch.") in dtypes,
                "No layer of this model runs in 16 bits under autocast.",
                layer_dtypes=dict(dtypes),
            )
            if self.device.type == "cuda" and self._rnns_under_bf16:
                self.evidence["recurrent_layers_in_fp32"] = self._rnns_under_bf16
        if self.train_state.scaler.is_enabled():
            self._scale_before_step = self.train_state.loss_scale()

    def after_step(self, step: int) -> None:
        if self.train_state.scaler.is_enabled():
            # The scaler lowers its scale exactly when it has skipped the update.
            self._steps_skipped += self.train_state.loss_scale() < self._scale_before_step

    def gather_evidence(self) -> None:
        if self.evidence and self.train_state.scaler.is_enabled():
            self.evidence["loss_scale"] = self.train_state.scaler.get_scale()
            self.evidence["steps_skipped"] = int(self._steps_skipped)

    def state_dict(self) -> AmpState:
        return {"scaler": self.train_state.scaler.state_dict(), "skipped": int(self._steps_skipped)}

    def load_state_dict(self, state: AmpState) -> None:
        if state["scaler"]:  # A branch may have switched over from bf16, which has no scaler.
            self.train_state.scaler.load_state_dict(state["scaler"])
        self._steps_skipped.fill_(state["skipped"])

    def _hardware_supports(self, precision: str) -> bool:
        if self.device.type == "cuda":
            major, _ = torch.cuda.get_device_capability(self.device)
            return major >= (8 if precision == "bf16" else 7)
        if self.device.type == "mps":
            return precision == "fp16"
        checks = [name for name in _CPU_FEATURE_CHECKS[precision] if hasattr(torch.cpu, name)]
        return any(getattr(torch.cpu, name)() for name in checks)
