"""No weight decay on biases and norms."""

from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.spec.catalog.options import Options
from workbench_core.spec.catalog.snippets import Snippet


class NoDecay(Trick[Options]):
    """Exempts biases and the scales of norms from weight decay."""

    def unsupported_reason(self) -> str | None:
        if not self.experiment.train.decay:
            return "There is no weight decay to be exempt from. Raise train.weight_decay."
        if all(parameter.ndim > 1 for parameter in self.train_state.parameters()):
            return "The model has no biases or norms."
        return None

    def code(self) -> Code:
        lines = 'if parameter.ndim <= 1:  # Biases and norms.\n    group["weight_decay"] = 0.0'
        return {"groups": Snippet(lines)}

    def apply(self) -> None:
        for parameter in self.train_state.parameters():
            if parameter.ndim <= 1:
                self.train_state.group_settings.setdefault(parameter, {})["weight_decay"] = 0.0

    def after_step(self, step: int) -> None:
        if self.evidence:
            return
        exempt = 0
        decayed = 0
        for group in self.train_state.groups():
            size = sum(parameter.numel() for parameter in group["params"])
            if group["weight_decay"]:
                decayed += size
            else:
                exempt += size
        self.prove(exempt > 0, parameters_exempt=exempt, parameters_decayed=decayed)
