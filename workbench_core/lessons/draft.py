"""A lesson while it is being written. It holds what was typed, whether or not that is valid.

`drafting.py` makes a draft of a lesson, and `draft_checks.py` makes a lesson of a draft.
"""

import json
import uuid
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from workbench_core.errors import InputError
from workbench_core.store.outputs import creating

DRAFT_FORMAT = 1
Place = tuple[str | int, ...]
"""The way to one value of a draft, such as `("rounds", 0, "a", "name")`."""
Cell = str | dict[str, Any] | list[Any]
"""A value as it was typed, or else one that is too large to type, such as a whole network."""
Rows = tuple[tuple[Cell, ...], ...]


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    kept: dict[str, Any] = {}
    """The keys of the lesson file that the editor has no field for. They pass through unchanged."""


class DraftArm(_Part):
    """An arm, as the keys in which it differs from the lesson's shared experiment."""

    name: str = ""
    settings: tuple[tuple[str, Cell], ...] = ()
    """A dotted key and its value in each row."""
    recorded: dict[str, Any] | None = None


class DraftKnob(_Part):
    """A round's knob. The round has none while all of this is empty."""

    key: str = ""
    label: str = ""
    values: tuple[tuple[Cell, str], ...] = ()
    """A value and its name in each row."""
    arm: str = "b"
    hint: str = ""


class DraftRound(_Part):
    """A round. Its fields are named like the keys of the lesson file."""

    id: str = Field(default_factory=lambda: uuid.uuid4().hex)
    """Finds the round again after others have been added or moved."""
    text: str = ""
    question: str = ""
    measure: str = "val/accuracy"
    wins: str = "higher"
    margin: str = "0.02"
    expect: str = "unknown"
    explanation: str = ""
    also: tuple[tuple[str], ...] = ()
    checks: tuple[tuple[str, str, str, str], ...] = ()
    """A measure, whose figure is meant, a lower limit and an upper limit in each row."""
    layer: str = ""
    show: str = "curves"
    gpu: str = ""
    demonstration: str = ""
    view: str = ""
    view_options: dict[str, Cell] = {}
    """Those of a view that was chosen earlier stay here, in case it is chosen again."""
    knob: DraftKnob = Field(default_factory=DraftKnob)
    a: DraftArm = Field(default_factory=DraftArm)
    b: DraftArm = Field(default_factory=DraftArm)


class Draft(_Part):
    """A whole lesson. It is immutable, so the undo history simply keeps earlier drafts."""

    title: str = ""
    summary: str = ""
    language: str = ""
    text: str = ""
    words: dict[str, str] = {}
    experiment: dict[str, Any] = {}
    """The table of the experiment that every arm starts from."""
    rounds: tuple[DraftRound, ...] = Field(min_length=1)

    def value_at(self, place: Place) -> Any:
        """The value there. A key that a table of texts lacks stands for an empty text."""
        value: Any = self
        for step in place:
            if isinstance(value, BaseModel):
                value = getattr(value, str(step))
            elif isinstance(value, dict):
                value = value.get(step, "")
            else:
                value = value[step]
        return value

    def with_value(self, place: Place, value: object) -> Self:
        changed: Self = _with_value(self, place, value)
        return changed

    def index_of(self, round_id: str) -> int | None:
        return next((i for i, round in enumerate(self.rounds) if round.id == round_id), None)


def _with_value(part: Any, place: Place, value: object) -> Any:
    if not place:
        return value
    step, rest = place[0], place[1:]
    if isinstance(part, BaseModel):
        name = str(step)
        return part.model_copy(update={name: _with_value(getattr(part, name), rest, value)})
    if isinstance(part, dict):
        return {**part, step: _with_value(part.get(step), rest, value)}
    items = list(part)
    items[int(step)] = _with_value(items[int(step)], rest, value)
    return tuple(items)


class DraftFile(BaseModel):
    """What a draft's file holds."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    format: int = DRAFT_FORMAT
    handed_out: str = ""
    """The lesson file that was saved from the draft as it now is. Empty if it is unfinished."""
    draft: Draft

    def write(self, path: Path) -> None:
        """Replaces the file whole or not at all. Raises `InputError`."""
        with creating(path, replace=True) as temporary:
            temporary.write_text(json.dumps(self.model_dump(), indent=1), "ascii")

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            table = json.loads(path.read_bytes())
            version = table.get("format") if isinstance(table, dict) else None
            if isinstance(version, int) and version > DRAFT_FORMAT:
                raise InputError(f"A newer Trickbench wrote the draft {path}. Upgrade to open it.")
            return cls.model_validate(table)
        except OSError as error:
            raise InputError(f"Cannot read the draft {path}: {error.strerror}.") from None
        except (ValidationError, ValueError, RecursionError):
            raise InputError(
                f"The draft {path} is damaged. It is left as it is, so that you can copy your "
                "words from it with a text editor."
            ) from None
