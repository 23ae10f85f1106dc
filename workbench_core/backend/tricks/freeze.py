"""Keeps layers as they are, running statistics included, and thaws them in stages."""

import math
from collections.abc import Sequence
from functools import cached_property

from torch import nn

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.probes.eager_pass import last_layers, layers_of, weights_of
from workbench_core.backend.tricks.base import Code, Trick, source_of
from workbench_core.errors import InputError
from workbench_core.spec.catalog import trick_options as declared
from workbench_core.spec.experiment.layer_names import list_names, matching, shortened


def freeze(model: nn.Module, names: list[str], frozen: bool = True) -> None:
    """Names are of layers, of blocks, or of single parameters."""
    inside = tuple(f"{name}." for name in names)
    for name, parameter in model.named_parameters():
        if f"{name}.".startswith(inside):
            parameter.requires_grad_(not frozen)
    for name, layer in model.named_modules():
        if f"{name}.".startswith(inside) and getattr(layer, "track_running_stats", False):
            layer.train(not frozen)  # Or its statistics would go on moving.


class Freeze(Trick[declared.Freeze]):
    @cached_property
    def thaw_steps(self) -> dict[str, float]:
        """For each frozen layer, the first step at which it trains."""
        weights = weights_of(self.train_state.models)
        tracking = [
            n
            for n, m in layers_of(self.train_state.models)
            if getattr(m, "track_running_stats", False)
        ]
        known = list(
            dict.fromkeys([*(n for n, ps in weights.items() if ps[0].requires_grad), *tracking])
        )
        if self.options.layers == "auto":
            heads = last_layers(self.train_state.models)
            frozen = [name for name in known if name not in heads]
        else:
            key = f"{self.key}.layers"
            frozen = [name for each in self.options.layers for name in matching(each, known, key)]
        steps: dict[str, float] = dict.fromkeys(frozen, math.inf)
        for pattern, step in self.options.thaw.items():
            steps |= dict.fromkeys(
                matching(pattern, frozen, f"{self.key}.thaw", "frozen layer"), step
            )
        if all(steps.get(name, 1) > 1 for name in weights):
            raise InputError(
                "Every layer is frozen, so nothing would train. Leave one out.",
                f"{self.key}.layers",
            )
        return steps

    def unsupported_reason(self) -> str | None:
        return None if self.thaw_steps else "No layer is frozen. Name some under 'layers'."

    def layers_chosen(self) -> list[str]:
        return self._shortened(list(self.thaw_steps))

    def code(self) -> Code:
        lines: Code = {
            "helpers": source_of(freeze),
            "model": f"freeze(model, {self.layers_chosen()!r})",
        }
        stages = [
            f"if step == {step}:\n"
            f"    freeze(model, {self._shortened(self._thawed_at(step))!r}, frozen=False)"
            + "\n    net = replicate(net.module)  # DDP knows only what trained before."
            * ("ddp" in self.task.experiment.tricks)
            for step in sorted(set(self.thaw_steps.values()) - {math.inf})
        ]
        return lines | ({"before_step": "\n".join(stages)} if stages else {})

    def apply(self) -> None:
        self._frozen: list[str] = []
        self._follow(1)

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        self._changed = self.options.thaw and self._follow(step)

    def after_step(self, step: int) -> None:
        if self._changed or not self.evidence:
            parameters = self.train_state.parameters()
            still = sum(p.numel() for p in parameters if p.grad is None and not p.requires_grad)
            thawed = {name: int(at) for name, at in self.options.thaw.items() if at <= step}
            self.prove(
                self.effective or self._frozen,
                "Every frozen layer thawed before it could miss a step.",
                parameters_frozen=still,
                parameters_training=sum(p.numel() for p in parameters) - still,
                frozen=list_names(self._shortened(self._frozen)) or "none",
                **({"thawed_at_step": thawed} if thawed else {}),
            )

    def _follow(self, step: int) -> bool:
        """Freeze what is frozen at that step. True if that is a change."""
        frozen = [name for name, thaws in self.thaw_steps.items() if thaws > step]
        if frozen == self._frozen:
            return False
        for name, model in self.train_state.models.items():
            whole = model if name == "main" else nn.ModuleDict({name: model})
            freeze(whole, self._frozen, frozen=False)
            freeze(whole, frozen)
        self._frozen = frozen
        self.train_state.revision += 1
        return True

    def _thawed_at(self, step: float) -> list[str]:
        return [name for name, thaws in self.thaw_steps.items() if thaws == step]

    def _shortened(self, names: list[str]) -> list[str]:
        return shortened(names, weights_of(self.train_state.models))
