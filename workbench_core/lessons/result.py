"""What a round measured, the answer that follows from it, and both in words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workbench_core.lessons.lesson import Answer, Round
from workbench_core.lessons.measures import OF_A_LAYER, measure

Figures = tuple[float | None, ...]
"""One for each arm; a single one where the measure is of the pair."""


@dataclass(frozen=True)
class Result:
    round: Round
    figures: Mapping[str, Figures]
    errors: tuple[str, ...] = ("", "")
    """Why each arm failed, if it did."""
    notes: Sequence[str] = ()
    """What else the class must know, such as that a trick had no effect."""
    device: str = "cpu"
    paths: tuple[Path, ...] = ()
    frames: Sequence[Mapping[str, Any]] = ()
    """Of a demonstration."""

    @property
    def answer(self) -> Answer | None:
        """None if the figures are missing. An arm that failed is not the better one."""
        asks, figures = self.round.asks, self.figures[self.round.asks.measure]
        for_better = asks.wins == measure(asks.measure).better
        match figures:
            case (float() | int() as distance,):
                return "same" if distance <= asks.margin else "different"
            case (float() | int() as a, float() | int() as b):
                if abs(a - b) <= asks.margin * max(abs(a), abs(b)):
                    return "same"
                return "a" if (a > b) == (asks.wins == "higher") else "b"
            case (None, float() | int()) if self.errors[0] and for_better:
                return "b"
            case (float() | int(), None) if self.errors[1] and for_better:
                return "a"
        return None

    @property
    def as_claimed(self) -> bool:
        return self.answer is not None and self.round.asks.expect in ("unknown", self.answer)

    def headline(self) -> str:
        if self.answer is None:
            return "No answer: a figure is missing."
        return f"Measured here: {self.round.choices[self.answer]}."

    def findings(self) -> list[str]:
        """Only what was measured just now."""
        lines = [self._sentence(name, figures) for name, figures in self.figures.items()]
        stopped = zip(self.round.arms, self.errors, strict=True)
        return lines + [f"{arm.name}: {error}" for arm, error in stopped if error] + [*self.notes]

    def remarks(self) -> list[str]:
        """The lesson's own words, and runs from elsewhere."""
        asks, lines = self.round.asks, []
        if self.answer is not None and not self.as_claimed:
            claim = next(text for key, text in self.round.choices.items() if key == asks.expect)
            lines.append(f"The lesson expects another answer ({claim}), and explains that one:")
        lines.append(asks.explanation)
        if asks.gpu and self.device == "cpu":
            lines.append(f"This ran on the CPU. {asks.gpu}")
        for arm in self.round.arms:
            if elsewhere := arm.recorded:
                known = [n for n in self.round.measures if n in elsewhere.figures]
                found = "".join(
                    f"; {measure(n).title} {measure(n).words(elsewhere.figures[n])}" for n in known
                )
                differs = f" It differs in {elsewhere.differs}." * bool(elsewhere.differs)
                lines.append(
                    f"Recorded elsewhere ({elsewhere.where}, {elsewhere.when}): "
                    f"{arm.name}{found}.{differs}"
                )
        return [line for line in lines if line]

    def _sentence(self, name: str, figures: Figures) -> str:
        how = measure(name)
        title = how.title + f" in {self.round.asks.layer}" * (name in OF_A_LAYER)
        words = ["not measured" if each is None else how.words(each) for each in figures]
        if len(words) == 2:
            words = [f"{w} ({arm.name})" for w, arm in zip(words, self.round.arms, strict=True)]
        return f"{title[0].upper()}{title[1:]}: {' against '.join(words)}."
