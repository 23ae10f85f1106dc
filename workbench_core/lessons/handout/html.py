"""Writes a handout as one HTML file, which holds all its pictures and has no script."""

import base64
from html import escape
from importlib.resources import files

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
from workbench_core.lessons.text.html import blocks_html

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
"""The browser itself then refuses to load anything."""


def handout_html(handout: Handout) -> str:
    style = files(__package__).joinpath("handout.css").read_text("utf-8")
    language = f' lang="{handout.language}"' if handout.language else ""
    body = "\n".join(_part(part) for part in handout.parts)
    return f"""<!DOCTYPE html>
<html{language} dir="{"rtl" if handout.right_to_left else "ltr"}">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(handout.title)}</title>
<style>
{style}</style>
</head>
<body>
{body}
</body>
</html>
"""


def _part(part: Part) -> str:
    match part:
        case Heading(text, level):
            return f"<h{level}>{escape(text)}</h{level}>"
        case Text(blocks, tone):
            return f'<div class="{tone}">{blocks_html(blocks)}</div>' if blocks else ""
        case Choices(labels):
            items = "".join(f"<li>{_isolated(label)}</li>" for label in labels)
            return f'<ul class="choices">{items}</ul>'
        case Table():
            return _table(part)
        case Chart(data, description, width):
            address = f"data:image/svg+xml;base64,{base64.b64encode(data).decode()}"
            image = f'<img src="{address}" alt="{escape(description)}" style="width:{width:.0%}">'
            return f"<figure>{image}</figure>"
        case Listing(lines, is_output):
            spans = "".join(
                f'<span class="line {mark}">{escape(line)}\n</span>' for mark, line in lines
            )
            return f'<pre dir="ltr" class="{"output" if is_output else "code"}">{spans}</pre>'
        case Group(parts, is_boxed):
            inner = "\n".join(_part(each) for each in parts)
            return f'<div class="group{" boxed" if is_boxed else ""}">{inner}</div>'
        case PageBreak():
            return '<hr class="page-break">'


def _table(table: Table) -> str:
    header = "".join(
        f'<th scope="col" class="{name}">{_isolated(text)}</th>'
        for name, text in zip(("title", "a", "b"), table.header, strict=True)
    )
    rows = []
    for title, *figures in table.rows:
        span = ' colspan="2"' if len(figures) == 1 else ""
        cells = "".join(f"<td{span}>{_isolated(figure)}</td>" for figure in figures)
        rows.append(f'<tr><th scope="row">{_isolated(title)}</th>{cells}</tr>')
    return f"<table><thead><tr>{header}</tr></thead><tbody>{''.join(rows)}</tbody></table>"


def _isolated(text: str) -> str:
    return f"<bdi>{escape(text)}</bdi>"
