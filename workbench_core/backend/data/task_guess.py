"""Tells which task a source suits, for a user who has chosen another."""

from contextlib import suppress
from pathlib import Path

from workbench_core.backend.data.masks.recognise import looks_like_masks
from workbench_core.backend.data.reader import reader_of
from workbench_core.backend.data.sources import sentences
from workbench_core.backend.data.sources.boxes.survey import annotations_in
from workbench_core.errors import InputError
from workbench_core.spec.catalog.tasks import DEFAULT_TASK, TASKS
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.base import Progress

_OTHER_LABELS = ("multilabel", "regression")
"""The tasks that read the same sources as classification, with labels of another kind."""


def annotated_for(path: Path) -> list[str]:
    """The tasks whose masks or boxes lie in the source, the likeliest first. It is quick."""
    tasks = ["segmentation"] if looks_like_masks(path) else []
    if geometry := annotations_in(path):
        tasks += ["instances", "detection"] if geometry == "outlines" else ["detection"]
    return tasks


def other_task(path: Path, options: DataOptions, task: str, progress: Progress) -> str | None:
    """The task that a source looks like, if that is not `task`. It may read the whole source."""
    if not path.exists():
        return None
    with suppress(OSError):
        suited = _suited_tasks(path, options, task, progress)
        if suited and task not in suited:
            return suited[0]
    return None


def _suited_tasks(path: Path, options: DataOptions, task: str, progress: Progress) -> list[str]:
    if tasks := annotated_for(path):
        return tasks
    if sentences.recognises(path):
        return ["translation"]
    try:
        listing = reader_of(DEFAULT_TASK).read(path, options, progress)
    except InputError as error:
        if error.key == "task":
            return [name for name in _OTHER_LABELS if _can_read(name, path, options, progress)]
        if error.key == "data.name_pattern":  # There are images, but nothing labels them.
            return ["autoencoder", "gan"]
        return []
    return [listing.looks_like or DEFAULT_TASK]


def _can_read(task: str, path: Path, options: DataOptions, progress: Progress) -> bool:
    try:
        reader_of(task).read(path, options, progress)
    except InputError:
        return False
    return True


def advice_for(task: str) -> str:
    """A sentence that tells how to train on the same data with that task."""
    entry = TASKS.get(task)
    advice = f"The data suits another task, {entry.title}. For that, set task to {task}"
    if entry.template:
        advice += f", or start from the template '{entry.template}'"
    return f"{advice}."
