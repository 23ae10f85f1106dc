"""The tricks of one run, with what was requested of each and what came of it."""

import json
from collections.abc import Iterator
from typing import Any

from pydantic import JsonValue

from workbench_core.backend.tasks.base import Task
from workbench_core.backend.training.state import TrainState
from workbench_core.backend.tricks.base import RecordSink, Trick
from workbench_core.spec.catalog.options import idle_options
from workbench_core.spec.catalog.trick_entry import TrickEntry
from workbench_core.spec.catalog.trick_results import TrickStatus
from workbench_core.spec.protocol.checkpoint import SavedTrick


def make_trick(entry: TrickEntry, train_state: TrainState, task: Task) -> Trick[Any]:
    """Make a trick with the experiment's options for it, or with its defaults if it is off."""
    options = task.experiment.tricks.get(entry.name) or entry.options()
    return entry.load()(entry, options, train_state, task)


def warnings(trick: Trick[Any]) -> list[str]:
    """The trick's own warning, and one for each option that was changed but does not apply."""
    found = idle_options(trick.options, trick.key)
    if own := trick.warning():
        found.insert(0, own)
    return found


def unsupported_reason(trick: Trick[Any]) -> str | None:
    """Why the trick cannot be used with this task, or else why it cannot run here."""
    return trick.task.unmet_need(trick.entry.needs) or trick.unsupported_reason()


class TrickSet:
    """The tricks that an experiment asks for. It iterates over the active ones, in order."""

    def __init__(self, train_state: TrainState, task: Task, sink: RecordSink) -> None:
        self._train_state = train_state
        self._catalog = task.experiment.catalog
        self._sink = sink
        self._requested = {
            name: make_trick(self._catalog.get(name), train_state, task)
            for name in task.experiment.tricks
        }
        self._active: dict[str, Trick[Any]] = {}

    def __iter__(self) -> Iterator[Trick[Any]]:
        return iter(self._active.values())

    def apply(self) -> None:
        """Let each supported trick change the training state. The others only note a reason."""
        for name, trick in self._requested.items():
            trick.sink = self._sink
            if reason := unsupported_reason(trick):
                trick.evidence["reason"] = reason
                continue
            for warning in warnings(trick):
                self._sink.warn(warning)
            trick.apply()
            self._active[name] = trick
            # Any such hook makes the step unscale its gradients, so add only real ones.
            if type(trick).before_update is not Trick.before_update:
                self._train_state.before_update.append(trick.before_update)

    def left_out(self) -> tuple[str, ...]:
        """The names of the requested tricks that are not supported here."""
        return tuple(name for name in self._requested if name not in self._active)

    def choices(self) -> dict[str, JsonValue]:
        """What each `auto` option of the active tricks came to, by dotted key."""
        choices = {}
        for trick in self:
            for option, value in trick.choices().items():
                choices[f"{trick.key}.{option}"] = value
        return choices

    def finish(self) -> None:
        for trick in self:
            trick.finish()

    def report(self, final: bool = False) -> dict[str, TrickStatus]:
        """The status of every trick in the catalog. Warns of requested ones that had no effect."""
        for trick in self:
            trick.gather_evidence()
            if final and not trick.effective:
                trick.evidence.setdefault("reason", "The run ended before it could act.")
        statuses = {
            name: TrickStatus(requested=False, effective=False, evidence={})
            for name in self._catalog.names()
        }
        for name, trick in self._requested.items():
            evidence = dict(trick.evidence)
            statuses[name] = TrickStatus(
                requested=True, effective=trick.effective, evidence=evidence
            )
            if not trick.effective and "reason" in evidence:
                self._sink.warn(f"The trick '{name}' has no effect. {evidence['reason']}")
        return statuses

    def state_dict(self) -> dict[str, SavedTrick]:
        return {
            name: SavedTrick(
                effective=trick.effective,
                evidence=trick.evidence,
                state=trick.state_dict(),
                options=_options_text(trick),
            )
            for name, trick in self._active.items()
        }

    def load_state_dict(self, saved_tricks: dict[str, SavedTrick]) -> None:
        """Restore each trick's state, and its evidence too unless its options have changed."""
        for name, trick in self._active.items():
            saved = saved_tricks.get(name)
            if saved is None:
                continue
            # An earlier release did not save the options that were added since.
            defaults = trick.entry.options().to_table()
            options = _options_text(trick)
            saved_options = defaults | json.loads(saved.get("options", options))
            if saved_options == json.loads(options):
                trick.effective = saved["effective"]
                trick.evidence = saved["evidence"]
            trick.load_state_dict(saved["state"])

    def close(self) -> None:
        for trick in self:
            trick.close()


def _options_text(trick: Trick[Any]) -> str:
    return json.dumps(trick.options.to_table() | trick.choices())
