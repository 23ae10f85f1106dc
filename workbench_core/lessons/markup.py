"""A lesson's texts: plain in format 1, and Markdown with formulas and pictures from format 2."""

import re
import textwrap
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from workbench_core.errors import InputError
from workbench_core.lessons.lesson import Lesson
from workbench_core.lessons.text import parsing
from workbench_core.lessons.text.blocks import (
    Block,
    CodeBlock,
    Illustration,
    ItemList,
    Paragraph,
    Quotation,
    Run,
    leaves,
)
from workbench_core.lessons.text.formulas import Formula
from workbench_core.lessons.text.html import blocks_html
from workbench_core.lessons.text.pictures import picture_path

_MARKDOWN_SIGNS = re.compile(r"[\\`*$\[]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)")
_OPENS_A_BLOCK = re.compile(r"^(\d+(?=[.)](?:\s|$))|(?=[-+#>=~]))")


def parse(lesson: Lesson, text: str) -> list[Block]:
    """One of the lesson's texts, ready to draw. What cannot be shown becomes a marked `Run`."""
    if lesson.format < 2:
        return parsing.parse_plain(text, lesson.language)
    return parsing.parse_markdown(text, lesson.language, lesson.folder)


def to_html(lesson: Lesson, text: str) -> str:
    """The text as HTML for a browser, which needs no other file."""
    return blocks_html(parse(lesson, text))


def problems(lesson: Lesson, text: str) -> list[str]:
    """Why each formula or picture of the text cannot be shown, and how to mend it."""
    runs = [leaf for leaf in leaves(parse(lesson, text)) if isinstance(leaf, Run)]
    return list(dict.fromkeys(run.problem for run in runs if run.problem))


def texts_of(lesson: Lesson) -> list[str]:
    """All the lesson's texts that may be Markdown."""
    texts = [lesson.text]
    for round in lesson.rounds:
        options = round.options
        texts += [options.text, options.question, options.explanation]
        if round.knob:
            texts.append(round.knob.hint)
    return [text for text in texts if text]


def picture_files(lesson: Lesson) -> dict[str, Path]:
    """The lesson's own files that its texts name as pictures, by their names in the lesson."""
    if lesson.format < 2:
        return {}
    files = {}
    for text in texts_of(lesson):
        for name in parsing.picture_names(text):
            with suppress(InputError):
                files[name.removeprefix("./")] = picture_path(lesson.folder, name)
    return files


def plain_to_markdown(text: str) -> str:
    """Markdown that shows what the plain text shows, for moving a lesson to format 2."""
    paragraphs = []
    for paragraph in parsing.plain_paragraphs(text):
        paragraphs.append("\\\n".join(_escaped(line) for line in paragraph.split("\n")))
    return "\n\n".join(paragraphs)


def _escaped(line: str) -> str:
    line = _MARKDOWN_SIGNS.sub(r"\\\g<0>", line)
    line = _OPENS_A_BLOCK.sub(r"\1\\", line)
    return re.sub(r"^[ \t]", lambda space: f"&#{ord(space[0])};", line)


def to_terminal(lesson: Lesson, text: str) -> str:
    """The text without its markup. A formula is its source, and a picture its description."""
    return without_controls(_terminal_blocks(parse(lesson, text)))


def without_controls(text: str) -> str:
    """Drops the characters that a terminal would take as commands."""
    return "".join(each for each in text if each in "\n\t" or unicodedata.category(each) != "Cc")


def _terminal_blocks(blocks: Sequence[Block], separator: str = "\n\n") -> str:
    return separator.join(_terminal_block(block) for block in blocks)


def _terminal_block(block: Block) -> str:
    match block:
        case Paragraph(spans):
            return "".join(span.text if isinstance(span, Run) else span.source for span in spans)
        case Formula(source) | CodeBlock(source):
            return textwrap.indent(source, "    ")
        case Illustration(_, description):
            return f"[{description or '…'}]"
        case Quotation(blocks):
            return textwrap.indent(_terminal_blocks(blocks), "> ")
        case ItemList(items, first_number):
            lines = []
            for index, item in enumerate(items):
                mark = "- " if first_number is None else f"{first_number + index}. "
                body = textwrap.indent(_terminal_blocks(item, "\n"), " " * len(mark))
                lines.append(mark + body[len(mark) :])
            return "\n".join(lines)
