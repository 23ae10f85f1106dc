"""What the tuner found. `dataclasses.asdict` gives what `tune --json` prints."""

from dataclasses import dataclass
from typing import NamedTuple

from pydantic import JsonValue


class TuningTrial(NamedTuple):
    """One change that the tuner considered, and what came of it. Both are text for the user."""

    title: str
    outcome: str


@dataclass(frozen=True)
class Tuned:
    """The tuner's proposal, with the trials that led to it."""

    values: dict[str, JsonValue]
    """The dotted keys to change in the experiment. It is empty if nothing helped."""
    summary: str
    trials: list[TuningTrial]
