"""Records each layer's gradient norm, and scales or clips the gradients of chosen layers."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
from torch import nn
from torch.nn.utils import clip_grad_norm_, get_total_norm

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.probes.eager_pass import weights_of
from workbench_core.backend.tasks.base import Phase, Tally
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.spec.catalog import trick_options as declared
from workbench_core.spec.experiment.layer_names import is_inside_code, matching, shortened
from workbench_core.spec.experiment.records import row


class GradientHooks(Trick[declared.GradientHooks]):
    """On the whole gradient: a tensor's hook would see each micro-batch's, still scaled."""

    @cached_property
    def layers(self) -> dict[str, list[nn.Parameter]]:
        return weights_of(self.train_state.models)

    @cached_property
    def targets(self) -> dict[str, set[nn.Parameter]]:
        """The parameters behind each pattern."""
        return {
            pattern: {
                p
                for name in matching(pattern, self.layers, f"{self.key}.{kind}")
                for p in self.layers[name]
            }
            for kind in ("scale", "clip")
            for pattern in getattr(self.options, kind)
        }

    def unsupported_reason(self) -> str | None:
        return None if self.targets or self.layers else "The model has no weights."

    def code(self) -> Code:
        lines = [
            f"if step == 1 or step % {self.options.every} == 0:\n"
            "    for name, parameter in model.named_parameters():\n"
            "        if parameter.grad is not None:\n"
            "            gradient_norms[name, step] = parameter.grad.norm().item()"
        ]
        for pattern, factor in self.options.scale.items():
            lines.append(f"chosen = {self._chosen(pattern)}")
            lines.append(
                "for parameter in chosen:\n    if parameter.grad is not None:\n"
                f"        parameter.grad *= {factor}"
            )
        for pattern, limit in self.options.clip.items():
            lines.append(f"chosen = {self._chosen(pattern)}")
            lines.append(f"nn.utils.clip_grad_norm_(chosen, {limit})")
        return {"setup": "gradient_norms = {}", "gradients": "\n".join(lines)}

    def _chosen(self, pattern: str) -> str:
        names = shortened(matching(pattern, self.layers, self.key), self.layers)
        return f"[p for name, p in model.named_parameters() if {is_inside_code(names)}]"

    def apply(self) -> None:
        self._clipped = torch.zeros((), dtype=torch.int64, device=self.device)

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        self._step = step

    def before_update(self, phase: Phase, loss: Tally) -> None:
        live = [p for p in self.train_state.parameters(phase) if p.grad is not None]
        if not self.evidence or self._step % self.options.every == 0:
            self._record(set(live))
        for pattern, factor in self.options.scale.items():
            for parameter in self.targets[pattern].intersection(live):
                parameter.grad.mul_(factor)  # type: ignore[union-attr]
        for pattern, limit in self.options.clip.items():
            self._clipped += (
                clip_grad_norm_([p for p in live if p in self.targets[pattern]], limit) > limit
            )

    def _record(self, live: set[nn.Parameter]) -> None:
        gradients = {
            name: [p.grad for p in parameters if p in live and p.grad is not None]
            for name, parameters in self.layers.items()
        }
        names = [name for name, found in gradients.items() if found]
        values = torch.stack([get_total_norm(gradients[name]) for name in names]).tolist()
        norms = dict(zip(names, values, strict=True))
        for name, norm in norms.items():
            self.sink.emit(row(f"gradient_norms/{name}", self._step, value=norm))
        self.report(
            "The norm of each layer's gradient, before any scaling or clipping.",
            series=[f"gradient_norms/{name}" for name in self.layers],
            axes=["Step", "Gradient norm"],
        )
        smallest, largest = (
            {name: norms[name]}
            for name in (min(names, key=norms.__getitem__), max(names, key=norms.__getitem__))
        )
        self.prove(True, layers=len(names), smallest_norm=smallest, largest_norm=largest)
        if scaled := {p for pattern in self.options.scale for p in self.targets[pattern]}:
            self.evidence["tensors_scaled"] = len(scaled & live)

    def gather_evidence(self) -> None:
        if self.evidence and self.options.clip:
            self.evidence["times_clipped"] = int(self._clipped)

    def state_dict(self) -> dict[str, Any]:
        return {"clipped": self._clipped}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._clipped.copy_(state["clipped"])
