"""How each kind of column becomes a model's inputs. These are learned from the training split.

They travel with the model as JSON, so their fields are part of a run's file.
"""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from workbench_core.spec.protocol.base import Model

Cycle = Literal["day", "week", "year"]
CYCLE_DAYS: dict[Cycle, float] = {"day": 1, "week": 7, "year": 365.2425}


class NumberEncoding(Model):
    """One input: the number, or 1 for true and 0 for false."""

    name: str
    holds: Literal["numbers", "booleans"]
    fill: float
    """What a gap becomes: the training split's median."""
    unit: str = ""
    """What the cells have beside their number, such as "kg" or "$"."""

    @property
    def inputs(self) -> list[str]:
        return [self.name]

    def encode(self, values: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(values), self.fill, values)[:, None]


class DateEncoding(Model):
    """The days since `fill`, and then the sine and the cosine of each cycle's angle."""

    name: str
    holds: Literal["dates"] = "dates"
    fill: float
    """What a gap becomes: the training split's median, in days since 1970."""
    cycles: list[Cycle]
    day_first: bool | None = None

    @property
    def inputs(self) -> list[str]:
        waves = [f"{wave} of {cycle}" for cycle in self.cycles for wave in ("sine", "cosine")]
        return [f"{self.name}: {part}" for part in ("days", *waves)]

    def encode(self, values: np.ndarray) -> np.ndarray:
        days = np.where(np.isnan(values), self.fill, values)
        inputs = [days - self.fill]
        for cycle in self.cycles:
            angle = 2 * np.pi * (days / CYCLE_DAYS[cycle] % 1)
            inputs += [np.sin(angle), np.cos(angle)]
        # Rounding keeps the data's fingerprint from depending on the last bit of a sine.
        return np.stack(inputs, axis=1).round(6)


class WordEncoding(Model):
    """One-hot inputs: one for each of `words`, and then those for other words and for gaps."""

    name: str
    holds: Literal["words"] = "words"
    words: list[str]
    other: bool
    """Whether rare and unseen words have an input. Without it, all their inputs are 0."""
    gap: bool
    """Whether gaps have an input. Without it, all their inputs are 0."""

    @property
    def inputs(self) -> list[str]:
        words = list(self.words)
        if self.other:
            words.append("(other)")
        if self.gap:
            words.append("(gap)")
        return [f"{self.name} = {word}" for word in words]

    def positions(self, known: np.ndarray, gaps: np.ndarray) -> np.ndarray:
        """Which input is 1 in each row, or -1. `known` has each row's index in `words`, or -1."""
        other = len(self.words) if self.other else -1
        gap = len(self.inputs) - 1 if self.gap else -1
        return np.where(gaps, gap, np.where(known < 0, other, known))


Encoding = Annotated[NumberEncoding | DateEncoding | WordEncoding, Field(discriminator="holds")]


def one_hot_inputs(encodings: list[Encoding]) -> np.ndarray:
    """Whether each of the model's inputs is a word's 0 or 1."""
    are_words = [isinstance(encoding, WordEncoding) for encoding in encodings]
    return np.repeat(are_words, [len(encoding.inputs) for encoding in encodings])
