"""The tricks of one run, with what was requested of each and what came of it."""

import json
from collections.abc import Iterator
from typing import Any

from workbench_core.backend.tasks.base import Task
from workbench_core.backend.training.state import TrainState
from workbench_core.backend.tricks.base import RecordSink, Trick
from workbench_core.spec.catalog.options import idle_options
from workbench_core.spec.catalog.tricks import TrickEntry


def make_trick(entry: TrickEntry, train_state: TrainState, task: Task) -> Trick[Any]:
    """With the experiment's options, or with the defaults if it is off."""
    options = task.experiment.tricks.get(entry.name) or entry.options()
    return entry.load()(entry, options, train_state, task)


def warnings(trick: Trick[Any]) -> list[str]:
    """The trick's own, and one for each option that was changed but does not apply."""
    return [*filter(None, [trick.warning()]), *idle_options(trick.options, trick.key)]


def unsupported_reason(trick: Trick[Any]) -> str | None:
    """The task's, or else the trick's own."""
    return trick.task.unsuited(trick.entry.name) or trick.unsupported_reason()


class TrickSet:
    """Iterates over the tricks that are at work, in order."""

    def __init__(self, train_state: TrainState, task: Task) -> None:
        self._train_state, self._catalog = train_state, task.experiment.catalog
        names = task.experiment.tricks
        self._requested = {
            name: make_trick(self._catalog.get(name), train_state, task) for name in names
        }
        self._active: dict[str, Trick[Any]] = {}

    def __iter__(self) -> Iterator[Trick[Any]]:
        return iter(self._active.values())

    def apply(self, sink: RecordSink) -> None:
        self._sink = sink
        for name, trick in self._requested.items():
            trick.sink = sink
            if reason := unsupported_reason(trick):
                trick.evidence["reason"] = reason
                continue
            for warning in warnings(trick):
                sink.warn(warning)
            trick.apply()
            self._active[name] = trick
            if type(trick).before_update is not Trick.before_update:
                self._train_state.before_update.append(trick.before_update)

    def choices(self) -> dict[str, Any]:
        return {f"{t.key}.{option}": value for t in self for option, value in t.choices().items()}

    def finish(self) -> None:
        for trick in self:
            trick.finish()

    def report(self, final: bool = False) -> dict[str, dict[str, Any]]:
        """Every trick in the catalog. One that was asked for in vain also gets a warning."""
        for trick in self:
            trick.gather_evidence()
            if final and not trick.effective:
                trick.evidence.setdefault("reason", "The run ended before it could act.")
        report: dict[str, dict[str, Any]] = {
            entry.name: {"requested": False, "effective": False, "evidence": {}}
            for entry in self._catalog
        }
        for name, trick in self._requested.items():
            evidence = dict(trick.evidence)
            report[name] = {"requested": True, "effective": trick.effective, "evidence": evidence}
            if not trick.effective and "reason" in evidence:
                self._sink.warn(f"The trick '{name}' has no effect. {evidence['reason']}")
        return report

    def state_dict(self) -> dict[str, Any]:
        return {
            name: {
                "effective": t.effective,
                "evidence": t.evidence,
                "state": t.state_dict(),
                "options": self._stated(t),
            }
            for name, t in self._active.items()
        }

    def load_state_dict(self, states: dict[str, Any]) -> None:
        for name, trick in self._active.items():
            if saved := states.get(name):
                if saved.get("options", self._stated(trick)) == self._stated(trick):
                    trick.effective, trick.evidence = saved["effective"], saved["evidence"]
                trick.load_state_dict(saved["state"])

    def _stated(self, trick: Trick[Any]) -> str:
        """Evidence for other options is none."""
        return json.dumps(trick.options.to_table() | trick.choices())

    def close(self) -> None:
        for trick in self:
            trick.close()
