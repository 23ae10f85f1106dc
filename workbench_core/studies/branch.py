"""Starts a new run from any step of another. Resuming it then replays up to that step."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from workbench_core.errors import InputError
from workbench_core.spec.experiment.changes import Change, differences
from workbench_core.spec.experiment.files import experiment_of
from workbench_core.spec.experiment.records import event
from workbench_core.store.checkpoints import list_checkpoints
from workbench_core.store.run import read_contents
from workbench_core.store.writer import RunWriter


def make_branch(parent: Path, step: int, values: Mapping[str, Any], out: Path) -> None:
    """Writes `out` as a stopped run, at the parent's last sound checkpoint up to `step`."""
    contents = read_contents(parent)
    facts, taken = contents.facts, contents.facts["progress"]["step"]
    if not 0 <= step <= taken:
        raise InputError(f"{parent} has taken {taken:,} steps. Choose a step from 0 to {taken:,}.")
    experiment = experiment_of(facts)
    then = experiment.after(sum(change.step <= step for change in experiment.changes))
    changed = differences(then, then.with_values(values))
    name = changed.pop("name", f"{experiment.name}, branch at {step}")
    if changed:
        experiment = experiment.with_change(Change(step, changed))
    usable = (c for c in reversed(list_checkpoints(parent)) if c.step <= step and c.is_sound())
    start = next(usable, None)
    at = start.step if start else 0
    contents.rewind(at)
    if "events" in contents.tables:  # Its warnings are given again where they still hold.
        del contents.tables["events"]
    for stale in [
        n
        for n in facts
        if n in ("error", "traceback", "labels")
        or (n.startswith("report_") and n != "report_lr_finder")
    ]:
        del facts[stale]
    clock = contents.tables.get("clock")
    facts |= {
        "experiment": experiment.with_values({"name": name}).to_toml(),
        "parent": {"path": str(parent.absolute()), "step": step, "name": experiment.name},
        "progress": {
            "step": at,
            "activity": "saving",
            "seconds": float(clock["seconds"][-1]) if clock else 0,
        },
    }
    contents.add([event(at, "session", f"branched from {parent.absolute()} at step {step}")])
    with RunWriter(out, new=True) as writer:
        writer.create(contents, [start] if start else [])
