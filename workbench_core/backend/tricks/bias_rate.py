"""A learning rate of their own for biases and norms."""

from functools import cached_property

from pydantic import JsonValue
from torch import nn

from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.spec.catalog import speed_record_options
from workbench_core.spec.catalog.snippets import Snippet

_ROLES = ("biases", "norm_biases", "norm_scales")
"""Each is the name of the option that holds its factor."""


def role_of(model: nn.Module, name: str) -> str:
    """Whether the parameter of that name is a bias, a part of a norm, or another weight."""
    path, _, key = name.rpartition(".")
    layer = model.get_submodule(path)
    if model.get_parameter(name).ndim > 1 and not isinstance(layer, nn.LayerNorm | nn.RMSNorm):
        return "weights"
    if "Norm" in type(layer).__name__:  # The norms of other libraries share no base class.
        return "norm_biases" if "bias" in key else "norm_scales"
    return "biases" if "bias" in key else "weights"


class BiasRate(Trick[speed_record_options.BiasRate]):
    """Multiplies the rate of biases and norms, on top of any factor that their layer has."""

    @cached_property
    def factors(self) -> dict[str, float]:
        """The factor of each role, unless it is 1."""
        factors = {role: getattr(self.options, role) for role in _ROLES}
        return {role: factor for role, factor in factors.items() if factor != 1}

    @cached_property
    def roles(self) -> dict[nn.Parameter, str]:
        """The role of each parameter that has a factor."""
        return {
            parameter: role
            for model in self.train_state.models.values()
            for name, parameter in model.named_parameters()
            if (role := role_of(model, name)) in self.factors
        }

    def unsupported_reason(self) -> str | None:
        if not self.factors:
            return "Every factor is 1."
        if not self.roles:
            return "The model has no biases or norms whose factor is other than 1."
        return None

    def warning(self) -> str | None:
        defaults = speed_record_options.BiasRate()
        absent = [
            f"{self.key}.{role}"
            for role, factor in self.factors.items()
            if role not in self.roles.values() and factor != getattr(defaults, role)
        ]
        if absent:
            return f"The model has no parameters for {' or '.join(absent)} to act on."
        return None

    @property
    def _divides_decay(self) -> bool:
        return self.options.keep_decay and self.experiment.train.decay > 0

    def code(self) -> Code:
        lines = [
            f"factor = {self.factors!r}.get(role_of(model, name))",
            "if factor is not None:",
            '    group["lr"] = factor * group.get("lr", LR)',
        ]
        if self._divides_decay:
            decay = f'group.get("weight_decay", {self.experiment.train.decay})'
            lines.append(f'    group["weight_decay"] = {decay} / factor')
        return {"groups": Snippet("\n".join(lines), helpers=(role_of,), reads=("name",))}

    def apply(self) -> None:
        train = self.experiment.train
        for parameter, role in self.roles.items():
            factor = self.factors[role]
            settings = self.train_state.group_settings.setdefault(parameter, {})
            settings["lr"] = factor * settings.get("lr", train.lr)
            if self._divides_decay:
                settings["weight_decay"] = settings.get("weight_decay", train.decay) / factor

    def after_step(self, step: int) -> None:
        if self.effective:
            return
        rates: dict[str, JsonValue] = {}
        decays: dict[str, JsonValue] = {}
        for group in self.train_state.groups():
            for parameter in group["params"]:
                if parameter.requires_grad:
                    role = self.roles.get(parameter, "others")
                    rates[role] = float(group["lr"])
                    decays[role] = group.get("weight_decay", 0.0)
        self.prove(
            not self.factors.keys().isdisjoint(rates),
            "The biases and norms are frozen.",
            first_rates=rates,
            weight_decays=decays,
        )
