"""Freezing layers."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property

import torch
from pydantic import JsonValue
from torch import nn

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.probes.layers import last_layers, layers_of, weights_of, with_tied
from workbench_core.backend.tricks.base import Code, ShortCode, Trick
from workbench_core.errors import InputError
from workbench_core.spec.catalog import trick_options
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.experiment.layer_names import list_names, matching, shortened


def freeze(model: nn.Module, names: list[str], frozen: bool = True) -> None:
    """Freeze or thaw the named layers, blocks or single parameters."""
    prefixes = tuple(f"{name}." for name in names)
    for name, parameter in model.named_parameters():
        if f"{name}.".startswith(prefixes) and not hasattr(parameter, "never_thaws"):
            parameter.requires_grad_(not frozen)
    for name, layer in model.named_modules():
        if f"{name}.".startswith(prefixes) and getattr(layer, "track_running_stats", False):
            layer.train(not frozen)  # In training mode, its running statistics would still move.


def freeze_for_good(parameters: Iterable[torch.Tensor]) -> None:
    """Freeze the parameters, and mark them so that thawing their layer leaves them frozen."""
    for parameter in parameters:
        parameter.requires_grad_(False)
        vars(parameter)["never_thaws"] = True


class Freeze(Trick[trick_options.Freeze]):
    """Keeps layers as they are, running statistics included, and can thaw them in stages."""

    @cached_property
    def thaw_steps(self) -> dict[str, float]:
        """For each frozen layer, the first step at which it trains. Infinity means never."""
        frozen = self._layers_to_freeze()
        steps: dict[str, float] = dict.fromkeys(frozen, math.inf)
        for pattern, step in self.options.thaw.items():
            named = matching(pattern, frozen, f"{self.key}.thaw", "frozen layer")
            for name in with_tied(named, self.train_state.models):
                steps[name] = step
        if all(steps.get(name, 1) > 1 for name in weights_of(self.train_state.models)):
            raise InputError(
                "Every layer is frozen, so nothing would train. Leave one out.",
                f"{self.key}.layers",
            )
        return steps

    def unsupported_reason(self) -> str | None:
        if not self.thaw_steps:
            return "No layer is frozen. Name some under 'layers'."
        return None

    def layers_chosen(self) -> list[str]:
        return self._shortened(list(self.thaw_steps))

    def code(self) -> Code:
        freezing = f"freeze(model, {self.layers_chosen()!r})"
        code: Code = {"model": Snippet(freezing, helpers=(freeze,), sets=("modes",))}
        if thawing := self._thawing_code("=="):
            code["before_step"] = Snippet(thawing, helpers=(freeze,))
        return code

    def short_code(self) -> ShortCode:
        code = self.code()
        if thawing := self._thawing_code(">="):
            code["resume"] = Snippet(thawing, helpers=(freeze,))
        return ShortCode(code)

    def _thawing_code(self, comparison: str) -> str:
        lines = []
        for step in sorted(set(self.thaw_steps.values()) - {math.inf}):
            thawed = [name for name, thaw_step in self.thaw_steps.items() if thaw_step == step]
            lines.append(f"if step {comparison} {step}:")
            lines.append(f"    freeze(model, {self._shortened(thawed)!r}, frozen=False)")
            if self.experiment.is_distributed:
                lines.append("    net = replicate(net.module)  # DDP must learn of these weights.")
        return "\n".join(lines)

    def apply(self) -> None:
        self._frozen: list[str] = []
        self._freeze_for_step(1)

    def start(self, total_steps: int) -> None:
        for name, weights in weights_of(self.train_state.models).items():
            thaws = self.thaw_steps.get(name, math.inf) < math.inf
            if thaws and any(hasattr(weight, "never_thaws") for weight in weights):
                self.sink.warn(
                    f"The weights of '{name}' do not thaw, since another trick keeps them frozen."
                )

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        self._just_thawed = False
        if self.options.thaw:
            self._just_thawed = self._freeze_for_step(step)

    def after_step(self, step: int) -> None:
        if self.evidence and not self._just_thawed:
            return
        parameters = self.train_state.parameters()
        frozen = sum(p.numel() for p in parameters if p.grad is None and not p.requires_grad)
        self.prove(
            self.effective or bool(self._frozen),
            "Every frozen layer thawed before it could miss a step.",
            parameters_frozen=frozen,
            parameters_training=sum(p.numel() for p in parameters) - frozen,
            frozen=list_names(self._shortened(self._frozen)) or "none",
        )
        thawed: dict[str, JsonValue] = {
            name: thaw_step for name, thaw_step in self.options.thaw.items() if thaw_step <= step
        }
        if thawed:
            self.evidence["thawed_at_step"] = thawed

    def _layers_to_freeze(self) -> list[str]:
        models = self.train_state.models
        candidates = [
            name for name, weights in weights_of(models).items() if weights[0].requires_grad
        ]
        for name, layer in layers_of(models):
            if getattr(layer, "track_running_stats", False) and name not in candidates:
                candidates.append(name)
        if self.options.layers == "auto":
            heads = with_tied(last_layers(models), models)
            return [name for name in candidates if name not in heads]
        chosen = []
        for pattern in self.options.layers:
            chosen += matching(pattern, candidates, f"{self.key}.layers")
        return with_tied(chosen, models)

    def _freeze_for_step(self, step: int) -> bool:
        """Freeze exactly the layers that are frozen at that step. Return whether any changed."""
        frozen = [name for name, thaw_step in self.thaw_steps.items() if thaw_step > step]
        if frozen == self._frozen:
            return False
        for name, model in self.train_state.models.items():
            # In a task with several models, a layer's name starts with that of its model.
            root = model if name == "main" else nn.ModuleDict({name: model})
            freeze(root, self._frozen, frozen=False)
            freeze(root, frozen)
        self._frozen = frozen
        self.train_state.revision += 1
        return True

    def _shortened(self, names: list[str]) -> list[str]:
        return shortened(names, weights_of(self.train_state.models))
