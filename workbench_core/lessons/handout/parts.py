"""What a handout is made of. The HTML file and the PDF are both written from these."""

from dataclasses import dataclass
from typing import Literal

from workbench_core.lessons.text.blocks import Block

Tone = Literal["plain", "summary", "question", "headline", "note"]
Mark = Literal["", "a", "b"]
"""The arm that a line of code belongs to, if it is only one's."""


@dataclass(frozen=True)
class Heading:
    text: str
    level: int
    """1 is the title."""


@dataclass(frozen=True)
class Text:
    blocks: list[Block]
    tone: Tone = "plain"


@dataclass(frozen=True)
class Choices:
    """The possible answers, each with a box to tick."""

    labels: list[str]


@dataclass(frozen=True)
class Table:
    """Has a column of titles and one for each arm. A row with one figure has it for both arms."""

    header: list[str]
    rows: list[list[str]]


@dataclass(frozen=True)
class Chart:
    data: bytes
    """An SVG file for HTML, or a PDF page for a PDF."""
    description: str
    width: float
    """As a share of the page's."""


@dataclass(frozen=True)
class Listing:
    """Lines of code, or of a program's output."""

    lines: list[tuple[Mark, str]]
    is_output: bool = False


@dataclass(frozen=True)
class Group:
    """Parts that stay on one page if they fit on one."""

    parts: list["Part"]
    is_boxed: bool = False


@dataclass(frozen=True)
class PageBreak:
    pass


Part = Heading | Text | Choices | Table | Chart | Listing | Group | PageBreak


@dataclass(frozen=True)
class Handout:
    title: str
    language: str
    """A tag such as `fa`, or "" if the lesson names none."""
    right_to_left: bool
    parts: list[Part]
