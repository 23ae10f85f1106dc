"""Turns Markdown into blocks, typesetting its formulas and reading its pictures on the way."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.token import Token
from mdit_py_plugins.dollarmath import dollarmath_plugin

from workbench_core.errors import InputError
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
from workbench_core.lessons.text.direction import reads_right_to_left
from workbench_core.lessons.text.formulas import Formula, typeset
from workbench_core.lessons.text.pictures import picture_path, read_picture

LONGEST_TEXT = 20_000
MOST_FORMULA_CHARACTERS = 3_000
MOST_PICTURES = 12


class _LessonMarkdown(MarkdownIt):
    """Leaves every address as it was typed. None is followed, and `picture_path` judges them."""

    def validateLink(self, url: str) -> bool:
        return True

    def normalizeLink(self, url: str) -> str:
        return url


@cache
def _markdown() -> MarkdownIt:
    markdown = _LessonMarkdown("commonmark", {"html": False}).disable(["autolink", "hr"])
    return markdown.use(
        dollarmath_plugin,
        allow_labels=False,
        allow_space=False,
        allow_digits=False,
        allow_blank_lines=False,
        double_inline=True,
    )


def plain_paragraphs(text: str) -> list[str]:
    text = re.sub(r"\r\n?", "\n", text)
    return [each.strip() for each in re.split(r"\n\s*\n", text) if each.strip()]


def parse_plain(text: str, language: str) -> list[Block]:
    return [
        Paragraph((Run(each),), reads_right_to_left(each, language))
        for each in plain_paragraphs(text)
    ]


def parse_markdown(text: str, language: str, folder: Path | None) -> list[Block]:
    if len(text) > LONGEST_TEXT:
        problem = (
            f"The text is longer than {LONGEST_TEXT:,} characters, so it is shown as it was "
            "typed. Spread it over several rounds."
        )
        return [Paragraph((Run("…", problem=problem),)), *parse_plain(text, language)]
    return _Builder(language, folder).blocks(iter(_markdown().parse(text)))


def picture_names(text: str) -> list[str]:
    """The names of the pictures in a Markdown text, whether or not they can be shown."""
    if "![" not in text or len(text) > LONGEST_TEXT:
        return []
    inline = [child for token in _markdown().parse(text) for child in token.children or ()]
    return [_picture_name(token) for token in inline if token.type == "image"]


def _picture_name(token: Token) -> str:
    return unquote(str(token.attrs["src"]))


class _Builder:
    """Builds the blocks of one text, and keeps count of what that has cost."""

    def __init__(self, language: str, folder: Path | None) -> None:
        self._language = language
        self._folder = folder
        self._formula_characters = 0
        self._pictures = 0

    def blocks(self, tokens: Iterator[Token]) -> list[Block]:
        """Takes tokens up to the one that closes the enclosing block."""
        blocks: list[Block] = []
        for token in tokens:
            if token.nesting < 0:
                break
            if token.type in ("paragraph_open", "heading_open"):
                inline, _ = next(tokens), next(tokens)
                blocks += self._paragraphs(inline.children or [], token.type == "heading_open")
            elif token.type in ("bullet_list_open", "ordered_list_open"):
                blocks.append(self._list(token, tokens))
            elif token.type == "blockquote_open":
                inner = self.blocks(tokens)
                blocks.append(Quotation(tuple(inner), self._is_right_to_left(inner)))
            elif token.type == "math_block":
                formula = self._formula(token, display=True)
                blocks.append(formula if isinstance(formula, Formula) else Paragraph((formula,)))
            else:
                blocks.append(CodeBlock(token.content.rstrip("\n")))
        return blocks

    def _list(self, opening: Token, tokens: Iterator[Token]) -> ItemList:
        items = []
        while next(tokens).type == "list_item_open":
            items.append(tuple(self.blocks(tokens)))
        first = int(opening.attrs.get("start", 1)) if opening.tag == "ol" else None
        everything = [block for item in items for block in item]
        return ItemList(tuple(items), first, self._is_right_to_left(everything))

    def _paragraphs(self, tokens: Sequence[Token], is_heading: bool) -> list[Block]:
        """A picture or a display formula stands alone, so it splits its paragraph."""
        blocks: list[Block] = []
        spans: list[Run | Formula] = []

        def end_paragraph() -> None:
            if trimmed := _trimmed(spans):
                right_to_left = self._is_right_to_left([Paragraph(trimmed)])
                blocks.append(Paragraph(trimmed, right_to_left, is_heading))
            spans.clear()

        for part, stands_alone in self._parts(tokens):
            if isinstance(part, Illustration) or (stands_alone and isinstance(part, Formula)):
                end_paragraph()
                blocks.append(part)
            else:
                spans.append(part)
        end_paragraph()
        return blocks

    def _parts(
        self, tokens: Sequence[Token]
    ) -> Iterator[tuple[Run | Formula | Illustration, bool]]:
        """Each part of a paragraph, and whether it asks for a line of its own."""
        depths = {"strong": 0, "em": 0}
        address = ""
        for index, token in enumerate(tokens):
            style = Run("", bold=depths["strong"] > 0, italic=depths["em"] > 0)
            if token.tag in depths:
                depths[token.tag] += token.nesting
            elif token.type == "image":
                yield self._illustration(token), True
            elif token.type in ("math_inline", "math_inline_double"):
                display = token.type == "math_inline_double"
                yield self._formula(token, display), display
            elif token.type == "link_open":
                address = str(token.attrs["href"])
            elif token.type == "link_close":
                if address and address != tokens[index - 1].content:
                    yield replace(style, text=f" ({address})"), False
            elif token.type == "hardbreak":
                yield Run("\n"), False
            elif token.type == "softbreak":
                if not _ends_in_wide_letter(tokens[index - 1].content):
                    yield Run(" "), False
            elif token.content:
                yield replace(style, text=token.content, code=token.type == "code_inline"), False

    def _formula(self, token: Token, display: bool) -> Formula | Run:
        source = " ".join(token.content.split())
        try:
            self._formula_characters += len(source)
            if self._formula_characters > MOST_FORMULA_CHARACTERS:
                raise InputError(
                    f"The formulas of one text may have {MOST_FORMULA_CHARACTERS:,} characters in "
                    "all. Spread them over several rounds."
                )
            return typeset(source, display)
        except InputError as error:
            problem = f"The formula ${_shortened(source)}$ cannot be shown. {error}"
            return Run(f"{token.markup}{source}{token.markup}", code=True, problem=problem)

    def _illustration(self, token: Token) -> Illustration | Run:
        name = _picture_name(token)
        description = "".join(child.content for child in token.children or ())
        try:
            self._pictures += 1
            if self._pictures > MOST_PICTURES:
                raise InputError(
                    f"One text may have {MOST_PICTURES} pictures. Spread them over several rounds."
                )
            return Illustration(read_picture(picture_path(self._folder, name)), description)
        except InputError as error:
            problem = f"The picture '{_shortened(name)}' cannot be shown. {error}"
            return Run(f"[{description or name}]", italic=True, problem=problem)

    def _is_right_to_left(self, blocks: Sequence[Block]) -> bool:
        prose = [leaf.text for leaf in leaves(blocks) if isinstance(leaf, Run) and not leaf.code]
        return reads_right_to_left("".join(prose), self._language)


def _trimmed(spans: Sequence[Run | Formula]) -> tuple[Run | Formula, ...]:
    """Without the white space that was left at either end when a paragraph was split."""
    kept = list(spans)
    for end, strip in ((0, str.lstrip), (-1, str.rstrip)):
        while kept and isinstance(run := kept[end], Run):
            if text := strip(run.text):
                kept[end] = replace(run, text=text)
                break
            del kept[end]
    return tuple(kept)


def _ends_in_wide_letter(text: str) -> bool:
    """Chinese and Japanese put no space where a line of the source ends. Korean does."""
    if not text or unicodedata.name(text[-1], "").startswith("HANGUL"):
        return False
    return unicodedata.east_asian_width(text[-1]) in "WF"


def _shortened(text: str) -> str:
    return text if len(text) <= 60 else f"{text[:59]}…"
