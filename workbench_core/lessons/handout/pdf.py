"""Typesets a handout as a PDF with Typst, which needs no display and no system library.

The lesson reaches the template `handout.typ` only as JSON, so none of its text is ever code. Typst
can read only the temporary folder that is filled here.
"""

import json
import tempfile
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

import matplotlib
import typst
from pydantic import JsonValue

from workbench_core.errors import InputError, first_line
from workbench_core.lessons.handout.parts import (
    Chart,
    Choices,
    Group,
    Handout,
    Heading,
    Listing,
    PageBreak,
    Part,
    Table,
    Text,
)
from workbench_core.lessons.text.blocks import (
    Block,
    CodeBlock,
    Illustration,
    ItemList,
    Paragraph,
    Quotation,
    Run,
)
from workbench_core.lessons.text.formulas import Formula
from workbench_core.studies.figures.fonts import describe_missing, fonts_for

_TEXT_COLOUR = "#1d232a"
_WIDEST_FORMULA = 42
"""In multiples of the type size. A wider one is shrunk to fit the line."""
_POINTS_A_PIXEL = 0.62
"""So that a picture is as large beside the type as it is on the screen."""
_LARGEST_PICTURE = (440, 280)
"""In points."""


def handout_pdf(handout: Handout) -> tuple[bytes, str]:
    """The file's bytes, and a warning if no installed font has some of its letters."""
    with tempfile.TemporaryDirectory(prefix="trickbench-handout-") as name:
        folder = Path(name)
        parts = _Writer(folder).parts(handout.parts)
        all_text = json.dumps(parts, ensure_ascii=False)
        fonts = fonts_for(all_text)
        data = {
            "title": handout.title,
            "language": handout.language.partition("-")[0].lower() or "en",
            "rtl": handout.right_to_left,
            "fonts": fonts.in_order_for(all_text),
            "parts": parts,
        }
        (folder / "handout.json").write_text(json.dumps(data), "utf-8")
        template = folder / "handout.typ"
        template.write_bytes(files(__package__).joinpath("handout.typ").read_bytes())
        own_fonts = Path(matplotlib.get_data_path(), "fonts", "ttf")
        try:
            content = typst.compile(template, root=folder, font_paths=[own_fonts], format="pdf")
        except RuntimeError as error:
            raise InputError(
                f"The PDF could not be made ({first_line(error)}). Save the handout as HTML."
            ) from None
    assert isinstance(content, bytes)
    return content, describe_missing(fonts.missing, "handout")


class _Writer:
    """Describes parts as JSON for the template, and puts their images into the folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files: dict[bytes, str] = {}

    def parts(self, parts: Sequence[Part]) -> list[JsonValue]:
        return [self._part(part) for part in parts if not isinstance(part, Text) or part.blocks]

    def _part(self, part: Part) -> JsonValue:
        match part:
            case Heading(text, level):
                return {"kind": "heading", "text": text, "level": level}
            case Text(blocks, tone):
                return {"kind": "text", "tone": tone, "inner": self._blocks(blocks)}
            case Choices(labels):
                return {"kind": "choices", "labels": [*labels]}
            case Table(header, rows):
                return {"kind": "table", "header": [*header], "rows": [[*row] for row in rows]}
            case Chart(data, description, width):
                file = self._file(data, "pdf")
                return {"kind": "chart", "file": file, "alt": description, "width": width}
            case Listing(lines, is_output):
                return {
                    "kind": "listing",
                    "lines": [[*each] for each in lines],
                    "output": is_output,
                }
            case Group(parts, is_boxed):
                return {"kind": "group", "boxed": is_boxed, "inner": self.parts(parts)}
            case PageBreak():
                return {"kind": "page-break"}

    def _blocks(self, blocks: Sequence[Block]) -> list[JsonValue]:
        return [self._block(block) for block in blocks]

    def _block(self, block: Block) -> JsonValue:
        match block:
            case Paragraph(spans, rtl, is_heading):
                inner = [self._span(span) for span in spans]
                return {"kind": "paragraph", "rtl": rtl, "heading": is_heading, "spans": inner}
            case Formula():
                return {"kind": "display", "formula": self._span(block)}
            case Illustration(picture, description):
                widest, highest = _LARGEST_PICTURE
                scale = min(_POINTS_A_PIXEL, widest / picture.width, highest / picture.height)
                file = self._file(picture.coloured(_TEXT_COLOUR), picture.kind)
                width = picture.width * scale
                return {"kind": "picture", "file": file, "alt": description, "width": width}
            case CodeBlock(code):
                return self._part(Listing([("", line) for line in code.splitlines()]))
            case ItemList(items, first, rtl):
                listed: list[JsonValue] = [self._blocks(item) for item in items]
                return {"kind": "list", "rtl": rtl, "first": first, "items": listed}
            case Quotation(blocks, rtl):
                return {"kind": "quotation", "rtl": rtl, "inner": self._blocks(blocks)}

    def _span(self, span: Run | Formula) -> JsonValue:
        if isinstance(span, Run):
            return {"text": span.text, "bold": span.bold, "italic": span.italic, "code": span.code}
        scale = min(1, _WIDEST_FORMULA / span.width, _WIDEST_FORMULA / span.height)
        return {
            "file": self._file(span.svg(_TEXT_COLOUR).encode(), "svg"),
            "alt": span.source,
            "width": span.width * scale,
            "height": span.height * scale,
            "depth": span.depth * scale,
        }

    def _file(self, data: bytes, ending: str) -> str:
        if data not in self._files:
            self._files[data] = f"{len(self._files)}.{ending}"
            (self._folder / self._files[data]).write_bytes(data)
        return self._files[data]
