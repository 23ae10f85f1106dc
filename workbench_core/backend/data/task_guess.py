"""Tells which task a source suits, for a user who has chosen another."""

from contextlib import suppress
from pathlib import Path

from workbench_core.backend.data.reader import reader_of
from workbench_core.backend.data.sources import sentences
from workbench_core.backend.data.sources.corpus.files import holds_documents, holds_prose
from workbench_core.backend.data.sources.other_tasks import annotated_for
from workbench_core.backend.data.sources.texts import recognise as texts
from workbench_core.errors import InputError
from workbench_core.spec.catalog.tasks import DEFAULT_TASK
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.base import Progress

_OTHER_LABELS = ("multilabel", "regression")
"""The tasks that read the same sources as classification, with labels of another kind."""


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
    if texts.holds_labelled_texts(path, options, progress):
        return [texts.TASK]
    if holds_prose(path):  # Its commas would make it look like two columns of sentences.
        return ["language_model"]
    if sentences.recognises(path):
        return ["translation"]
    try:
        listing = reader_of(DEFAULT_TASK).read(path, options, progress)
    except InputError as error:
        if error.key == "task":
            return [name for name in _OTHER_LABELS if _can_read(name, path, options, progress)]
        if error.key == "data.name_pattern":  # There are images, but nothing labels them.
            return ["autoencoder", "gan"]
        return ["language_model"] if holds_documents(path, options) else []
    return [listing.looks_like or DEFAULT_TASK]


def _can_read(task: str, path: Path, options: DataOptions, progress: Progress) -> bool:
    try:
        reader_of(task).read(path, options, progress)
    except InputError:
        return False
    return True
