"""Turns a page of the manual into the subset of HTML that Qt shows."""

from functools import lru_cache
from itertools import pairwise

from markdown_it import MarkdownIt

from app.panels.help.manual import Anchors
from app.widgets.theme import Theme, blend

_PADDED_TABLE = '<table cellspacing="0" cellpadding="6"'


@lru_cache(maxsize=16)
def to_html(markdown: str) -> str:
    parser = MarkdownIt("commonmark").enable("table")
    tokens = parser.parse(markdown)
    anchors = Anchors()
    for opening, inline in pairwise(tokens):
        if opening.type == "heading_open":
            opening.attrSet("id", anchors.name(inline.content))
    html = parser.renderer.render(tokens, parser.options, {})
    html = html.replace("<table>", f'{_PADDED_TABLE} class="grid">')
    # Qt gives padding only to the cells of tables.
    html = html.replace("<pre>", f'{_PADDED_TABLE} width="100%"><tr><td class="code"><pre>')
    html = html.replace("\n</code></pre>", "</code></pre></td></tr></table>")
    return html.replace("<p><img", '<p class="picture"><img')


def page_style(theme: Theme, code_font: str) -> str:
    return f"""
        h1 {{ margin-bottom: 10px; }}
        h2 {{ margin-top: 24px; margin-bottom: 6px; }}
        h3, h4 {{ margin-top: 18px; margin-bottom: 4px; }}
        p, li {{ line-height: 120%; }}
        p {{ margin-top: 8px; margin-bottom: 8px; }}
        p.picture {{ line-height: 100%; }}
        a {{ color: {theme.accent}; }}
        code {{ font-family: "{code_font}"; }}
        pre {{ white-space: pre-wrap; margin: 0; }}
        table {{ margin-top: 6px; margin-bottom: 10px; }}
        table.grid {{ border-collapse: collapse; }}
        td, th {{ border-bottom: 1px solid {theme.line}; }}
        th {{ background-color: {theme.window}; text-align: left; }}
        td.code {{ background-color: {blend(theme.base, theme.muted, 0.1).name()}; border: none; }}
    """
