"""Exempts biases and the norms' scales from weight decay."""

from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.spec.catalog.options import Options


class NoDecay(Trick[Options]):
    def unsupported_reason(self) -> str | None:
        if not self.task.experiment.train.decay:
            return "There is no weight decay to be exempt from. Raise train.weight_decay."
        if all(parameter.ndim > 1 for parameter in self.train_state.parameters()):
            return "The model has no biases or norms."
        return None

    def code(self) -> Code:
        return {
            "groups": (
                'if parameter.ndim <= 1:  # Biases and norms.\n    group["weight_decay"] = 0.0'
            )
        }

    def apply(self) -> None:
        for parameter in self.train_state.parameters():
            if parameter.ndim <= 1:
                self.train_state.group_settings.setdefault(parameter, {})["weight_decay"] = 0.0

    def after_step(self, step: int) -> None:
        if not self.evidence:
            sizes = [
                (bool(g["weight_decay"]), p.numel())
                for g in self.train_state.groups()
                for p in g["params"]
            ]
            exempt, decayed = (
                sum(n for decays, n in sizes if decays is each) for each in (False, True)
            )
            self.prove(exempt, parameters_exempt=exempt, parameters_decayed=decayed)
