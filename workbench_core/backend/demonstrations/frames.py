"""What a demonstration hands to the lesson player."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Frame:
    title: str
    text: str
    code: str
    """The very text that was run."""
    marked: tuple[int, ...]
    output: str


@dataclass(frozen=True)
class Demonstration:
    frames: list[Frame]
    figures: tuple[float, float]
