"""Renders the templates of Python code in `templates/`. Each gives a `Snippet`.

Whatever snippet a template prints, the result includes, and so it needs what they all need.
Beyond plain Jinja, these templates have:

- A line that holds only `{{ value }}` becomes all of the value's lines, indented as it is. It
  disappears if the value is empty.
- `{% filter under(header) %}` puts its lines into the block that `header` opens, if it is given.
- `{% do need("import os") %}` states an import, and `constant("NAME", value)` a constant.
- `{{ include("name") }}` renders another template with the same values, at any indentation.
"""

import re
from collections.abc import Callable
from functools import cache
from textwrap import indent
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context
from jinja2.ext import Extension
from jinja2.runtime import Context

from workbench_core.spec.catalog.snippets import Snippet

TEMPLATES = PackageLoader("workbench_core.backend.export")
_LONE_EXPRESSION = re.compile(r"^( *)\{\{ ((?:(?!\}\}).)*) \}\}\n", re.MULTILINE)


def render(template: str, **values: object) -> Snippet:
    """The lines of the template of that name, with everything that they need."""
    printed: list[Snippet] = []
    text = _environment().get_template(f"{template}.py.jinja").render(values, printed=printed)
    return Snippet(text.strip("\n"), includes=tuple(printed))


def has_template(template: str) -> bool:
    return f"{template}.py.jinja" in TEMPLATES.list_templates()


def name_of(helper: Callable[..., Any]) -> Snippet:
    """The name of one of our functions or classes, which is then copied into the script."""
    return Snippet(helper.__name__, helpers=(helper,))


class _IndentLoneExpressions(Extension):
    def preprocess(self, source: str, name: str | None, filename: str | None = None) -> str:
        # `as_lines` supplies the newlines, so an empty comment swallows that of the template.
        return _LONE_EXPRESSION.sub(r'{{ (\2) | as_lines("\1") }}{##}\n', source)


@pass_context
def _print(context: Context, value: object) -> str:
    if isinstance(value, Snippet):
        context["printed"].append(value)
        return value.lines
    return str(value)


@pass_context
def _as_lines(context: Context, value: object, margin: str) -> str:
    text = _print(context, value).rstrip("\n")
    return indent(text, margin) + "\n" if text else ""


@pass_context
def _under(context: Context, body: str, header: Snippet | str) -> str:
    margin = " " * (len(body) - len(body.lstrip(" ")))
    opening = _as_lines(context, header, margin)
    return opening + indent(body, "    ") if opening else body


@pass_context
def _need(context: Context, *imports: str) -> None:
    context["printed"].append(Snippet("", imports=imports))


@pass_context
def _include(context: Context, template: str) -> Snippet:
    values = context.get_all()
    return render(template, **{name: values[name] for name in values if name != "printed"})


def _constant(name: str, value: object) -> Snippet:
    return Snippet(name, constants={name: value})


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=TEMPLATES,
        undefined=StrictUndefined,
        extensions=["jinja2.ext.do", _IndentLoneExpressions],
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        finalize=_print,
    )
    environment.filters.update(as_lines=_as_lines, under=_under, repr=repr)
    environment.globals.update(need=_need, constant=_constant, include=_include)
    return environment
