"""Updates all the weights in one kernel."""

from workbench_core.catalog.options import Options
from workbench_core.tricks.base import Code, Trick


class FusedOptimizer(Trick[Options]):
    def code(self) -> Code:
        return {"optimizer": "fused=True"}

    def apply(self) -> None:
        self.rig.optimizer_arguments["fused"] = True

    def after_step(self, step: int) -> None:
        if not self.evidence:
            fused = sum(len(group["params"]) for group in self.rig.groups() if group["fused"])
            self.prove(fused, "The optimizer fused nothing.", tensors_fused=fused)
