"""How the data was read: what the Data panel and `check-data` state before any training."""

from dataclasses import dataclass
from typing import Literal

from workbench_core.spec.protocol.base import ExperimentField, Model, Request

Role = Literal["label", "feature", "file", "id", "split", "group", "ignored"]


class ColumnReading(Model):
    """What one column of a table is used for."""

    name: str
    role: Role
    holds: str = ""
    """What its cells hold: numbers, words, booleans or dates. Empty if that does not matter."""
    note: str = ""
    """Why it has that role, or what was done to it, such as "177 gaps are filled with 28"."""


class Ignored(Model):
    """Files, folders, rows or values of the source that training does not use."""

    what: str
    """Such as "12 images in test1" or "the sheet 'Notes'"."""
    reason: str


class Reading(Model):
    """Every guess that was made about the data."""

    layouts: list[str]
    """For each source, how its samples and targets are laid out."""
    task: str
    """The name of the task that the data looks like. It may differ from the experiment's."""
    columns: list[ColumnReading]
    """Each column of a table, in the table's order. Empty for other data."""
    notes: list[str]
    """Sentences on how the values were taken, such as the range of the pixels."""
    ignored: list[Ignored]
    options: list[str]
    """The names of the options in `[data]` that can correct a guess about this kind of data."""


@dataclass(frozen=True)
class TaskGuessRequest(Request[str | None]):
    """Asks which other task the data looks like, if any. It works on data that was refused."""

    experiment: ExperimentField
