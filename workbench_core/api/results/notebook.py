"""The pieces of HTML that a notebook shows of a result. Each of them escapes the user's text."""

import base64
from collections.abc import Iterable, Sequence
from html import escape
from typing import TYPE_CHECKING

from workbench_core.store.tables import format_cell

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_RENDERED_DPI = 200
_SHOWN_DPI = 125
"""A figure is rendered finer than it is shown, so that it is sharp on any screen."""
_MOST_ROWS = 30


def block(*pieces: str) -> str:
    """The classes keep Jupyter from typesetting what stands between two dollar signs."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(pieces)}</div>'


def headline(text: str) -> str:
    return f"<p><strong>{as_html(text)}</strong></p>"


def paragraphs(texts: Iterable[str]) -> str:
    return "".join(f"<p>{as_html(text)}</p>" for text in texts if text)


def folded(title: str, text: str) -> str:
    if not text:
        return ""
    return f"<details><summary>{as_html(title)}</summary>{paragraphs([text])}</details>"


def table(rows: Sequence[Sequence[object]], most: int = _MOST_ROWS) -> str:
    """The first row is the header. A long table is cut short, and says so."""
    header, *body = rows
    shown = "".join(_row("td", cells) for cells in body[:most])
    html = f"<table><thead>{_row('th', header)}</thead><tbody>{shown}</tbody></table>"
    if len(body) > most:
        html += paragraphs([f"These are the first {most} of {len(body):,} rows."])
    return html


def _row(tag: str, cells: Sequence[object]) -> str:
    texts = (as_html(format_cell(cell)) for cell in cells)
    return f"<tr>{''.join(f'<{tag} align=left>{text}</{tag}>' for text in texts)}</tr>"


def picture(figure: "Figure", description: str) -> str:
    """`description` is for a reader who cannot see it."""
    pixels = base64.b64encode(png_of(figure, _RENDERED_DPI)).decode()
    width = round(figure.get_figwidth() * _SHOWN_DPI)
    source = f"data:image/png;base64,{pixels}"
    return f'<img src="{source}" width="{width}" alt="{as_html(description)}">'


def drawable(figure: "Figure") -> "Figure":
    """Lets a notebook draw the figure, which it would otherwise do only once pyplot is in use."""
    vars(figure)["_repr_png_"] = lambda: png_of(figure, _SHOWN_DPI)
    return figure


def png_of(figure: "Figure", dpi: int) -> bytes:
    from workbench_core.studies.figures import figure_bytes

    return figure_bytes(figure, "png", dpi)


def as_html(text: str) -> str:
    """A file's name need not be valid Unicode, and a notebook must be."""
    return escape(text).encode("utf-8", "backslashreplace").decode()
