"""Moves the learning rate along a schedule, one point for each step that really happened."""

from collections.abc import Sequence
from typing import Any

from workbench_core.catalog import tricks as declared
from workbench_core.catalog.schedules import rate_factor
from workbench_core.data.batch import MicroBatch
from workbench_core.tricks.base import Place, Trick


class Schedule(Trick[declared.Schedule]):
    def code(self) -> dict[Place, str]:
        return {
            "setup": "scheduler = torch.optim.lr_scheduler.OneCycleLR(\n"
            f"    optimizer, lr, total_steps, pct_start={self.options.warmup}, "
            "cycle_momentum=False\n)",
            "after_step": "scheduler.step()",
        }

    def start(self, total_steps: int) -> None:
        self._total, self._done = total_steps, 0
        self._peaks = [group["lr"] for group in self._groups()]

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        factor = rate_factor(self.options, self._done, self._total)
        for group, peak in zip(self._groups(), self._peaks, strict=True):
            group["lr"] = peak * factor
        self._scale = self.rig.scaler.get_scale()

    def after_step(self, step: int) -> None:
        # The scaler lowers its scale exactly when it has skipped the update.
        self._done += self.rig.scaler.get_scale() >= self._scale
        rate = self._groups()[0]["lr"]
        self.effective = True
        self.evidence = {
            "first_rate": self.evidence.get("first_rate", rate),
            "highest_rate": max(self.evidence.get("highest_rate", rate), rate),
            "last_rate": rate,
            "steps_advanced": self._done,
        }

    def state_dict(self) -> dict[str, Any]:
        return {"done": self._done}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._done = state["done"]

    def _groups(self) -> list[dict[str, Any]]:
        return [group for o in self.rig.optimizers.values() for group in o.param_groups]
