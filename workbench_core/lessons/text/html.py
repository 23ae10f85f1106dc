"""Writes blocks as HTML that holds its own pictures and formulas, and refers to nothing."""

import base64
from collections.abc import Sequence
from html import escape

from workbench_core.lessons.text.blocks import (
    Block,
    CodeBlock,
    Illustration,
    ItemList,
    Paragraph,
    Run,
)
from workbench_core.lessons.text.formulas import Formula
from workbench_core.lessons.text.pictures import LessonPicture


def blocks_html(blocks: Sequence[Block]) -> str:
    return "\n".join(_block(block) for block in blocks)


def picture_html(picture: LessonPicture, description: str) -> str:
    """An SVG goes in as an image too, where a browser gives it no scripts and no network."""
    kind = "svg+xml" if picture.kind == "svg" else picture.kind
    address = f"data:image/{kind};base64,{base64.b64encode(picture.data).decode()}"
    return f'<img src="{address}" alt="{escape(description)}" width="{picture.width:.0f}">'


def _block(block: Block) -> str:
    if isinstance(block, Formula):
        return f'<p class="formula">{_formula(block)}</p>'
    if isinstance(block, Illustration):
        return f'<p class="picture">{picture_html(block.picture, block.description)}</p>'
    if isinstance(block, CodeBlock):
        return f'<pre dir="ltr">{escape(block.code)}</pre>'
    direction = f'dir="{"rtl" if block.right_to_left else "ltr"}"'
    if isinstance(block, Paragraph):
        tag = "h4" if block.is_heading else "p"
        return f"<{tag} {direction}>{''.join(_span(span) for span in block.spans)}</{tag}>"
    if isinstance(block, ItemList):
        items = "".join(f"<li>{blocks_html(item)}</li>" for item in block.items)
        if block.first_number is None:
            return f"<ul {direction}>{items}</ul>"
        return f'<ol {direction} start="{block.first_number}">{items}</ol>'
    return f"<blockquote {direction}>{blocks_html(block.blocks)}</blockquote>"


def _span(span: Run | Formula) -> str:
    if isinstance(span, Formula):
        return _formula(span)
    text = escape(span.text).replace("\n", "<br>")
    if span.code:
        text = f'<code dir="ltr">{text}</code>'
    if span.italic:
        text = f"<em>{text}</em>"
    if span.bold:
        text = f"<strong>{text}</strong>"
    if span.problem:
        text = f'<span class="problem" title="{escape(span.problem)}">{text}</span>'
    return text


def _formula(formula: Formula) -> str:
    style = f"width:{formula.width:.3f}em;vertical-align:{-formula.depth:.3f}em"
    return (
        f'<svg role="img" viewBox="{formula.view_box}" style="{style}">'
        f"<title>{escape(formula.source)}</title>"
        f'<path fill="currentColor" d="{formula.outline}"/></svg>'
    )
