"""Updates all the weights in one kernel."""

from workbench_core.catalog.options import Options
from workbench_core.tricks.base import Place, Trick


class FusedOptimizer(Trick[Options]):
    def code(self) -> dict[Place, str]:
        return {"optimizer": 'optimizer_options["fused"] = True'}

    def apply(self) -> None:
        self.rig.optimizer_arguments["fused"] = True

    def after_step(self, step: int) -> None:
        if not self.evidence:
            groups = [group for o in self.rig.optimizers.values() for group in o.param_groups]
            fused = sum(len(group["params"]) for group in groups if group["fused"])
            self.evidence = {"tensors_fused": fused}
            self.effective = fused > 0
