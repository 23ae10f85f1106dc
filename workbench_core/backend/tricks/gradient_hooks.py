"""Gradient hooks: watching and changing the gradients of single layers."""

from collections.abc import Sequence
from functools import cached_property
from typing import TypedDict

import torch
from torch import Tensor, nn
from torch.nn.utils import clip_grad_norm_, get_total_norm

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.probes.layers import weights_of
from workbench_core.backend.tasks.base import Phase, Tally
from workbench_core.backend.tricks.base import Code, ShortCode, Trick
from workbench_core.spec.catalog import trick_options
from workbench_core.spec.catalog.snippets import IMPORT_NN, Snippet, join
from workbench_core.spec.experiment.layer_names import is_inside_code, matching, shortened
from workbench_core.spec.experiment.records import row


class GradientHooksState(TypedDict):
    """How many times a layer's gradient has been clipped."""

    clipped: Tensor


class GradientHooks(Trick[trick_options.GradientHooks, GradientHooksState]):
    """Records each layer's gradient norm, and scales or clips the gradients of chosen layers.

    It works on the gradient of a whole step. A hook on a tensor would instead see that of each
    micro-batch, still multiplied by the loss scale.
    """

    @cached_property
    def layers(self) -> dict[str, list[nn.Parameter]]:
        return weights_of(self.train_state.models)

    @cached_property
    def selected(self) -> dict[str, set[nn.Parameter]]:
        """The parameters that each pattern under `scale` or `clip` selects."""
        selected = {}
        for option, patterns in (("scale", self.options.scale), ("clip", self.options.clip)):
            for pattern in patterns:
                names = matching(pattern, self.layers, f"{self.key}.{option}")
                selected[pattern] = {weight for name in names for weight in self.layers[name]}
        return selected

    def unsupported_reason(self) -> str | None:
        # Reading `selected` refuses a pattern that matches no layer.
        if not self.selected and not self.layers:
            return "The model has no weights."
        return None

    def code(self) -> Code:
        record = Snippet(
            f"if step == 1 or step % {self.options.every} == 0:\n"
            "    for name, parameter in model.named_parameters():\n"
            "        if parameter.grad is not None:\n"
            "            gradient_norms[name, step] = parameter.grad.norm().item()"
        )
        changes = self._changes_code()
        return {"setup": Snippet("gradient_norms = {}"), "gradients": join(record, *changes)}

    def short_code(self) -> ShortCode:
        changes = self._changes_code()
        code: Code = {"gradients": join(*changes)} if changes else {}
        return ShortCode(code, note="The script does not record the gradients' norms.")

    def _changes_code(self) -> list[Snippet]:
        changes = []
        for pattern, factor in self.options.scale.items():
            scale = Snippet(
                "for parameter in chosen:\n"
                "    if parameter.grad is not None:\n"
                f"        parameter.grad *= {factor}"
            )
            changes += [self._selection_code(pattern), scale]
        for pattern, limit in self.options.clip.items():
            clip = Snippet(f"nn.utils.clip_grad_norm_(chosen, {limit})", imports=(IMPORT_NN,))
            changes += [self._selection_code(pattern), clip]
        return changes

    def _selection_code(self, pattern: str) -> Snippet:
        names = shortened(matching(pattern, self.layers, self.key), self.layers)
        condition = is_inside_code(names)
        return Snippet(f"chosen = [p for name, p in model.named_parameters() if {condition}]")

    def apply(self) -> None:
        self._times_clipped = torch.zeros((), dtype=torch.int64, device=self.device)

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        self._step = step

    def before_update(self, phase: Phase, loss: Tally) -> None:
        gradients = {p: p.grad for p in self.train_state.parameters(phase) if p.grad is not None}
        if self.is_due(self._step, self.options.every):
            self._record_norms(gradients)
        for pattern, factor in self.options.scale.items():
            for parameter in self.selected[pattern].intersection(gradients):
                gradients[parameter].mul_(factor)
        for pattern, limit in self.options.clip.items():
            parameters = [p for p in gradients if p in self.selected[pattern]]
            self._times_clipped += clip_grad_norm_(parameters, limit) > limit

    def _record_norms(self, gradients: dict[nn.Parameter, Tensor]) -> None:
        on_device = {}
        for name, parameters in self.layers.items():
            if layer_gradients := [gradients[p] for p in parameters if p in gradients]:
                on_device[name] = get_total_norm(layer_gradients)
        values = torch.stack(list(on_device.values())).tolist()  # The GPU is waited for once.
        norms = dict(zip(on_device, values, strict=True))
        for name, norm in norms.items():
            self.sink.emit(row(f"gradient_norms/{name}", self._step, value=norm))
        self.report(
            "The norm of each layer's gradient, before any scaling or clipping.",
            series=[f"gradient_norms/{name}" for name in self.layers],
            axes=["Step", "Gradient norm"],
        )
        smallest = min(norms, key=lambda name: norms[name])
        largest = max(norms, key=lambda name: norms[name])
        self.prove(
            True,
            layers=len(norms),
            smallest_norm={smallest: norms[smallest]},
            largest_norm={largest: norms[largest]},
        )
        if self.options.scale:
            scaled = {p for pattern in self.options.scale for p in self.selected[pattern]}
            self.evidence["tensors_scaled"] = len(scaled.intersection(gradients))

    def gather_evidence(self) -> None:
        if self.evidence and self.options.clip:
            self.evidence["times_clipped"] = int(self._times_clipped)

    def state_dict(self) -> GradientHooksState:
        return {"clipped": self._times_clipped}

    def load_state_dict(self, state: GradientHooksState) -> None:
        self._times_clipped.copy_(state["clipped"])
