"""The plain records that come out of the engine, for the run file and for whoever watches."""

import time
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

Status = Literal["running", "finished", "stopped", "failed"]
Command = Literal["pause", "continue", "step", "stop"]
STEP_PARTS = ("data", "forward", "backward", "update")
"""The columns of the `timing` table that a step's time is split into."""


@dataclass(frozen=True)
class Rows:
    """Rows appended to a table, such as `metrics/train/loss`. One column is always `step`."""

    table: str
    columns: dict[str, np.ndarray]


@dataclass(frozen=True)
class Fact:
    """A named JSON value, such as `tricks`. It replaces any earlier fact of the same name."""

    name: str
    value: Any


@dataclass(frozen=True)
class Reset:
    """Tells a viewer to forget what it has, because the whole run will be sent again."""


Record = Rows | Fact | Reset


def row(table: str, step: int, **values: Any) -> Rows:
    """A single row for `table`, with one cell for each keyword."""
    cells = {"step": np.int64(step), **values}
    return Rows(table, {name: np.asarray(value)[None] for name, value in cells.items()})


def event(step: int, kind: str, text: str) -> Rows:
    """A line in the run's history: a `session`, `command`, `change`, `warning` or `error`."""
    encoded = text.encode("utf-8", "backslashreplace")
    return row("events", step, time=time.time(), kind=kind.encode(), text=encoded)
