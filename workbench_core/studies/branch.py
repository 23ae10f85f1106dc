"""Starts a new run from any step of another run."""

from collections.abc import Mapping
from pathlib import Path

from pydantic import JsonValue

from workbench_core.errors import InputError
from workbench_core.spec.catalog.trick_queries import tricks_with
from workbench_core.spec.catalog.trick_traits import Trait
from workbench_core.spec.experiment.changes import Change, differences
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.files import experiment_of
from workbench_core.spec.experiment.records import event
from workbench_core.store.checkpoints import list_checkpoints
from workbench_core.store.contents import RunContents
from workbench_core.store.places import location_of
from workbench_core.store.run import read_contents
from workbench_core.store.sample_scores import forget_final_scores
from workbench_core.store.writer import RunWriter


def make_branch(parent: Path, step: int, values: Mapping[str, JsonValue], out: Path) -> None:
    """Writes `out` as a stopped run, whose experiment takes on `values` after `step`.

    It stands at the parent's last undamaged checkpoint up to `step`. Resuming it replays the
    steps in between.
    """
    contents = read_contents(parent)
    taken = contents.facts["progress"]["step"]
    if not 0 <= step <= taken:
        raise InputError(f"{parent} has taken {taken:,} steps. Choose a step from 0 to {taken:,}.")
    original = experiment_of(contents.facts)
    experiment = _branched(original, step, values)
    checkpoints = []
    for checkpoint in reversed(list_checkpoints(parent)):
        if checkpoint.step <= step and checkpoint.is_readable():
            checkpoints = [checkpoint]
            break
    start = checkpoints[0].step if checkpoints else 0
    contents.rewind(start)
    _forget_parents_outcome(contents)
    _rewind_code(contents, step)
    clock = contents.tables.get("clock")
    contents.facts |= {
        "experiment": experiment.to_toml(),
        "parent": {"path": str(parent.absolute()), "step": step, "name": original.name},
        # Its paths are still its parent's, so its data is looked for from where the parent is.
        "location": {"branched_in": location_of(parent)["folder"]}
        | contents.facts.get("location", {}),
        "progress": {
            "step": start,
            "activity": "saving",
            "seconds": float(clock["seconds"][-1]) if clock else 0,
        },
    }
    contents.add([event(start, "session", f"branched from {parent.absolute()} at step {step}")])
    with RunWriter(out, new=True) as writer:
        writer.create(contents, checkpoints)


def _branched(experiment: Experiment, step: int, values: Mapping[str, JsonValue]) -> Experiment:
    """The parent's experiment under a new name, with `values` as a change after `step`."""
    changes_made = sum(change.step <= step for change in experiment.changes)
    at_step = experiment.after(changes_made)
    changed = differences(at_step, at_step.with_values(values))
    name = changed.pop("name", f"{experiment.name}, branch at {step}")
    if changed:
        experiment = experiment.with_change(Change(step, changed))
    return experiment.with_values({"name": name})


def _rewind_code(contents: RunContents, step: int) -> None:
    """If the parent went on with edited files after `step`, the branch has the earlier ones."""
    earlier = contents.facts.get("earlier_code", [])
    while earlier and earlier[-1]["until_step"] >= step:
        code = earlier.pop()
        contents.facts.pop("git", None)
        contents.facts |= {name: code[name] for name in ("files", "git") if name in code}


def _forget_parents_outcome(contents: RunContents) -> None:
    """Removes what is true of the parent alone. Warnings that still hold are given again."""
    contents.tables.pop("events", None)
    forget_final_scores(contents)
    # A report from before the first step holds for the branch too, which will not make it again.
    shared = {f"report_{trick.name}" for trick in tricks_with(Trait.TRAINS_BEFORE_RUN)}
    reports = {name for name in contents.facts if name.startswith("report_")}
    for name in ("error", "traceback", "labels", *(reports - shared)):
        contents.facts.pop(name, None)
