"""The tricks of one run, with what was requested of each and what came of it."""

from collections.abc import Sequence
from typing import Any

from workbench_core.catalog.tricks import TRICKS
from workbench_core.data.batch import MicroBatch
from workbench_core.tricks.base import Outlet, Rig, Trick


class TrickSet:
    def __init__(self, requested: dict[str, Trick[Any]]) -> None:
        self._requested = requested
        self._active: dict[str, Trick[Any]] = {}

    def apply(self, rig: Rig, outlet: Outlet) -> None:
        self._outlet = outlet
        for name, trick in self._requested.items():
            trick.rig, trick.outlet = rig, outlet
            if reason := trick.obstacle():
                trick.evidence["reason"] = reason
                continue
            if caution := trick.caution():
                outlet.warn(caution)
            trick.apply()
            self._active[name] = trick

    def start(self, total_steps: int) -> None:
        for trick in self._active.values():
            trick.start(total_steps)

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        for trick in self._active.values():
            trick.before_step(step, batches)

    def after_step(self, step: int) -> None:
        for trick in self._active.values():
            trick.after_step(step)

    def choices(self) -> dict[str, Any]:
        return {
            f"tricks.{name}.{option}": value
            for name, trick in self._active.items()
            for option, value in trick.choices().items()
        }

    def report(self) -> dict[str, dict[str, Any]]:
        """Every trick in the catalog. One that was asked for in vain also gets a warning."""
        for trick in self._active.values():
            trick.gather_evidence()
        report: dict[str, dict[str, Any]] = {
            entry.name: {"requested": False, "effective": False, "evidence": {}} for entry in TRICKS
        }
        for name, trick in self._requested.items():
            evidence = dict(trick.evidence)
            report[name] = {"requested": True, "effective": trick.effective, "evidence": evidence}
            if not trick.effective and "reason" in evidence:
                self._outlet.warn(f"The trick '{name}' has no effect. {evidence['reason']}")
        return report

    def state_dict(self) -> dict[str, Any]:
        return {
            name: {"effective": t.effective, "evidence": t.evidence, "state": t.state_dict()}
            for name, t in self._active.items()
        }

    def load_state_dict(self, states: dict[str, Any]) -> None:
        for name, trick in self._active.items():
            if saved := states.get(name):
                trick.effective, trick.evidence = saved["effective"], saved["evidence"]
                trick.load_state_dict(saved["state"])
