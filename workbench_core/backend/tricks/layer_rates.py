"""Learning rates per layer."""

from functools import cached_property

from workbench_core.backend.probes.layers import last_layers, weights_of, with_tied
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.spec.catalog import trick_options
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.experiment.layer_names import (
    is_inside_code,
    list_names,
    matching,
    shortened,
)


class LayerRates(Trick[trick_options.LayerRates]):
    """Gives groups of layers their own multiple of the learning rate."""

    @cached_property
    def patterns(self) -> dict[str, float]:
        """The factor for each pattern. A later pattern overrides an earlier one."""
        if self.options.factors == "auto":
            return {"*": 0.1} | dict.fromkeys(last_layers(self.train_state.models), 1.0)
        return self.options.factors

    @cached_property
    def factors(self) -> dict[str, float]:
        """The factor for each layer that a pattern matches. Tied layers have the same one."""
        layers = weights_of(self.train_state.models)
        factors = {}
        for pattern, factor in self.patterns.items():
            named = matching(pattern, layers, f"{self.key}.factors")
            for name in with_tied(named, self.train_state.models):
                factors[name] = factor
        return factors

    @property
    def unmatched(self) -> list[str]:
        return [name for name in weights_of(self.train_state.models) if name not in self.factors]

    def unsupported_reason(self) -> str | None:
        if all(factor == 1 for factor in self.factors.values()):
            return "Every layer has the factor 1."
        return None

    def warning(self) -> str | None:
        if self.unmatched:
            names = list_names(self.unmatched)
            return f"These layers are in no group, so they train at train.lr: {names}."
        return None

    def layers_chosen(self) -> dict[str, float]:
        return self.patterns

    def code(self) -> Code:
        layers = weights_of(self.train_state.models)
        lines = []
        for factor in sorted(set(self.factors.values()) - {1}):
            names = [name for name in self.factors if self.factors[name] == factor]
            lines.append(f"if {is_inside_code(shortened(names, layers))}:")
            lines.append(f'    group["lr"] = {factor} * LR')
        return {"groups": Snippet("\n".join(lines), reads=("name",))}

    def apply(self) -> None:
        layers = weights_of(self.train_state.models)
        for name, factor in self.factors.items():
            for parameter in layers[name]:
                settings = self.train_state.group_settings.setdefault(parameter, {})
                settings["lr"] = factor * self.experiment.train.lr

    def after_step(self, step: int) -> None:
        if self.evidence:
            return
        rates = {}
        for group in self.train_state.groups():
            rates.update(dict.fromkeys(group["params"], group["lr"]))
        layers_by_rate: dict[str, list[str]] = {}
        for name, parameters in weights_of(self.train_state.models).items():
            layers_by_rate.setdefault(f"{rates[parameters[0]]:.3g}", []).append(name)
        self.prove(
            True, first_rates={rate: list_names(names, 4) for rate, names in layers_by_rate.items()}
        )
        if self.unmatched:
            self.evidence["in_no_group"] = list_names(self.unmatched)
