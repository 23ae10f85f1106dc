"""A lesson's text after parsing. The window, the handout and the terminal all draw from this.

Nothing here holds markup, a path or an address, so whatever draws it has nothing to load.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from workbench_core.lessons.text.formulas import Formula
from workbench_core.lessons.text.pictures import LessonPicture


@dataclass(frozen=True)
class Run:
    """A stretch of text in one style. A newline in it breaks the line."""

    text: str
    bold: bool = False
    italic: bool = False
    code: bool = False
    problem: str = ""
    """If this stands in for a formula or a picture, why that cannot be shown."""


@dataclass(frozen=True)
class Paragraph:
    spans: tuple[Run | Formula, ...]
    right_to_left: bool = False
    is_heading: bool = False


@dataclass(frozen=True)
class Illustration:
    picture: LessonPicture
    description: str


@dataclass(frozen=True)
class CodeBlock:
    code: str


@dataclass(frozen=True)
class ItemList:
    items: tuple[tuple["Block", ...], ...]
    first_number: int | None
    """None for a list with bullets."""
    right_to_left: bool = False


@dataclass(frozen=True)
class Quotation:
    blocks: tuple["Block", ...]
    right_to_left: bool = False


Block = Paragraph | Formula | Illustration | CodeBlock | ItemList | Quotation
"""A formula that is a block stands on a line of its own."""


def leaves(blocks: Sequence[Block]) -> Iterator[Run | Formula | Illustration | CodeBlock]:
    """Everything that the blocks show, in reading order."""
    for block in blocks:
        if isinstance(block, ItemList):
            for item in block.items:
                yield from leaves(item)
        elif isinstance(block, Quotation):
            yield from leaves(block.blocks)
        elif isinstance(block, Paragraph):
            yield from block.spans
        else:
            yield block
