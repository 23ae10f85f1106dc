"""Gives groups of layers their own multiple of the learning rate."""

from functools import cached_property

from workbench_core.backend.probes.eager_pass import last_layers, weights_of
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.spec.catalog import trick_options as declared
from workbench_core.spec.experiment.layer_names import (
    is_inside_code,
    list_names,
    matching,
    shortened,
)


class LayerRates(Trick[declared.LayerRates]):
    @cached_property
    def patterns(self) -> dict[str, float]:
        if self.options.factors == "auto":
            return {"*": 0.1} | dict.fromkeys(last_layers(self.train_state.models), 1.0)
        return self.options.factors

    @cached_property
    def factors(self) -> dict[str, float]:
        layers = weights_of(self.train_state.models)
        factors: dict[str, float] = {}
        for pattern, factor in self.patterns.items():
            factors |= dict.fromkeys(matching(pattern, layers, f"{self.key}.factors"), factor)
        return factors

    @property
    def ungrouped(self) -> list[str]:
        return [name for name in weights_of(self.train_state.models) if name not in self.factors]

    def unsupported_reason(self) -> str | None:
        return None if set(self.factors.values()) - {1} else "Every layer has the factor 1."

    def warning(self) -> str | None:
        if self.ungrouped:
            return f"In no group, and so at train.lr itself: {list_names(self.ungrouped)}."
        return None

    def layers_chosen(self) -> dict[str, float]:
        return self.patterns

    def code(self) -> Code:
        lines = []
        for factor in sorted(set(self.factors.values()) - {1}):
            names = shortened(
                (n for n, f in self.factors.items() if f == factor),
                weights_of(self.train_state.models),
            )
            lines.append(f'if {is_inside_code(names)}:\n    group["lr"] = {factor} * LR')
        return {"groups": "\n".join(lines)}

    def apply(self) -> None:
        layers, rate = weights_of(self.train_state.models), self.task.experiment.train.lr
        for name, factor in self.factors.items():
            for parameter in layers[name]:
                self.train_state.group_settings.setdefault(parameter, {})["lr"] = factor * rate

    def after_step(self, step: int) -> None:
        if not self.evidence:
            rates = {p: group["lr"] for group in self.train_state.groups() for p in group["params"]}
            layers: dict[str, list[str]] = {}
            for name, parameters in weights_of(self.train_state.models).items():
                layers.setdefault(f"{rates[parameters[0]]:.3g}", []).append(name)
            self.prove(
                True, first_rates={rate: list_names(names, 4) for rate, names in layers.items()}
            )
            if self.ungrouped:
                self.evidence["in_no_group"] = list_names(self.ungrouped)
